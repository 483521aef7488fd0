"""Models on disk: one safetensors file, with a JSON description in its header and no pickle."""

import hashlib
import inspect
import json
from pathlib import Path
from typing import Any

import numpy as np
import safetensors
import safetensors.torch
import torch
from torch import Tensor
from torch.nn import Module, Parameter
from torch.nn.parameter import is_lazy
from torch_geometric.data import Data

from pyg_planetoid import __version__
from pyg_planetoid.runtime.paths import PathLike, existing_file, reading, replacing
from pyg_planetoid.train.method import method_named, name_of

FORMAT_VERSION = 2
# The model's file in the folder of a run.
MODEL_FILE = "model.safetensors"

_NAMES = ("node_names", "class_names", "feature_encoding")
# They are JSON too, but stand among the tensors, since a header is limited to 100 MB.
_NAMES_KEY = "names.json"


def save(model: Module, path: PathLike, data: Data | None = None) -> None:
    """Writes ``model`` to one file. An earlier file stays whole until the new one is.

    Args:
        model: Any model of this package.
        path: The file.
        data: The graph from ``read_graph``, whose node names, class names and feature encoding
            are then saved too. Otherwise a loaded model keeps those that it has.
    """
    method = name_of(model)
    if type(model) is not method_named(method).model:
        raise TypeError(f"'model' is of your own class {type(model).__name__}; save its state_dict")
    state = model.state_dict(keep_vars=True)
    if any(map(is_lazy, state.values())):
        raise ValueError("'model' has lazy parameters that have no size yet; fit it first")
    arguments, modules = _arguments(model)
    description = _json(
        {
            "format_version": FORMAT_VERSION,
            "written_by": f"pyg-planetoid {__version__}",
            "method": method,
            "arguments": arguments,
            "modules": modules,
        }
    )
    names = {key: getattr(model if data is None else data, key, None) for key in _NAMES}
    tensors = _apart(state)
    tensors[_NAMES_KEY] = torch.frombuffer(bytearray(_json(names), "ascii"), dtype=torch.uint8)
    metadata = {"pyg_planetoid": description, "sha256": _checksum(description, tensors)}
    with replacing(Path(path).expanduser()) as (draft,):
        _write(draft, tensors, metadata)


def load(path: PathLike, *, device: torch.device | str = "cpu", **modules: Module) -> Any:
    """Returns a saved model in eval mode. No code from the file is run.

    The model has ``node_names``, ``class_names`` and ``feature_encoding``, each ``None`` if it
    was not saved.

    Args:
        path: A file from :func:`save`, or the folder that ``pyg-planetoid train`` wrote.
        device: Where to put the model.
        **modules: New instances of your own modules that the model was built with, such as
            ``encoder=``. Their weights come from the file.
    """
    if isinstance(path, str | Path) and Path(path).expanduser().is_dir():
        path = Path(path, MODEL_FILE)
    path = existing_file("model", path)
    description, tensors = _read(path)
    if set(modules) != set(description["modules"]):
        wanted = "".join(f", {name}=..." for name in description["modules"])
        raise TypeError(f"{path} needs the modules that it was built with: load(path{wanted})")

    names = json.loads(tensors.pop(_NAMES_KEY).numpy().tobytes())
    with reading(path, "a model that fits this version and these modules"):
        with torch.random.fork_rng(devices=[]):
            model = _construct(description["method"], description["arguments"] | modules)
        if description["format_version"] == 1:
            # Buffers that came with format 2 change no prediction as the constructor leaves them.
            tensors = {
                key: buffer
                for key, buffer in model.state_dict(keep_vars=True).items()
                if key.partition(".")[0] not in modules and not isinstance(buffer, Parameter)
            } | tensors
        for key, tensor in tensors.items():
            if key.partition(".")[0] not in modules:
                _make_room(model, key, tensor)
        model.load_state_dict(tensors)
    for key in _NAMES:
        setattr(model, key, names[key])
    return model.to(device).eval()


