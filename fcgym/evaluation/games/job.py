"""Agents against the solver, as a job that streams its games and can be resumed."""

import dataclasses
import itertools
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from fcgym.env.tasks import ENV_ID
from fcgym.env.text.prompts import DEFAULT_RETRIES
from fcgym.errors import whole_number
from fcgym.evaluation.agent import AnyAgent
from fcgym.evaluation.asking.conversation import AskingOptions
from fcgym.evaluation.asking.replies import Replies, check_same_model
from fcgym.evaluation.games import migrations
from fcgym.evaluation.games.game import GAMES, GameRecord
from fcgym.evaluation.games.playing import SHARD
from fcgym.evaluation.games.results import Evaluation
from fcgym.evaluation.games.settings import (
    DEFAULT_AGENT_NODES,
    DEFAULT_EXPLAIN_NODES,
    EvaluationSettings,
)
from fcgym.evaluation.games.shard import EvaluateShard
from fcgym.evaluation.games.summary import summarise
from fcgym.evaluation.results.seeds import Seeds, group_seeds
from fcgym.game.deals import Deals, DealSpec
from fcgym.jobs.journal import Journal, stored_setting
from fcgym.jobs.loop import Job, JobOptions, ShardResult, run_job
from fcgym.jobs.spool import Spool

_GAMES_A_THREAD = 20
"""In a shard of concurrent games, so that its last slow ones leave the threads idle for little."""
_SLOW_SHARD = 16
"""For language models and for proofs, so that little is lost to an interruption."""


def evaluate(
    agents: Mapping[str, AnyAgent],
    deals: DealSpec | Deals,
    *,
    env: str = ENV_ID,
    out: Path | str | None = None,
    resume: bool = False,
    free_cells: int | None = None,
    take_back: bool | None = None,
    ranks: int | None = None,
    supermoves: bool = True,
    retries: int = DEFAULT_RETRIES,
    prompt: str | None = None,
    legal_moves: bool = True,
    history: bool = False,
    concurrency: int = 1,
    max_nodes: int = DEFAULT_AGENT_NODES,
    short: bool = False,
    optimal: bool = False,
    explain: bool = True,
    explain_nodes: int | None = None,
    difficulty: bool = False,
    seeds: Mapping[str, Sequence[str]] | None = None,
    workers: int = 1,
    ray: str | None = None,
    progress: Callable[[int], None] | None = None,
    on_reply: Callable[[int], None] | None = None,
) -> Evaluation:
    """Have each agent play each deal once, and compare them with the exact solver.

    Args:
        agents: each under the name that the results will give it.
        env: a task's id. It sets `free_cells`, `take_back` and `ranks`, and which deals count.
        retries: how often a text agent is asked again after a reply that is no legal move.
        prompt: your own for text agents, in which {rules}, {board} and {moves} are filled in.
        legal_moves: whether a prompt lists them.
        history: a text agent gets each game's chat messages, not only its latest prompt.
        concurrency: how many games ask a text agent at once, each on a thread of its own.
        out: a folder for summary.json and games.jsonl. `resume` finishes the job in it.
        max_nodes: the expansions that a searching agent may use on a deal.
        short: compare lengths with the solver's best found ones, not its first.
        optimal: also compare the single-card moves of wins with the fewest possible.
        explain: find the fatal move of each lost game.
        explain_nodes: the positions that each search for it may take; by default 300,000.
        difficulty: also give win rates by the cells that a deal needs, and with 3 and 2 cells.
        seeds: for each method, the names of the agents that are its seeds. A copy of another's
            weights, or a run that is not finished, is left out.
        workers: processes on this machine; or `ray`, the address of a cluster.
        progress: called with the number of deals done.
        on_reply: called with the number of new replies, unless other processes get them.

    Raises:
        ValueError: for a wrong argument, before any game.
        AgentError: if an agent raises or returns nonsense. The results so far stay in `out`.
        StorageError: if `out` is in use, or holds other results.
    """
    check_names(agents, seeds or {})
    listed = Deals.parse(deals)
    folder = None if out is None else Path(out)
    if explain_nodes is None:
        explain_nodes = stored_setting(folder, resume, "explain_nodes", DEFAULT_EXPLAIN_NODES)
    settings = EvaluationSettings.of(
        env,
        deals=str(listed),
        free_cells=free_cells,
        take_back=take_back,
        ranks=ranks,
        supermoves=supermoves,
        max_nodes=max_nodes,
        retries=retries,
        prompt=prompt,
        legal_moves=bool(legal_moves),
        history=bool(history),
        short=bool(short),
        explain=bool(explain),
        difficulty=bool(difficulty),
        optimal=bool(optimal),
        explain_nodes=explain_nodes,
    ).with_agents(agents)
    options = JobOptions(folder, resume, workers, ray, progress)
    asking = asking_options(options, concurrency, on_reply)
    return run_evaluation(agents, settings, options, asking, seeds or {})


