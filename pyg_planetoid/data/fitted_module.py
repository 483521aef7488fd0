"""Modules that are sized by their data."""

from typing import Any

from torch.nn import Module


class FittedModule(Module):
    """A module whose buffers take their shapes from the data, and so from a ``state_dict`` too."""

    def _load_from_state_dict(self, state_dict: dict[str, Any], prefix: str, *args: Any) -> None:
        for name, buffer in self.named_buffers(recurse=False):
            if prefix + name in state_dict:
                setattr(self, name, buffer.new_empty(state_dict[prefix + name].shape))
        super()._load_from_state_dict(state_dict, prefix, *args)


class Part(FittedModule):
    """A submodule that a fit may create, and that ``load`` builds again from its arguments.

    It keeps each argument of its constructor, which must be JSON, as an attribute of that name.
    """
