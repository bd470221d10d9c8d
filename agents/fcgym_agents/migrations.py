"""What Stable-Baselines3's zips of earlier releases hold. fcgym.jobs has the other migrations."""

from typing import Any


def pickled_shape(stored: dict[str, Any]) -> dict[str, Any]:
    """The fields of a `NetworkConfig`."""
    fields = {"heads": {}, **stored}
    hidden = fields.pop("hidden_features", ())
    # The first networks saw what a card lies on, even where told not to.
    fields.setdefault("masked_features", tuple(name for name in hidden if name != "card_beneath"))
    return fields


def mask_set_by_hand(model: object) -> bool | None:
    """Before a model knew its rules, its user gave it an attribute, which is saved with it."""
    return getattr(model, "mask_repeats", None)
