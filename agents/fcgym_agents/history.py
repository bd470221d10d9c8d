"""How an agent was trained, as its weights file tells it."""

from typing import Any, NamedTuple, TypeAlias

Curve: TypeAlias = list[dict[str, Any]]
"""A point for each validation: steps, seconds, win_rate and mean_length."""


class History(NamedTuple):
    config: dict[str, Any]
    curve: Curve


class Trained:
    """An agent with a network. One that was loaded from our weights knows where they came from."""

    history: History | None = None
    version = ""
    take_back = True
