"""The benchmark's tracks, and which of them an agent fits."""

from collections.abc import Iterator
from typing import NamedTuple

from fcgym.evaluation.agent import AgentRecord, Training
from fcgym.evaluation.benchmark import tasks
from fcgym.evaluation.benchmark.tasks import ENV_IDS, RAW
from fcgym.game.deals import Deals

_LEEWAY = 1.01
"""A run's last iteration may overshoot the budget by this factor."""


class MisfitError(ValueError):
    """An entry breaks a rule of its track."""


class Track(NamedTuple):
    name: str
    steps: int | None = None
    """The training budget, in a track where agents learn from random weights with no teacher."""
    n_deals: int | None = None
    """The number of deals that an entry may train on."""
    solver: bool = False
    """Whether an entry may call the solver during training."""
    max_nodes: int | None = None
    """The search budget per deal, in a track where agents search."""

    @property
    def tasks(self) -> list[str]:
        """The track's tasks. Search tracks omit Raw: a search needs more than its observation."""
        return [task for task in ENV_IDS if task != RAW or not self.max_nodes]


TRACKS = {
    track.name: track
    for track in (
        Track("1M", 1_000_000),
        Track("1M-100-deals", 1_000_000, n_deals=100),
        Track("1M-solver", 1_000_000, solver=True),
        Track("1M-search", 1_000_000, max_nodes=1000),
        Track("10M", 10_000_000),
        Track("open"),
        Track("search-100", max_nodes=100),
        Track("search-1000", max_nodes=1000),
    )
}


def steps_of(training: Training | None) -> int | None:
    """The larger of the declared steps and the counted moves."""
    known = [n for n in (training.steps, training.moves) if n is not None] if training else []
    return max(known, default=None)


def check_fit(
    track: Track, task: str, name: str, record: AgentRecord, looked_ahead: bool = False
) -> None:
    """Raise a MisfitError if an agent breaks a rule of the track, naming a track that it fits.

    `looked_ahead` means a search within `act` or the observation, where nodes cannot be counted.
    """
    breach = next(_breaches(track, task, record, looked_ahead), None)
    if breach is None:
        return
    others = (other for other in TRACKS.values() if task in other.tasks and other is not track)
    fitting = next((o for o in others if not any(_breaches(o, task, record, looked_ahead))), None)
    advice = f"It fits the track {fitting.name}" if fitting else "It fits no track"
    raise MisfitError(f"{name} does not fit the track {track.name} on {task}: {breach}. {advice}")


def _breaches(track: Track, task: str, record: AgentRecord, looked_ahead: bool) -> Iterator[str]:
    training = record.training or Training()
    if training.deals and tasks.deals_of(task, "test").overlaps(training.deals):
        yield "it was trained on deals that it is scored on"
    if training.finished is False:
        yield "its run is not finished"
    if task == RAW and record.sees_the_board and record.observation != "raw":
        yield f"it reads the observation {record.observation}, not raw"
    if task == RAW and training.reward not in (None, "sparse"):
        yield f"it learns from the reward {training.reward}, and not only from wins"
    if looked_ahead:
        yield (
            "it or its observation looks ahead or asks the solver as it plays; the search tracks "
            "are for that, and take a Planner, which counts expansions"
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
    if (steps := steps_of(training)) is None:
        yield (
            "its steps were neither counted nor declared; give them to run.validate, or in the "
            "Training of its record"
        )
    elif steps > _LEEWAY * budget:
        yield f"it makes {steps:,} moves in training, and the budget is {budget:,}"
    if track.n_deals and training.deals:
        allowed, used = tasks.first_deals(task, "train", track.n_deals), Deals.parse(training.deals)
        if len(used) > len(allowed) or not set(used) <= set(allowed):
            yield f"it trains on other deals than the first {track.n_deals}"
