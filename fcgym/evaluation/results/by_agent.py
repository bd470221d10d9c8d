"""The base of results with a line for each agent and item: games and puzzles."""

import dataclasses
import zlib
from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, ClassVar, NamedTuple, Protocol, Self, TypeVar

import msgspec

from fcgym.evaluation.agent import AgentRecord, Records
from fcgym.evaluation.results.base import Part, Results
from fcgym.evaluation.results.checking import check_agreement, read_summary
from fcgym.evaluation.results.seeds import Entrant, Methods, contenders, find_methods, name_entrants
from fcgym.jobs.formats import JsonLines, typed, write_stamped
from fcgym.jobs.journal import SUMMARY, open_journal, read_job, read_records
from fcgym.jobs.spool import Spool
from fcgym.jobs.storage import StorageError, differences_between


class Line(Protocol):
    agent: str

    @property
    def models(self) -> Sequence[str] | None: ...

    @property
    def item(self) -> Hashable: ...

    @property
    def play(self) -> str:
        """The game's moves, or the reply to the puzzle."""


class Summary(msgspec.Struct, kw_only=True):
    agents: Mapping[str, Any]
    """Each agent's statistics, which include its `record`."""
    methods: Mapping[str, Any] = {}
    """Each method's statistics, which include its `agents` and `is_declared`."""
    notes: list[str] = []
    lasting_notes: list[str] = []
    """The notes about earlier releases, which a comparison repeats."""

    @property
    def records(self) -> dict[str, AgentRecord]:
        return {name: agent.record for name, agent in self.agents.items()}

    @property
    def grouping(self) -> Methods:
        seeds = {name: method.agents for name, method in self.methods.items()}
        return Methods(seeds, [name for name in seeds if self.methods[name].is_declared], [])

    @property
    def contenders(self) -> dict[str, Any]:
        """The statistics of each method, and of each agent that is not a seed of one."""
        names = contenders(self.agents, self.grouping.seeds)
        return {name: self.methods.get(name) or self.agents[name] for name in names}

    def add_notes(self, notes: Iterable[str], lasting: Sequence[str] = ()) -> None:
        self.notes = list(dict.fromkeys([*notes, *self.notes, *lasting]))
        self.lasting_notes = list(dict.fromkeys([*self.lasting_notes, *lasting]))


SummaryType = TypeVar("SummaryType", bound=Summary)


@dataclasses.dataclass
class Upgrade:
    """Which lines of a job are from earlier releases, and what bringing them up to date did."""

    earlier_releases: Mapping[str, int]
    """For each earlier release, the number of items done when a later one took over."""
    notes: list[str] = dataclasses.field(default_factory=list)
    n_corrected: int = 0


class Source(NamedTuple):
    """An agent of one folder, with its lines by item."""

    summary: Any
    name: str
    lines: Mapping[Hashable, Sequence[Any]]


class Joint(NamedTuple):
    """The agents of several folders, on the items that all have."""

    everyone: Sequence[Source]
    sources: Mapping[str, Source]
    """Each agent once, under its new name."""
    records: Records
    methods: Methods
    items: Sequence[Any]

    def lines(self) -> Iterator[Any]:
        for item in self.items:
            for name, source in self.sources.items():
                yield from (
                    msgspec.structs.replace(each, agent=name) for each in source.lines[item]
                )


