"""From the replies to puzzles to a table by kind and level. Stored ones are scored again."""

import dataclasses
import itertools
import json
import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, Self

import numpy as np

from fcgym.arrays import Array
from fcgym.env.text.game import CUT_OFF, Reply
from fcgym.evaluation.games.checking import check_agreement, read_summary
from fcgym.evaluation.games.game import TOKENS
from fcgym.evaluation.games.notes import cut_off_note
from fcgym.evaluation.results.base import Results
from fcgym.evaluation.results.statistics import paired_mean_interval, wilson_interval
from fcgym.evaluation.results.tables import (
    Summary,
    Table,
    count,
    interval,
    lead_sentence,
    percent,
    points,
    table_of,
)
from fcgym.jobs.journal import read_records, write_finished_job
from fcgym.jobs.storage import StorageError
from fcgym.llm import scoring

ANSWERS = "answers.jsonl"
KIND = "puzzles"
Line = Mapping[str, Any]


def summarise_answers(
    settings: Summary, agents: Summary, lines: Iterable[Line], notes: Sequence[str] = ()
) -> dict[str, Any]:
    """The lines come puzzle by puzzle, and within a puzzle agent by agent."""
    puzzles: dict[str, Line] = {}
    scores: defaultdict[str, list[float]] = defaultdict(list)
    outcomes: defaultdict[str, list[str]] = defaultdict(list)
    tokens: defaultdict[str, Counter[str]] = defaultdict(Counter)
    models: defaultdict[str, set[str]] = defaultdict(set)
    for line in lines:
        name = line["agent"]
        puzzles[line["puzzle"]["key"]] = line["puzzle"]
        scores[name].append(line["score"])
        outcomes[name].append(line["outcome"])
        tokens[name].update({kind: line.get(kind, 0) for kind in TOKENS})
        models[name].update(line["models"])

    shape = len(puzzles), settings["samples"]
    chances = np.array([puzzle["chance"] for puzzle in puzzles.values()])
    rows_of: defaultdict[tuple[str, int], list[int]] = defaultdict(list)
    for row, puzzle in enumerate(puzzles.values()):
        rows_of[puzzle["kind"], puzzle["level"]].append(row)
    groups = [
        ({"kind": kind, "level": level}, rows) for (kind, level), rows in sorted(rows_of.items())
    ]

    results = {}
    for name, entry in agents.items():
        own, ends = np.reshape(scores[name], shape), np.reshape(outcomes[name], shape)
        results[name] = {
            **entry,
            **_figures(own, ends, chances),
            "groups": [
                which | _figures(own[rows], ends[rows], chances[rows]) for which, rows in groups
            ],
            "models": sorted(models[name]),
            **{kind: tokens[name][kind] or None for kind in TOKENS},
        }
    pairs = []
    for first, second in itertools.combinations(
        sorted(agents, key=lambda n: -results[n]["score"]), 2
    ):
        gaps = (np.reshape(scores[first], shape) - np.reshape(scores[second], shape)).mean(axis=1)
        by_group = [which | _difference(gaps[rows]) for which, rows in groups]
        pairs.append({"first": first, "second": second, **_difference(gaps), "groups": by_group})
    cut_off = {name: result["outcomes"][CUT_OFF] for name, result in results.items()}
    notes = [*notes, *(cut_off_note(name, n) for name, n in cut_off.items() if n)]
    summary = {"settings": settings, "agents": results, "pairs": pairs}
    return summary | {"notes": list(dict.fromkeys(notes))}


def _figures(scores: Array, outcomes: Array, chances: Array) -> dict[str, Any]:
    """Of (puzzles, samples). A puzzle's samples are not independent, so puzzles are counted."""
    n_puzzles, n_samples = scores.shape
    mean, variance = float(scores.mean()), float(scores.mean(axis=1).var())
    worth = min(mean * (1 - mean) / variance, n_samples) if variance > 1e-12 else 1
    n_wrong = (outcomes != scoring.RIGHT).sum(axis=1).tolist()
    return {
        "puzzles": n_puzzles,
        "score": mean,
        "interval": list(wilson_interval(mean * n_puzzles * worth, n_puzzles * worth)),
        "chance": float(chances.mean()),
        "pass_at": {
            str(k): 1 - sum(math.comb(n, k) / math.comb(n_samples, k) for n in n_wrong) / n_puzzles
            for k in sorted({n_samples, *(2**i for i in range(n_samples.bit_length()))})
        },
        "outcomes": {outcome: int((outcomes == outcome).sum()) for outcome in scoring.OUTCOMES},
    }


def _difference(gaps: Array) -> dict[str, Any]:
    """As Agresti and Min do, it adds half a puzzle won by each, so it is never certain."""
    ends = paired_mean_interval(float(gaps.sum()), float(gaps @ gaps) + 1, len(gaps) + 2)
    return {"difference": float(gaps.mean()), "interval": np.clip(ends or (), -1, 1).tolist()}


