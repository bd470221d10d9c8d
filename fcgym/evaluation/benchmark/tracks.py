"""The benchmark's tasks and tracks, and which track an agent fits."""

import functools
import itertools
from collections.abc import Iterator
from typing import NamedTuple

from fcgym.env.tasks import TASKS
from fcgym.evaluation.agent import AgentRecord, Training
from fcgym.game.deals import Deals

RAW = "Raw"
ENV_IDS = {
    "hard": "FreeCell-v0",
    "2Cells": "FreeCell-2Cells-v1",
    "1Cell": "FreeCell-1Cell-v1",
    RAW: "FreeCell-Raw-v0",
}
"""Of each task."""
_TEST_DEALS = 2000
_LEEWAY = 1.01
"""For a run's last round."""


class Track(NamedTuple):
    name: str
    steps: int | None = None
    """The budget of a track in which agents learn from random weights, with no teacher."""
    n_deals: int | None = None
    """That it may train on."""
    solver: bool = False
    """Whether it may ask the solver while it learns."""
    max_nodes: int | None = None
    """The budget of a track in which agents search."""

    @property
    def tasks(self) -> list[str]:
        """A search needs more than Raw's observation."""
        return [task for task in ENV_IDS if task != RAW or not self.max_nodes]


TRACKS = {
    track.name: track
    for track in (
        Track("1M", 1_000_000),
        Track("1M-100-deals", 1_000_000, n_deals=100),
        Track("1M-solver", 1_000_000, solver=True),
        Track("10M", 10_000_000),
        Track("open"),
        Track("search-100", max_nodes=100),
        Track("search-1000", max_nodes=1000),
    )
}


@functools.cache
def scored_deals(task: str) -> Deals:
    if task == "hard":
        return Deals.parse("hard")
    return Deals.parse(list(itertools.islice(TASKS[ENV_IDS[task]].deals("test"), _TEST_DEALS)))


@functools.cache
def first_training_deals(task: str, n_deals: int) -> Deals:
    return Deals.parse(list(itertools.islice(TASKS[ENV_IDS[task]].deals("train"), n_deals)))


class Conduct(NamedTuple):
    """What is known of how an agent was trained, and of how it played."""

    record: AgentRecord
    looked_ahead: bool = False
    """Within `act` or its observation, where its expansions cannot be counted."""


def check_fit(track: Track, task: str, name: str, conduct: Conduct) -> None:
    """Raise a ValueError that says why an agent does not fit, and which track it does."""
    breach = next(_breaches(track, task, conduct), None)
    if breach is None:
        return
    others = (other for other in TRACKS.values() if task in other.tasks and other is not track)
    fitting = next((o.name for o in others if not any(_breaches(o, task, conduct))), None)
    advice = f"It fits the track {fitting}" if fitting else "It fits no track"
    raise ValueError(f"{name} does not fit the track {track.name} on {task}: {breach}. {advice}")


def _breaches(track: Track, task: str, conduct: Conduct) -> Iterator[str]:
    record, training = conduct.record, conduct.record.training or Training()
    if training.deals and scored_deals(task).overlaps(training.deals):
        yield "it was trained on deals that it is scored on"
    if training.finished is False:
        yield "its run is not finished"
    if task == RAW and record.sees_the_board and record.observation != "raw":
        yield f"it reads the observation {record.observation}, not raw"
    if conduct.looked_ahead:
        yield (
            "it or its observation looks ahead or asks the solver as it plays; the tracks "
            "search-100 and search-1000 are for that, and take a Planner, which counts expansions"
        )
    if record.searches and not track.max_nodes:
        yield "it searches"
    if track.steps:
        yield from _breaches_in_learning(track, track.steps, task, record, training)


def _breaches_in_learning(
    track: Track, budget: int, task: str, record: AgentRecord, training: Training
) -> Iterator[str]:
    if record.is_shipped:
        yield "it comes with fcgym, and was not trained within a budget"
    if training.from_weights:
        yield "it starts from another run's weights"
    if training.teacher:
        yield "it learns from a teacher"
    if training.solver and not track.solver:
        yield "it asks the solver while it learns"
    steps = max(training.steps or 0, training.moves or 0)
    if steps > _LEEWAY * budget:
        yield f"it makes {steps:,} moves in training, and the budget is {budget:,}"
    if track.n_deals and training.deals:
        allowed, used = first_training_deals(task, track.n_deals), Deals.parse(training.deals)
        if len(used) > len(allowed) or not set(used) <= set(allowed):
            yield f"it trains on other deals than the first {track.n_deals}"


def unchecked(track: Track, record: AgentRecord) -> list[str]:
    """What the track asks, and the record does not say."""
    if not track.steps:
        return []
    training = record.training or Training()
    facts: dict[str, object] = {
        "its steps": training.steps,
        "that it began with random weights": training.from_weights,
    }
    if not track.solver:
        facts["that it did not ask the solver"] = training.solver
    if track.n_deals:
        facts["its deals"] = training.deals
    return [fact for fact, known in facts.items() if known is None]
