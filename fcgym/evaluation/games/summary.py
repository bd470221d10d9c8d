"""The content of summary.json. docs/evaluation.md explains it."""

from typing import Any, Self

from msgspec import UNSET, Struct, UnsetType

from fcgym.arrays import Array
from fcgym.evaluation.agent import AgentRecord
from fcgym.evaluation.critical.choices import Choices
from fcgym.evaluation.games.mistakes import Mistake
from fcgym.evaluation.games.settings import Settings
from fcgym.evaluation.results.by_agent import Summary
from fcgym.evaluation.results.scores import Difference
from fcgym.evaluation.results.statistics import Interval, estimate


class Rate(Struct):
    games: int
    wins: int
    win_rate: float | None
    interval: Interval | None

    @classmethod
    def of(cls, won: Array, **more: Any) -> Self:
        mean, interval = estimate(won[None, :, None]) if len(won) else (None, None)
        return cls(len(won), int(won.sum()), mean, interval, **more)


class Graded(Struct):
    games: int
    mean: float | None
    interval: Interval | None
    median: float | None = None
    median_interval: Interval | None = None


class LegalReplies(Struct):
    replies: int
    mean: float
    interval: Interval


class BothWon(Struct):
    mean_length: float | None
    solver_mean_length: float | None
    extra_decisions: dict[str, int]
    """The number of games, by how many more decisions they took than the solver's."""


class AgainstOptimum(Struct):
    games: int
    unproved: int
    mean_moves: float | None
    mean_optimal_moves: float | None
    optimal_wins: int


class FatalExample(Mistake, kw_only=True):
    deal: int
    after: str
    """The moves before the fatal move."""


class FatalChoices(Struct):
    """The share of the critical positions in which the choice did not keep the win."""

    rate: float
    interval: Interval
    chance: float
    """The rate of an agent that chooses at random among the offered moves."""
    positions: int


class Blunders(Struct):
    """Counts only, since an agent could lower a rate of fatal moves per decision by stalling."""

    fatal_moves: int = 0
    decisions: int = 0
    """The number of decisions made in winnable positions."""
    unknown_games: int = 0
    unknown_decisions: int = 0


class ValueBin(Struct):
    value: tuple[float, float]
    positions: int
    winnable_share: float


class DetectionDelay(Struct):
    threshold: float
    games: int
    never: int
    median_decisions: int | None


class ValueAccuracy(Struct):
    estimate: str
    auc: float | None
    winnable: int
    lost: int
    unknown: int
    by_value: list[ValueBin]
    notices: DetectionDelay | None


class SolverStatistics(Rate):
    unsolvable: int
    unknown: int
    mean_length: float | None
    mean_nodes: float
    seconds: float


class AgentStatistics(Rate, omit_defaults=True):
    record: AgentRecord
    about: dict[str, Any]
    searches: bool
    """Whether the agent declared that it searches, or the harness saw it look ahead."""
    remarks: list[str]
    on_solvable: Rate
    mean_length: float | None
    both_won: BothWon
    losses: dict[str, int]
    mean_nodes: float | None
    seconds: float
    time_outs_in_circles: int | None = None
    cards_home: Graded | None = None
    # For a text agent:
    legal_replies: LegalReplies | None = None
    outcomes: dict[str, int] | None = None
    at_token_limit: int = 0
    models: list[str] | None = None
    prompt_tokens: int | UnsetType | None = UNSET
    completion_tokens: int | UnsetType | None = UNSET
    # With `explain`:
    decisions_until_fatal: Graded | None = None
    mistakes: dict[str, int] | None = None
    fatal_examples: list[FatalExample] | None = None
    blunders: Blunders | None = None
    value: ValueAccuracy | None = None
    # With `critical`:
    fatal_choices: FatalChoices | None = None
    critical_choices: Choices | None = None
    # With `optimal` and `difficulty`:
    against_optimum: AgainstOptimum | None = None
    by_fewest_cells: dict[str, Rate] | None = None
    with_cells: dict[str, Rate] | None = None


class GradedDifference(Struct):
    difference: float
    interval: Interval | None


class Pair(Difference):
    only_first_won: int
    only_second_won: int
    cards_home: GradedDifference | None = None
    legal_replies: GradedDifference | None = None
    fatal_choices: GradedDifference | None = None


class MethodPair(Difference):
    fatal_choices: GradedDifference | None = None


class Method(Struct):
    agents: list[str]
    is_declared: bool
    win_rate: float
    interval: Interval | None = None
    fatal_choices: FatalChoices | None = None


class GamesSummary(Summary, kw_only=True):
    settings: Settings
    solver: SolverStatistics
    agents: dict[str, AgentStatistics]
    pairs: list[Pair]
    methods: dict[str, Method]
    method_pairs: list[MethodPair]
    lead: Difference | None = None
    """The best win rate minus the next best. A method takes the place of its seeds."""
    critical_lead: Difference | None = None
    """The lowest rate of fatal choices minus the next lowest, which is never above 0."""

    @property
    def choices(self) -> dict[str, Choices]:
        return {n: own.critical_choices for n, own in self.agents.items() if own.critical_choices}