@dataclasses.dataclass(frozen=True)
class PuzzleResults(Results):
    summary: dict[str, Any]
    folder: Path | None = None

    @classmethod
    def load(cls, folder: Path) -> Self:
        """Score the stored replies again, and check the summary against them."""
        stored = read_summary(folder, KIND)
        try:
            lines = map(_checked, read_records(folder / ANSWERS))
            counted = summarise_answers(
                stored["settings"], stored["agents"], lines, stored["notes"]
            )
        except (ValueError, KeyError, TypeError) as error:
            raise StorageError(f"{folder / ANSWERS} is damaged: {error}") from None
        check_agreement(folder, stored, counted)
        return cls(counted, folder)

    def write_report(self, path: Path | str) -> None:
        self._write_page(path, "FreeCell puzzles")

    def _ranked(self) -> list[tuple[str, Summary]]:
        return sorted(self.summary["agents"].items(), key=lambda item: -item[1]["score"])

    def _headline(self) -> str:
        if self.summary["pairs"]:
            return lead_sentence(self.summary["pairs"][0])
        ((name, agent),) = self._ranked()
        scores = f"{percent(agent['score'])} (95% interval {interval(agent)})"
        return f"{name} scores {scores}, where chance is {percent(agent['chance'])}."

    def _tables(self) -> Sequence[Table]:
        n_samples = self.summary["settings"]["samples"]
        scores, passes, replies = [], [], []
        for name, agent in self._ranked():
            for group in _with_total(agent):
                where = {"agent": name, "kind": group["kind"], "level": str(group["level"])}
                row = where | {"score": percent(group["score"]), "95% interval": interval(group)}
                row["chance"] = percent(group["chance"])
                if n_samples > 1:
                    row[f"pass@{n_samples}"] = percent(group["pass_at"][str(n_samples)])
                scores.append(row | {key: count(n) for key, n in group["outcomes"].items()})
                passes.append(
                    where | {f"pass@{k}": percent(p) for k, p in group["pass_at"].items()}
                )
            used = [count(agent[kind]) for kind in TOKENS]
            replies.append([name, *used, ", ".join(agent["models"]) or "-"])
        pairs = [
            {"agents": f"{pair['first']} - {pair['second']}", "kind": group["kind"]}
            | {"level": str(group["level"]), "points": points(group["difference"])}
            | {"95% interval": interval(group, points)}
            for pair in self.summary["pairs"]
            for group in _with_total(pair)
        ]
        n_puzzles = self._ranked()[0][1]["puzzles"]
        header = ["agent", "prompt tokens", "completion tokens", "answered by"]
        tables = [
            table_of("scores", f"Puzzles: {n_puzzles:,}. Replies to each: {n_samples}", scores),
            table_of("pairs", "Paired differences in score", pairs),
            table_of("pass-at-k", "The chance that one of k replies is right", passes),
            Table("tokens", "Tokens", header, replies),
        ]
        return [table for table in tables if table.rows]


def _with_total(result: Summary) -> list[Summary]:
    groups = result["groups"]
    return [*groups, {**result, "kind": "all", "level": "all"}] if len(groups) > 1 else groups


def _checked(line: Line) -> Line:
    reply = Reply(line["reply"], cut_off=line["outcome"] == CUT_OFF)
    grade = scoring.grade_reply(line["puzzle"], reply)
    if grade != (line["score"], line["outcome"]):
        raise ValueError(f"a reply to {line['puzzle']['id']} scores {grade.score}, not as it says")
    return line


def compare_puzzles(folders: Sequence[Path], out: Path | None) -> PuzzleResults:
    summaries = {folder: PuzzleResults.load(folder).summary for folder in folders}
    if len({summary["settings"]["samples"] for summary in summaries.values()}) > 1:
        raise ValueError("these folders were made with different --samples")
    uses = Counter(name for summary in summaries.values() for name in summary["agents"])
    agents: dict[str, Summary] = {}
    replies: list[defaultdict[str, list[Line]]] = []
    for folder, summary in summaries.items():
        names = {n: n if uses[n] == 1 else f"{folder}/{n}" for n in summary["agents"]}
        agents |= {names[name]: entry for name, entry in summary["agents"].items()}
        replies.append(defaultdict(list))
        for line in read_records(folder / ANSWERS):
            replies[-1][line["puzzle"]["key"]].append(line | {"agent": names[line["agent"]]})
    keys = [key for key in replies[0] if all(key in each for each in replies)]
    if not keys:
        raise ValueError("these folders have no puzzle in common")

    def lines() -> Iterator[Line]:
        return (line for key in keys for each in replies for line in each[key])

    has_all = all(len(each) == len(keys) for each in replies)
    notes = [] if has_all else [f"Only the {len(keys):,} puzzles in common are compared."]
    samples = summaries[folders[0]]["settings"]["samples"]
    settings = {"command": "compare", "deals": f"1-{len(keys)}", "samples": samples}
    summary = summarise_answers(settings, agents, lines(), notes)
    if out is not None:
        data = (json.dumps(line).encode() + b"\n" for line in lines())
        write_finished_job(out, ANSWERS, data, len(keys), {}, KIND, summary)
    return PuzzleResults(summary, out)
