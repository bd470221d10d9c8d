"""The results of puzzles, as tables by kind and level. Stored replies are scored again."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from fcgym.evaluation.puzzles.migrations import read_answers
from fcgym.evaluation.puzzles.summary import (
    ANSWERS,
    AgentStatistics,
    Answer,
    Method,
    Pair,
    PuzzlesSummary,
    Settings,
    summarise,
)
from fcgym.evaluation.results.by_agent import AgentResults, Joint, Upgrade
from fcgym.evaluation.results.tables import (
    Table,
    count,
    difference_cells,
    interval,
    lead_sentence,
    percent,
    table_of,
)

_Contenders = Mapping[str, AgentStatistics | Method]


class PuzzleResults(AgentResults[PuzzlesSummary]):
    _KIND, _TYPE, _LINES, _ITEM = "puzzles", PuzzlesSummary, ANSWERS, "puzzle"
    _TITLE = "FreeCell puzzles"

    def _read(self, stored: Iterable[Any], upgrade: Upgrade) -> Iterator[Answer]:
        return read_answers(stored, upgrade)

    def _count(self, lines: Iterable[Answer]) -> PuzzlesSummary:
        stored = self._summary
        return summarise(stored.settings, stored.records, lines, stored.grouping)

    def _shared_settings(self) -> dict[str, Any]:
        return {"samples": self._summary.settings.samples}

    @staticmethod
    def _join(joint: Joint) -> tuple[PuzzlesSummary, Iterable[Answer], dict[str, float]]:
        settings = Settings("compare", joint.everyone[0].summary.settings.samples)
        return summarise(settings, joint.records, joint.lines(), joint.methods), joint.lines(), {}

    def _headline(self) -> str:
        if self._summary.pairs:
            return lead_sentence(self._summary.pairs[0])
        ((name, agent),) = self._summary.contenders.items()
        scores = f"{percent(agent.score)} (95% interval {interval(agent.interval)})"
        return f"{name} scores {scores}, where chance is {percent(agent.chance)}."

    def _tables(self) -> Sequence[Table]:
        summary, n_samples = self._summary, self._summary.settings.samples
        n_puzzles = next(iter(summary.agents.values())).puzzles
        title = f"Puzzles: {n_puzzles:,}. Replies to each: {n_samples}"
        pairs = [
            {"agents": f"{pair.first} - {pair.second}", **where, **difference_cells(group)}
            for pair in summary.pairs
            for where, group in _with_total(pair)
        ]
        passes = [
            where | {f"pass@{k}": percent(share) for k, share in group.pass_at.items()}
            for where, group in _rows(self._summary.contenders)
        ]
        tokens = [
            [name, count(a.prompt_tokens), count(a.completion_tokens), ", ".join(a.models) or "-"]
            for name, a in summary.agents.items()
        ]
        header = ["agent", "prompt tokens", "completion tokens", "answered by"]
        tables = [
            table_of("scores", title, _scores(self._summary.contenders, n_samples)),
            table_of(
                "agents",
                "Each agent",
                _scores(summary.agents if summary.methods else {}, n_samples),
            ),
            table_of("pairs", "Paired differences in score", pairs),
            table_of("pass-at-k", "The chance that one of k replies is right", passes),
            Table("tokens", "Tokens", header, tokens),
        ]
        return [table for table in tables if table.rows]


def _scores(results: _Contenders, n_samples: int) -> list[dict[str, str]]:
    rows = []
    for where, group in _rows(results):
        row = where | {"score": percent(group.score), "95% interval": interval(group.interval)}
        row["chance"] = percent(group.chance)
        if n_samples > 1:
            row[f"pass@{n_samples}"] = percent(group.pass_at[str(n_samples)])
        rows.append(row | {outcome: count(n) for outcome, n in group.outcomes.items()})
    return rows


def _rows(results: _Contenders) -> Iterator[tuple[dict[str, str], Any]]:
    """Each row's labels and statistics, best agent first."""
    for name, result in sorted(results.items(), key=lambda item: -item[1].score):
        yield from (({"agent": name, **where}, group) for where, group in _with_total(result))


def _with_total(result: AgentStatistics | Method | Pair) -> Iterator[tuple[dict[str, str], Any]]:
    for group in result.groups:
        yield {"kind": group.kind, "level": str(group.level)}, group
    if len(result.groups) > 1:
        yield {"kind": "all", "level": "all"}, result
