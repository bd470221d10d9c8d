"""The replies to puzzles, and their scores by kind and level."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, Self

import msgspec
import numpy as np
from msgspec import Struct

from fcgym.arrays import Array
from fcgym.evaluation.agent import AgentRecord, Records, about_of
from fcgym.evaluation.asking.replies import limit_note, reached_the_limit
from fcgym.evaluation.games.records import TOKENS
from fcgym.evaluation.results.by_agent import Summary
from fcgym.evaluation.results.scores import Difference, Scores
from fcgym.evaluation.results.seeds import Methods
from fcgym.evaluation.results.statistics import Interval, estimate
from fcgym.llm import scoring

ANSWERS = "answers.jsonl"


class Puzzle(Struct, omit_defaults=True):
    key: str
    """A checksum of what is asked."""
    id: str
    kind: str
    level: int
    chance: float
    board: str
    free_cells: int
    winning_moves: Any
    winnable: Any


class Answer(Struct, omit_defaults=True):
    """A line of answers.jsonl."""

    puzzle: Puzzle
    agent: str
    sample: int
    models: list[str]
    reply: str | None
    score: float
    outcome: str
    prompt_tokens: int = 0
    completion_tokens: int = 0
    reasoning: str | None = None
    model: str | None = None
    server_said: str | None = None

    @property
    def item(self) -> str:
        return self.puzzle.key

    @property
    def play(self) -> str:
        return self.reply or ""


class Statistics(Struct, kw_only=True):
    puzzles: int
    score: float
    interval: Interval | None = None
    chance: float
    pass_at: dict[str, float]
    outcomes: dict[str, int]

    @classmethod
    def of(cls, scores: Array, outcomes: Array, chances: Array, **more: Any) -> Self:
        """Statistics from arrays (seeds, puzzles, samples), and each puzzle's score by guessing."""
        n_samples = scores.shape[2]
        n_wrong = (scores < 1).sum(axis=2).ravel().tolist()
        pass_at = {
            str(k): 1
            - sum(math.comb(n, k) / math.comb(n_samples, k) for n in n_wrong) / len(n_wrong)
            for k in sorted({n_samples, *(2**i for i in range(n_samples.bit_length()))})
        }
        counts = {name: int((outcomes == code).sum()) for code, name in enumerate(scoring.OUTCOMES)}
        score, interval = estimate(scores)
        more |= {"chance": float(chances.mean()), "pass_at": pass_at, "outcomes": counts}
        return cls(puzzles=len(chances), score=score, interval=interval, **more)


class Group(Statistics):
    kind: str
    level: int


class AgentStatistics(Statistics):
    groups: list[Group]
    record: AgentRecord
    about: dict[str, Any]
    models: list[str]
    prompt_tokens: int | None
    completion_tokens: int | None


class Method(Statistics):
    groups: list[Group]
    agents: list[str]
    is_declared: bool


class GroupDifference(Difference):
    kind: str
    level: int


class Pair(Difference):
    groups: list[GroupDifference]


class Settings(Struct, omit_defaults=True):
    command: str
    samples: int
    puzzles: str | None = None
    """A checksum of all the puzzles."""


class PuzzlesSummary(Summary, kw_only=True):
    settings: Settings
    agents: dict[str, AgentStatistics]
    methods: dict[str, Method]
    pairs: list[Pair]
    """The paired differences, best agent first. A method takes the place of its seeds."""


def summarise(
    settings: Settings, records: Records, answers: Iterable[Answer], methods: Methods
) -> PuzzlesSummary:
    """Summarise answers that are ordered by puzzle, and then by agent."""
    puzzles: dict[str, Puzzle] = {}
    tokens: defaultdict[str, Counter[str]] = defaultdict(Counter)
    models: defaultdict[str, set[str]] = defaultdict(set)
    at_limit: Counter[str] = Counter()

    def grades() -> Iterator[tuple[float, int]]:
        for answer in answers:
            puzzles[answer.item] = answer.puzzle
            tokens[answer.agent].update({kind: getattr(answer, kind) for kind in TOKENS})
            models[answer.agent].update(answer.models)
            if reached_the_limit(records[answer.agent], msgspec.structs.asdict(answer)):
                at_limit[answer.agent] += 1
            yield answer.score, scoring.OUTCOMES.index(answer.outcome)

    graded = np.fromiter(grades(), [("score", "f8"), ("outcome", "i1")])
    graded = graded.reshape(len(puzzles), len(records), settings.samples).swapaxes(0, 1)
    scores = Scores.of_agents(records, graded["score"])
    by_method = scores.by_method(methods.seeds)
    chances = np.array([puzzle.chance for puzzle in puzzles.values()])
    groups = _groups(puzzles)

    def statistics(made_as: Any, rows: Iterable[int], **more: Any) -> Any:
        own = graded[list(rows)]
        by_group = [
            Group.of(
                own["score"][:, some],
                own["outcome"][:, some],
                chances[some],
                kind=kind,
                level=level,
            )
            for (kind, level), some in groups.items()
        ]
        return made_as.of(own["score"], own["outcome"], chances, groups=by_group, **more)

    agents = {
        name: statistics(
            AgentStatistics,
            scores.rows[name],
            record=record,
            about=about_of(record),
            models=sorted(models[name]),
            **{kind: tokens[name][kind] or None for kind in TOKENS},
        )
        for name, record in records.items()
    }
    return PuzzlesSummary(
        settings=settings,
        agents=agents,
        methods={
            name: statistics(
                Method, by_method.rows[name], agents=seeds, is_declared=name in methods.declared
            )
            for name, seeds in methods.seeds.items()
        },
        pairs=[
            _pair(by_method, each, groups) for each in by_method.differences(by_method.ranked())
        ],
        notes=[
            *methods.notes,
            *(limit_note(name, records[name], n) for name, n in at_limit.items()),
        ],
    )


def _groups(puzzles: Mapping[str, Puzzle]) -> dict[tuple[str, int], list[int]]:
    """The rows of each kind and level."""
    rows: defaultdict[tuple[str, int], list[int]] = defaultdict(list)
    for row, puzzle in enumerate(puzzles.values()):
        rows[puzzle.kind, puzzle.level].append(row)
    return dict(sorted(rows.items()))


def _pair(scores: Scores, whole: Difference, groups: Mapping[tuple[str, int], list[int]]) -> Pair:
    by_group = []
    for (kind, level), rows in groups.items():
        own = scores.on(items=rows).difference(whole.first, whole.second)
        by_group.append(GroupDifference(**msgspec.structs.asdict(own), kind=kind, level=level))
    return Pair(**msgspec.structs.asdict(whole), groups=by_group)
