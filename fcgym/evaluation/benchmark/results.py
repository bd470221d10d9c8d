"""Entries of the benchmark beside the baselines of their track, as tables and learning curves."""

import functools
import io
import itertools
import zipfile
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, Self

import numpy as np
from msgspec import Struct

from fcgym.evaluation.benchmark import tables
from fcgym.evaluation.benchmark.entries import KIND, Entry, baselines_of, scores_of
from fcgym.evaluation.benchmark.folder import BENCHMARK, Submission, read_entry, validation_on
from fcgym.evaluation.benchmark.tracks import TRACKS
from fcgym.evaluation.results.base import Part, Results
from fcgym.evaluation.results.checking import check_agreement, read_summary
from fcgym.evaluation.results.scores import Difference
from fcgym.evaluation.results.seeds import told_apart
from fcgym.evaluation.results.tables import Chart, Curves, Table, interval, lead_sentence, percent
from fcgym.extras import require
from fcgym.jobs.formats import as_json, typed, write_stamped


class Comparison(Struct):
    track: str
    split: str
    tasks: list[str]
    """The tasks that all the entries have."""
    entries: dict[str, Entry]
    """The entries by name, best first."""
    baselines: dict[str, Entry]
    pairs: list[Difference]
    """The differences between each two entries, and between each entry and each baseline."""
    notes: list[str]
    settings: Submission | None = None
    """What was submitted, if there is only one entry."""

    @property
    def rows(self) -> dict[str, Entry]:
        return self.entries | self.baselines

    def as_stored(self) -> dict[str, Any]:
        """The comparison as plain values, in which a baseline that lacks a task has no score."""
        whole: dict[str, Any] = as_json(self)
        for row in whole["baselines"].values():
            if list(row["tasks"]) != self.tasks:
                row.update(score=None, interval=None)
        return whole


def _compared(entries: Mapping[str, Entry], notes: Sequence[str]) -> Comparison:
    first, *_ = entries.values()
    track, split = TRACKS[first.track], first.split
    tasks = [task for task in track.tasks if all(task in entry.tasks for entry in entries.values())]
    if not tasks:
        raise ValueError("these entries have no task in common")

    def on_those(rows: Mapping[str, Entry]) -> dict[str, Entry]:
        kept = {name: own for name in rows if (own := rows[name].on(tasks, split))}
        return dict(sorted(kept.items(), key=lambda row: (-len(row[1].tasks), -row[1].score)))

    ours = on_those(entries)
    shipped = baselines_of(track.name).items()
    baselines = on_those({f"fcgym:{n}" if n in entries else n: row for n, row in shipped})
    scores = scores_of({n: row.seeds for n, row in (ours | baselines).items()}, tasks, split)
    pairs = scores.differences(ours) + [
        scores.difference(*p) for p in itertools.product(ours, baselines)
    ]
    notes = list(notes)
    if tasks != track.tasks:
        notes.append(f"The score is over {', '.join(tasks)} alone, so it is not the benchmark's.")
    if split != "test":
        notes.append(
            "These are validation deals, which also choose weights: not a score to report."
        )
    return Comparison(track.name, split, tasks, ours, baselines, pairs, notes)