def _arguments(model: Module) -> tuple[dict[str, Any], list[str]]:
    """The constructor's arguments that are JSON, and the names of those that are modules."""
    arguments, modules = {}, []
    for name in inspect.signature(type(model)).parameters:
        value = getattr(model, name)
        if isinstance(value, Module):
            modules.append(name)
            continue
        try:
            arguments[name] = json.loads(_json(value))
        except TypeError:
            raise TypeError(
                f"'model' cannot be saved without pickle: its {name!r} is a {type(value).__name__}"
            ) from None
    return arguments, modules


def _apart(state: dict[str, Tensor]) -> dict[str, Tensor]:
    """Contiguous tensors on the CPU. safetensors refuses two that share memory."""
    tensors, seen = {}, set()
    for key, value in state.items():
        tensor = value.detach().cpu().contiguous()
        storage = tensor.untyped_storage().data_ptr()
        tensors[key] = tensor.clone() if storage in seen else tensor
        seen.add(storage)
    return tensors


def _write(path: Path, tensors: dict[str, Tensor], metadata: dict[str, str]) -> None:
    """Writes from the tensors' own memory. safetensors would leave a file that is private."""
    path.touch()
    mode = path.stat().st_mode
    try:
        safetensors.torch.save_file(tensors, path, metadata)
    except safetensors.SafetensorError as error:
        raise OSError(f"the model cannot be written to {path.parent}: {error}") from error
    path.chmod(mode)


def _read(path: Path) -> tuple[dict[str, Any], dict[str, Tensor]]:
    with reading(path, "a saved model"), safetensors.safe_open(path, "pt") as file:
        metadata = file.metadata() or {}
        if "pyg_planetoid" not in metadata:
            raise ValueError("it has no description")
        description = json.loads(metadata["pyg_planetoid"])
        is_newer = description["format_version"] > FORMAT_VERSION
        keys = [] if is_newer else file.keys()
        tensors = {key: torch.empty_like(file.get_tensor(key)) for key in keys}
        _fill(tensors, path)
    if is_newer:
        raise ValueError(
            f"{path} has format version {description['format_version']}, newer than the version "
            f"{FORMAT_VERSION} that this pyg-planetoid reads; upgrade the package"
        )
    if _checksum(metadata["pyg_planetoid"], tensors) != metadata.get("sha256"):
        raise ValueError(f"{path} is damaged: its checksum does not match")
    return description, tensors


def _fill(tensors: dict[str, Tensor], path: Path) -> None:
    """Reads by the offsets in the header. Copying from safetensors' map would hold both."""
    with path.open("rb") as file:
        header = json.loads(file.read(int.from_bytes(file.read(8), "little")))
        start = file.tell()
        for key, tensor in tensors.items():
            file.seek(start + header[key]["data_offsets"][0])
            file.readinto(_bytes(tensor))


def _construct(method: str, arguments: dict[str, Any]) -> Module:
    """The model, with tables of one row where it has a row for each node."""
    nodes = {key: arguments[key] for key in arguments.keys() & {"num_nodes"}}
    model = method_named(method).model(**arguments | dict.fromkeys(nodes, 1))
    vars(model).update(nodes)
    return model


def _make_room(model: Module, key: str, stored: Tensor) -> None:
    """Gives a parameter or buffer the stored shape, which it may have taken on in ``fit``."""
    owner, _, name = key.rpartition(".")
    module = model.get_submodule(owner)
    present = getattr(module, name)
    if is_lazy(present):
        present.materialize(stored.shape, dtype=stored.dtype)
    elif present is None:
        setattr(module, name, stored)
    else:
        present.data = stored


def _checksum(description: str, tensors: dict[str, Tensor]) -> str:
    digest = hashlib.sha256(description.encode())
    for key, tensor in sorted(tensors.items()):
        digest.update(f"{key}{tensor.dtype}{list(tensor.shape)}".encode())
        digest.update(_bytes(tensor))
    return digest.hexdigest()


def _bytes(tensor: Tensor) -> memoryview:
    """The memory of a contiguous tensor."""
    return (
        tensor.view(-1).view(torch.uint8).numpy().data
        if tensor.numel()
        else memoryview(bytearray())
    )


def _json(value: Any) -> str:
    def plain(other: Any) -> Any:
        if isinstance(other, np.generic | np.ndarray | Tensor):
            return other.tolist()
        raise TypeError(f"{type(other).__name__} is not JSON")

    return json.dumps(value, default=plain, separators=(",", ":"))
