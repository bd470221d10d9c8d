"""Upgrades the tensors and zips of earlier releases. fcgym.jobs upgrades the descriptions."""

import re
from collections.abc import Mapping
from typing import Any

from fcgym.jobs.secrets import SECRET_NAME


def pickled_shape(stored: dict[str, Any]) -> dict[str, Any]:
    """Return the current fields of a `NetworkConfig` that any release pickled."""
    fields = {"heads": {}, **stored}
    hidden = fields.pop("hidden_features", ())
    # The first networks saw what a card lies on, even where told not to.
    fields.setdefault("masked_features", tuple(name for name in hidden if name != "card_beneath"))
    return fields


def rules_in_zip(stored: Mapping[str, Any]) -> dict[str, bool]:
    """Before a model knew its rules, its user gave it an attribute, which was saved with it."""
    return {"mask_repeats": stored["mask_repeats"]} if "mask_repeats" in stored else {}


def formerly_versioned(request: Mapping[str, Any]) -> dict[str, Any]:
    """The fields that made a chat agent's version before 0.4, when tokens and cookies counted."""
    return {
        name: value
        for name, value in request.items()
        if not SECRET_NAME.search(re.sub("(?i)token|cookie", "", name))
    }


def packed_state(packed: Any, tensors: dict[str, Any]) -> Any:
    """Release 0.2 kept each tensor of a trainer's state whole, where now they are bytes."""
    if isinstance(packed, list):
        return [packed_state(each, tensors) for each in packed]
    if not isinstance(packed, dict):
        return packed
    if packed.keys() != {"tensor"}:
        return {key: packed_state(value, tensors) for key, value in packed.items()}
    import torch

    name = packed["tensor"]
    tensor = tensors[name]
    tensors[name] = tensor.flatten().view(torch.uint8)
    return {"Tensor": [name, str(tensor.dtype).removeprefix("torch."), tensor.shape, False, False]}
