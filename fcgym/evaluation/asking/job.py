"""A job in which agents play games or answer puzzles."""

import dataclasses
import itertools
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any

from fcgym.errors import whole_number
from fcgym.evaluation.agent import RULES_OF_PLAY, Player
from fcgym.evaluation.asking.conversation import AskingOptions
from fcgym.evaluation.asking.replies import Replies, check_same_model
from fcgym.evaluation.results.by_agent import Line, Summary, Upgrade, checksum_of
from fcgym.evaluation.results.seeds import Methods, Seeds, find_methods
from fcgym.jobs.code import module_checksum
from fcgym.jobs.formats import as_json
from fcgym.jobs.journal import Journal, stored_setting
from fcgym.jobs.loop import Job, JobOptions, ShardResult
from fcgym.jobs.spool import Spool
from fcgym.jobs.storage import StorageError

SHARD = 500
_SLOW_SHARD = 16
"""The shard size for language models and optimal solving, so that an interruption loses little."""
_ITEMS_PER_THREAD = 20
"""Items per thread in a concurrent shard: enough that waiting for the slowest costs little."""


def check_names(agents: Mapping[str, Any], seeds: Seeds) -> None:
    if not isinstance(agents, Mapping) or not agents or not all(isinstance(n, str) for n in agents):
        raise ValueError('agents must map names to agents, as in {"mine": agent}')
    for method, names in seeds.items():
        if len(set(names)) < 2 or not set(names) <= set(agents):
            raise ValueError(f"the seeds of {method!r} must be two or more of the agents' names")


def asking_options(
    options: JobOptions, concurrency: int = 1, on_reply: Callable[[int], None] | None = None
) -> AskingOptions:
    is_here = options.workers == 1 and not options.ray
    if whole_number("concurrency", concurrency, 1, 1024) > 1 and not is_here:
        raise ValueError("concurrency is for one process, and cannot go with workers or ray")
    folder = None if options.ray else options.out  # a cluster's nodes cannot reach the folder
    if on_reply is None or not is_here:
        return AskingOptions(folder, concurrency)
    counter = itertools.count(1)
    return AskingOptions(folder, concurrency, lambda: on_reply(next(counter)))


def slow_shard_size(concurrency: int) -> int:
    return max(SHARD, _ITEMS_PER_THREAD * concurrency) if concurrency > 1 else _SLOW_SHARD


def as_it_began(player: Player, options: JobOptions) -> Player:
    """On a resume, give a planner, or an agent that does not know its rules, the stored rules.

    An agent whose `former_version` is the stored version keeps that version.
    """
    record = player.record
    stored = stored_setting(options.out, options.resume, "agents", {}).get(player.name)
    if isinstance(stored, Mapping) and (not record.knows_its_rules or record.max_nodes):
        record = dataclasses.replace(record, **{name: stored[name] for name in RULES_OF_PLAY})
    version = stored["version"] if isinstance(stored, Mapping) else stored
    if version and version == getattr(player.agent, "former_version", None):
        record = dataclasses.replace(record, version=version)
    return player._replace(record=record)


def _has_no_version(player: Player) -> bool:
    """Whether the agent could change unnoticed. No version covers a user's wrappers."""
    return bool(player.record.wrappers) or not (
        player.record.version or player.record.is_shipped or hasattr(player.agent, "version")
    )


class AgentsJob(Job):
    """A job with lines for each agent. A shard's `content` is its lines as values.

    A job with no folder keeps its lines in a spool.
    """

    def __init__(self, players: Sequence[Player], seeds: Seeds, options: JobOptions) -> None:
        self.records = {player.name: player.record for player in players}
        self.spool = Spool()
        self._declared = seeds
        has_text = any(record.prompting for record in self.records.values())
        self._replies = Replies(options.out) if options.out and has_text else None
        self._is_stored = options.out is not None
        self._models: dict[str, str] = {}
        self._plays = dict.fromkeys(self.records, 0)
        self._unversioned = [player for player in players if _has_no_version(player)]
        self.code = {name: module_checksum(type(agent)) for name, agent, _ in self._unversioned}

    def read(self, stored: Iterable[Any], upgrade: Upgrade) -> Iterator[Line]:
        raise NotImplementedError

    def count(self, lines: Iterable[Any], methods: Methods, totals: Mapping[str, float]) -> Summary:
        raise NotImplementedError

    def recall(self, journal: Journal) -> None:
        self._take(self.read(journal.records(), Upgrade(journal.earlier_releases)))
        for player in self._unversioned:
            is_same = self.plays_as_before(player, journal)
            if is_same is None and player.name in journal.edited:
                raise StorageError(
                    f"the module of {player.name!r} has been edited since this job began. "
                    'If it plays as it did, give it the attribute version = "" to say so'
                )
            if is_same is False:
                raise StorageError(
                    f"{player.name!r} no longer plays the games that this job stored"
                )

    def plays_as_before(self, player: Player, journal: Journal) -> bool | None:
        """Whether the agent still plays as the journal says, or None if that is unknown."""
        return None

    def add(self, result: ShardResult) -> None:
        self._take(self.read(result.content or (), Upgrade({})))
        if not self._is_stored:
            self.spool.add(result.lines)

    def _take(self, lines: Iterable[Line]) -> None:
        for line in lines:
            self._plays[line.agent] = checksum_of([line.play], self._plays[line.agent])
            for model in line.models or ():
                check_same_model(line.agent, self._models.setdefault(line.agent, model), model)

    def release(self, result: ShardResult) -> None:
        if self._replies:
            self._replies.remove(result.items)

    def summary(self, journal: Journal) -> dict[str, Any]:
        if self._replies:
            self._replies.clear()
        upgrade = Upgrade(journal.earlier_releases)
        lines = self.read(journal.records() if self._is_stored else self.spool.whole(), upgrade)
        summary = self.count(
            lines, find_methods(self.records, self._declared, self._plays), journal.totals
        )
        summary.add_notes([], upgrade.notes)
        return dict(as_json(summary))
