"""Models on disk: one safetensors file, with a JSON description in its header and no pickle."""

import hashlib
import json
from pathlib import Path
from typing import Any

import safetensors
import safetensors.torch
import torch
from torch import Tensor
from torch.nn import Module
from torch.nn.parameter import is_lazy
from torch_geometric.data import Data, HeteroData

from pyg_planetoid import __version__
from pyg_planetoid.data.alignment import seen_by
from pyg_planetoid.data.identity import NAMES, Identity, holds_nodes, names_of
from pyg_planetoid.runtime.paths import PathLike, existing_file, reading, replacing
from pyg_planetoid.train.blueprint import blueprint_of, rebuild, to_json

FORMAT_VERSION = 2
# The model's file in the folder of a run.
MODEL_FILE = "model.safetensors"

# The names are JSON too, but stand among the tensors, since a header is limited to 100 MB.
_NAMES_KEY = "names.json"
_MARK = "identity/"


def save(model: Module, path: PathLike, data: Data | HeteroData | None = None) -> None:
    """Writes ``model`` to one file. An earlier file stays whole until the new one is.

    The names of the nodes, classes and feature columns that ``fit`` saw are saved with it.

    Args:
        model: Any model of this package.
        path: The file.
        data: The graph that the model was trained on, for those names that the model lacks, as
            after a training loop of your own.

    Example:
        >>> import tempfile
        >>> from pyg_planetoid import PlanetoidI, save
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     save(PlanetoidI(34, 4), f"{folder}/model.safetensors")
    """
    blueprint = blueprint_of(model)
    state = model.state_dict(keep_vars=True)
    if any(map(is_lazy, state.values())):
        raise ValueError("'model' has lazy parameters that have no size yet; fit it first")
    header = {"format_version": FORMAT_VERSION, "written_by": f"pyg-planetoid {__version__}"}
    description = to_json(header | blueprint)
    names, identity = _graph_of(model, data)
    if identity is not None:
        names["identity"] = identity.to_json()
        state |= {_MARK + key: mark for key, mark in identity.marks.items()}
    tensors = _apart(state)
    tensors[_NAMES_KEY] = torch.frombuffer(bytearray(to_json(names), "ascii"), dtype=torch.uint8)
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

    Example:
        >>> import tempfile
        >>> from pyg_planetoid import PlanetoidI, load, save
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     save(PlanetoidI(34, 4), f"{folder}/model.safetensors")
        ...     load(f"{folder}/model.safetensors")
        PlanetoidI(34, 4)
    """
    if isinstance(path, str | Path) and Path(path).expanduser().is_dir():
        path = Path(path, MODEL_FILE)
    path = existing_file("model", path)
    description, tensors = _read(path)
    if set(modules) != set(description["modules"]):
        wanted = "".join(f", {name}=..." for name in description["modules"])
        raise TypeError(f"{path} needs the modules that it was built with: load(path{wanted})")

    names = json.loads(tensors.pop(_NAMES_KEY).numpy().tobytes())
    marks = {k.removeprefix(_MARK): tensors.pop(k) for k in list(tensors) if k.startswith(_MARK)}
    with reading(path, "a model that fits this version and these modules"):
        # Buffers that came with format 2 change no prediction as the constructor leaves them.
        is_old = description["format_version"] == 1
        model = rebuild(description, tensors, modules, may_lack_buffers=is_old)
        identity = Identity.from_json(names["identity"], marks) if "identity" in names else None
    vars(model).update({key: names[key] for key in NAMES}, identity=identity)
    return model.to(device).eval()


def _graph_of(
    model: Module, data: Data | HeteroData | None
) -> tuple[dict[str, Any], Identity | None]:
    """The model's names and identity, and from ``data`` those that it lacks."""
    names = {key: getattr(model, key, None) for key in NAMES}
    identity = getattr(model, "identity", None)
    if data is None:
        return names, identity
    with seen_by(model, data) as task:
        if task.alignment is not None and not task.alignment.in_order:
            if names["node_names"]:
                return names, identity
            raise ValueError("'data' must be the whole graph that the model was trained on")
        if identity is None:
            identity = Identity.of(task, with_marks=holds_nodes(model))
        given = names_of(task)
    return {key: given[key] if _is_blank(own) else own for key, own in names.items()}, identity


def _is_blank(names: Any) -> bool:
    by_type = names.get("types") if isinstance(names, dict) else None
    return not (any(by_type.values()) if isinstance(by_type, dict) else names)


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