@dataclasses.dataclass(frozen=True, repr=False)
class AgentResults(Results[SummaryType]):
    _spooled: Iterable[Any] | None = dataclasses.field(default=None, compare=False)
    """The lines of results that have no folder."""

    _KIND: ClassVar[str]
    _TYPE: ClassVar[Any]
    _LINES: ClassVar[str]
    _ITEM: ClassVar[str]

    def _read(self, stored: Iterable[Any], upgrade: Upgrade) -> Iterator[Any]:
        """Each line as a typed value, in this release's form."""
        raise NotImplementedError

    def _count(self, lines: Iterable[Any]) -> SummaryType:
        """Verify these results' own lines, and summarise them."""
        raise NotImplementedError

    def _kept(self, line: Any, spool: Spool) -> Any:
        """Prepare a line to be held in memory, by moving its long parts to the spool."""
        return line

    @staticmethod
    def _join(joint: Joint) -> tuple[SummaryType, Iterable[Any], Mapping[str, float]]:
        """The summary, the lines and the job's totals."""
        raise NotImplementedError

    def _shared_settings(self) -> dict[str, Any]:
        """The settings that must be equal for folders to be compared."""
        raise NotImplementedError

    def _lines(self, upgrade: Upgrade | None = None) -> Iterator[Any]:
        if self._spooled is not None:
            return self._read(self._spooled, Upgrade({}))
        assert self.folder
        upgrade = upgrade or Upgrade(read_job(self.folder).earlier_releases)
        return self._read(read_records(self.folder / self._LINES), upgrade)

    @classmethod
    def load(cls, folder: Path | str) -> Self:
        path = Path(folder, SUMMARY)
        stored = read_summary(path, cls._KIND)
        summary, is_corrected = cls(typed(stored, cls._TYPE, path), path.parent)._recounted()
        results = cls(summary, path.parent)
        if not is_corrected:
            check_agreement(path, stored, results.summary)
        return results

    def _recounted(self) -> tuple[SummaryType, bool]:
        """The summary recomputed from the folder, and whether a migration corrected any line."""
        assert self.folder
        upgrade = Upgrade(read_job(self.folder).earlier_releases)
        try:
            counted = self._count(self._lines(upgrade))
        except StorageError:
            raise
        except (ValueError, KeyError, TypeError, IndexError, AttributeError) as error:
            cause = error if isinstance(error, ValueError) else f"{type(error).__name__}: {error}"
            raise StorageError(f"{self.folder / self._LINES} is damaged: {cause}") from None
        counted.add_notes(self._summary.notes, [*self._summary.lasting_notes, *upgrade.notes])
        return counted, upgrade.n_corrected > 0

    def _sources(self) -> dict[str, Source]:
        lines: dict[str, defaultdict[Hashable, list[Any]]]
        lines = {name: defaultdict(list) for name in self._summary.agents}
        spool = Spool()
        for line in self._lines():
            lines[line.agent][line.item].append(self._kept(line, spool))
        return {name: Source(self._summary, name, own) for name, own in lines.items()}

    @classmethod
    def joined(cls, parts: Sequence[Part], out: Path | None) -> Self:
        """Verify and join several folders, as if their agents had taken part in one evaluation.

        Call `compare`, which uses this method.

        Args:
            parts: for each folder, a named tuple of its `label` (or None) and the `folder`.
            out: a folder in which to store the joint results, or None.
        """
        loaded = [cls.load(part.folder) for part in parts]
        for part, each in zip(parts, loaded, strict=True):
            first, own = loaded[0]._shared_settings(), each._shared_settings()
            if differences := "; ".join(differences_between(first, own)):
                raise ValueError(
                    f"{part.folder} has other settings than {parts[0].folder}: {differences}"
                )
        folders = [each._sources() for each in loaded]
        items_of = [next(iter(sources.values())).lines for sources in folders]
        items = [item for item in items_of[0] if all(item in each for each in items_of)]
        if not items:
            raise ValueError(f"these folders have no {cls._ITEM} in common")

        by_folder = [
            {_entrant(part, source, items): source for source in sources.values()}
            for part, sources in zip(parts, folders, strict=True)
        ]
        entrants, declared, notes = name_entrants([list(each) for each in by_folder])
        source_of = {entrant: each[entrant] for each in by_folder for entrant in each}
        sources = {name: source_of[entrant] for name, entrant in entrants.items()}
        records = {name: entrant.record for name, entrant in entrants.items()}
        methods = find_methods(records, declared, {n: e.play for n, e in entrants.items()})
        summary, lines, totals = cls._join(
            Joint(list(source_of.values()), sources, records, methods, items)
        )

        if any(len(each) > len(items) for each in items_of):
            sizes = (f"{len(n):,} in {p.folder}" for p, n in zip(parts, items_of, strict=True))
            common = f"Only the {len(items):,} {cls._ITEM}s in common are compared"
            notes.append(f"{common}, of {', '.join(sizes)}.")
        lasting = [f"{e.folder}: {note}" for e in loaded for note in e._summary.lasting_notes]
        summary.add_notes(notes, lasting)
        if out is None:
            return cls(summary, None, Spool().add_values(lines))
        with open_journal(out, cls._LINES, {"command": "compare"}, resume=False) as journal:
            journal.add(len(items), JsonLines(lines), totals)
            write_stamped(out / SUMMARY, cls._KIND, summary)
        return cls(summary, out)


def checksum_of(plays: Iterable[str], so_far: int = 0) -> int:
    for play in plays:
        so_far = zlib.crc32(f"{play}\n".encode(errors="replace"), so_far)
    return so_far


def _entrant(part: Part, source: Source, items: Sequence[Hashable]) -> Entrant:
    seeds, declared, _ = source.summary.grouping
    method = next((method for method, names in seeds.items() if source.name in names), None)
    record = source.summary.agents[source.name].record
    play = checksum_of(line.play for item in items for line in source.lines[item])
    folder = str(part.folder)
    return Entrant(folder, part.label, source.name, method, method in declared, record, play)