def run_evaluation(
    agents: Mapping[str, AnyAgent],
    settings: EvaluationSettings,
    options: JobOptions,
    asking: AskingOptions,
    seeds: Seeds,
) -> Evaluation:
    settings = _as_it_began(settings, stored_setting(options.out, options.resume, "agents", {}))
    if not any(record.prompting for record in settings.agents.values()):
        asking = dataclasses.replace(asking, concurrency=1)
    job = _EvaluationJob(EvaluateShard(dict(agents), settings, asking), seeds, options.out)
    summary = run_job(job, Deals.parse(settings.deals), options)
    return Evaluation(summary, options.out, None if options.out else job.spool.whole())


def _as_it_began(settings: EvaluationSettings, stored: Mapping[str, Any]) -> EvaluationSettings:
    """A model that does not say its rules goes on under those of the job that is resumed."""
    agents = dict(settings.agents)
    for name, record in settings.agents.items():
        if name in stored and not record.knows_its_rules:
            agents[name] = dataclasses.replace(record, mask_repeats=stored[name]["mask_repeats"])
    return settings.replace(agents=agents)


def asking_options(
    options: JobOptions, concurrency: int, on_reply: Callable[[int], None] | None
) -> AskingOptions:
    is_here = options.workers == 1 and not options.ray
    if whole_number("concurrency", concurrency, 1, 1024) > 1 and not is_here:
        raise ValueError("concurrency is for one process: it goes without workers and ray")
    folder = None if options.ray else options.out  # a cluster's nodes cannot reach the folder
    if on_reply is None or not is_here:
        return AskingOptions(folder, concurrency)
    counter = itertools.count(1)
    return AskingOptions(folder, concurrency, lambda: on_reply(next(counter)))


def shard_size(concurrency: int) -> int:
    """For work that is slow."""
    return max(SHARD, _GAMES_A_THREAD * concurrency) if concurrency > 1 else _SLOW_SHARD


class JobWithReplies(Job):
    """A job that may ask text agents. With no folder, it keeps its lines in a spool."""

    runs_in_kernels = False

    def __init__(self, folder: Path | None) -> None:
        self.spool = Spool()
        self._folder = folder
        self._models: dict[str, str] = {}

    def add(self, result: ShardResult) -> None:
        for each in result.content:
            self._check_models(each.agent, each.models)
        if self._folder is None:
            self.spool.add(result.lines)

    def recall(self, journal: Journal) -> None:
        for line in journal.records():
            self._check_models(line["agent"], line.get("models"))

    def _check_models(self, agent: str, models: Iterable[str] | None) -> None:
        for model in models or ():
            check_same_model(agent, self._models.setdefault(agent, model), model)

    def release(self, result: ShardResult) -> None:
        if self._folder is not None:
            for deal in {each.deal for each in result.content if each.has_replies}:
                Replies(self._folder).remove(deal)

    def lines(self, journal: Journal) -> Iterator[dict[str, Any]]:
        """All of them, once the job is done."""
        if self._folder is None:
            return iter(self.spool.whole())
        Replies(self._folder).clear()
        return journal.records()


class _EvaluationJob(JobWithReplies):
    kind = "evaluation"
    lines_file = GAMES

    def __init__(self, work: EvaluateShard, seeds: Seeds, folder: Path | None) -> None:
        super().__init__(folder)
        self.work = work
        self.settings = work.settings.stored()
        self._settings = work.settings
        self._seeds = seeds
        has_text = any(record.prompting for record in work.settings.agents.values())
        is_slow = has_text or work.settings.optimal
        self.shard_size = shard_size(work.asking.concurrency) if is_slow else SHARD

    def summary(self, journal: Journal) -> dict[str, Any]:
        settings = self._settings.replace(remarks=journal.remarks)
        n_corrected = 0

        def games() -> Iterator[GameRecord]:
            nonlocal n_corrected
            for line in self.lines(journal):
                game = migrations.read_game(line, settings)
                n_corrected += migrations.correct(game, settings)
                yield game

        summary = summarise(
            settings, games(), journal.totals, *group_seeds(settings.agents, self._seeds)
        )
        summary["notes"] += migrations.notes_on_releases(settings, n_corrected)
        return summary


def check_names(agents: Mapping[str, AnyAgent], seeds: Mapping[str, Sequence[str]]) -> None:
    if not isinstance(agents, Mapping) or not agents or not all(isinstance(n, str) for n in agents):
        raise ValueError('agents must map names to agents, as in {"mine": agent}')
    for method, names in seeds.items():
        if len(set(names)) < 2 or not set(names) <= set(agents):
            raise ValueError(f"the seeds of {method!r} must be two or more of the agents' names")
