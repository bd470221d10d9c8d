"""How an agent was trained, as its weights file tells it."""

from typing import Any, NamedTuple, TypeAlias

Curve: TypeAlias = list[dict[str, Any]]
"""A point for each validation: steps, seconds, win_rate and mean_length."""


class History(NamedTuple):
    config: dict[str, Any]
    curve: Curve
    """From the first of the runs that led to these weights, with their steps added up."""
    is_whole: bool = True
    """False if the weights began as another run's, whose curve was not kept."""


def history_of(about: dict[str, Any]) -> History:
    earlier = about.get("earlier") or {"curve": [], "is_whole": not about["config"]["start_from"]}
    last = earlier["curve"][-1] if earlier["curve"] else {"steps": 0, "seconds": 0}
    own = [p | {key: p[key] + last[key] for key in ("steps", "seconds")} for p in about["curve"]]
    return History(about["config"], earlier["curve"] + own, earlier["is_whole"])


def best_point(about: dict[str, Any]) -> dict[str, Any] | None:
    """The point of a run's own curve that a file's weights are from."""
    curve = [point for point in about["curve"] if about.get("steps") in (None, point["steps"])]
    return max(reversed(curve), key=lambda point: point["win_rate"], default=None)


def as_earlier(about: dict[str, Any]) -> dict[str, Any]:
    """What a run that starts from these weights keeps of their history."""
    _, curve, is_whole = history_of(about)
    point = best_point(about)
    unused = len(about["curve"]) - 1 - about["curve"].index(point) if point else 0
    return {"curve": curve[: len(curve) - unused], "is_whole": is_whole}


class Trained:
    """An agent with a network. One that was loaded from our weights knows where they came from."""

    history: History | None = None
    version = ""
    take_back = True