class BenchmarkResult(Results[Comparison]):
    """The results that `benchmark` returns, which print as tables beside the track's baselines."""

    _TITLE, _N_PRINTED = "The fcgym benchmark", 3

    @classmethod
    def of(
        cls,
        folder: Path,
        submission: Submission,
        entry: Entry,
        notes: list[str],
        name: str | None = None,
    ) -> Self:
        comparison = _compared({name or folder.resolve().name: entry}, notes)
        comparison.settings = submission
        return cls(comparison, folder)

    @functools.cached_property
    def summary(self) -> dict[str, Any]:
        """The content of benchmark.json for one entry, or of comparison.json for several."""
        whole = self._summary.as_stored()
        if self._summary.settings is None:
            return whole
        for pair in whole["pairs"]:
            ahead = {"difference": pair["difference"], "difference_interval": pair["interval"]}
            whole["baselines"][pair["second"]] |= ahead
        (entry,) = whole["entries"].values()
        return {**entry, **{key: whole[key] for key in ("baselines", "settings", "notes")}}

    @classmethod
    def load(cls, folder: Path | str) -> Self:
        return cls.joined([Part(None, Path(folder))], None)

    @classmethod
    def joined(cls, parts: Sequence[Part], out: Path | None) -> Self:
        wanted = [
            (part.label or part.folder.resolve().name, str(part.folder.parent)) for part in parts
        ]
        if len({part.label for part in parts if part.label}) < sum(bool(p.label) for p in parts):
            raise ValueError("each entry has all its seeds, and needs a name of its own")
        read = dict(zip(told_apart(wanted), (_read(part.folder) for part in parts), strict=True))
        kinds = {
            (submission.track, submission.split): name for name, (submission, _, _) in read.items()
        }
        if len(kinds) > 1:
            held = (
                f"{name} is of {track} on {split} deals" for (track, split), name in kinds.items()
            )
            raise ValueError(
                f"only entries of one track and split compare, but {' and '.join(held)}"
            )
        if len(parts) == 1:
            ((name, own),) = read.items()
            result = cls.of(parts[0].folder, *own, name)
        else:
            whose: defaultdict[str, list[str]] = defaultdict(list)
            for name, (_, _, own_notes) in read.items():
                for note in own_notes:
                    whose[note].append(name)
            notes = [f"{', '.join(names)}: {note}" for note, names in whose.items()]
            result = cls(
                _compared({name: entry for name, (_, entry, _) in read.items()}, notes), out
            )
        if out:
            out.mkdir(parents=True, exist_ok=True)
            write_stamped(out / "comparison.json", "comparison", result._summary.as_stored())
        return result

    def _full_rows(self) -> dict[str, Entry]:
        rows = self._summary.rows
        return {name: row for name, row in rows.items() if list(row.tasks) == self._summary.tasks}

    def _arrays(self) -> dict[str, bytes]:
        """scores.npz, with an array (seeds, tasks) of win rates for each row, as rliable takes."""
        file = io.BytesIO()
        with zipfile.ZipFile(file, "w") as archive:  # np.savez would refuse a row called "file"
            for name, row in self._full_rows().items():
                rates = [[seed.win_rate for seed in seeds] for seeds in row.seeds.values()]
                with archive.open(f"{name}.npy", "w") as array:
                    np.save(array, np.transpose(rates))
        return {"scores.npz": file.getvalue()}

    def _headline(self) -> str:
        summary, full = self._summary, self._full_rows()
        (name, best), *_ = summary.entries.items()
        deals = "" if summary.split == "test" else " on validation deals"
        sentences = [f"{name} scores {percent(best.score)} ({interval(best.interval)}){deals}."]
        pairs = [pair for pair in summary.pairs if pair.first == name and pair.second in full]
        if pairs:
            lead = pairs[0]
            if lead.difference < 0:
                low, high = lead.interval
                lead = Difference(lead.second, lead.first, -lead.difference, (-high, -low))
            sentences.append(lead_sentence(lead))
        gaps = [pair.difference for pair in pairs if pair.second in summary.baselines]
        if n_ahead := sum(gap < 0 for gap in gaps):
            which = (
                "every baseline" if n_ahead == len(gaps) else f"{n_ahead} of {len(gaps)} baselines"
            )
            sentences.append(f"{name} trails {which}.")
        return " ".join(sentences)

    def _tables(self) -> Sequence[Table]:
        summary = self._summary
        title = f"The track {summary.track}" + (
            "" if summary.split == "test" else ", on validation deals"
        )
        return [
            tables.overview(title, summary.rows, summary.tasks, summary.entries),
            tables.differences(summary.pairs, summary.rows, summary.tasks),
            tables.at_equal_steps(summary.entries, summary.baselines, summary.tasks),
            tables.by_task(summary.rows),
        ]

    def _charts(self, kind: str, curves: Curves | None) -> Iterable[Chart]:
        require("viz", "a chart")
        from fcgym.evaluation.results.charts import colours_of, draw_learning, drawn

        rows = self._summary.rows
        for task in self._summary.tasks:
            validation = validation_on(TRACKS[self._summary.track], task).caption
            own = {
                name: [
                    seed.curve if seed.curve_on == validation else [] for seed in row.seeds[task]
                ]
                for name, row in rows.items()
                if task in row.tasks
            }
            colours = colours_of(list(rows))
            draw_on = functools.partial(
                draw_learning, curves=own, colours=colours, title=validation
            )
            yield from drawn(f"learning-{task}", f"Learning curves for {task}", draw_on, kind)


def _read(folder: Path) -> tuple[Submission, Entry, list[str]]:
    """Replay each run's games, and check benchmark.json against them."""
    path = folder / BENCHMARK
    stored = read_summary(path, KIND)
    submission = typed(stored.get("settings"), Submission, path)
    entry, notes = read_entry(folder, submission)
    check_agreement(path, stored, as_json(entry))
    return submission, entry, notes
