"""Agents against the solver, as a job that streams its games and can be resumed."""

import dataclasses
import itertools
import json
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from fcgym.env.tasks import ENV_ID
from fcgym.errors import whole_number
from fcgym.evaluation.agent import TEXT, AnyAgent
from fcgym.evaluation.checking import GAMES
from fcgym.evaluation.conversation import Talk
from fcgym.evaluation.metrics import Metrics
from fcgym.evaluation.mistakes import DEFAULT_EXPLAIN_NODES
from fcgym.evaluation.pairs import Seeds
from fcgym.evaluation.replies import Replies
from fcgym.evaluation.results import Evaluation
from fcgym.evaluation.runner import SHARD
from fcgym.evaluation.shard import Analyses, EvaluateShard
from fcgym.evaluation.terms import DEFAULT_AGENT_NODES, Terms
from fcgym.game.deals import Deals, DealSpec
from fcgym.jobs.journal import Journal, stored_setting
from fcgym.jobs.loop import Job, Running, ShardResult, run_job
from fcgym.jobs.workers import Work
from fcgym.llm.game import DEFAULT_RETRIES
from fcgym.solver.batch import checked_max_nodes
from fcgym.solver.weights import SOLVER_VERSION
from fcgym.version import __version__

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
        seeds: for each method, the names of the agents that are its seeds.
        workers: processes on this machine; or `ray`, the address of a cluster.
        progress: called with the number of deals done.
        on_reply: called with the number of new replies, unless other processes get them.

    Raises:
        ValueError: for a wrong argument, before any game.
        AgentError: if an agent raises or returns nonsense. The results so far stay in `out`.
        StorageError: if `out` is in use, or holds other results.
    """
    _check_names(agents, seeds or {})
    listed = Deals.parse(deals)
    folder = None if out is None else Path(out)
    terms = Terms.of(
        env,
        free_cells=free_cells,
        take_back=take_back,
        ranks=ranks,
        supermoves=supermoves,
        max_nodes=max_nodes,
        retries=retries,
        prompt=prompt,
        legal_moves=bool(legal_moves),
        history=bool(history),
    )
    if explain_nodes is None:
        explain_nodes = stored_setting(folder, resume, "explain_nodes", DEFAULT_EXPLAIN_NODES)
    analyses = Analyses(
        bool(short),
        bool(explain),
        bool(difficulty),
        bool(optimal),
        checked_max_nodes(explain_nodes),
    )
    how = Running(folder, resume, workers, ray, progress)
    talk = _talk(how, whole_number("concurrency", concurrency, 1, 1024), on_reply)

    traits = {name: terms.traits(agent, name).stored() for name, agent in agents.items()}
    settings = {
        "command": "evaluate",
        "solver_version": SOLVER_VERSION,
        "deals": str(listed),
        **terms.stored(),
        **dataclasses.asdict(analyses),
        "order": list(traits),
        "agents": traits,
    }
    has_text = any(each["observation"] == TEXT for each in traits.values())
    if has_text and talk.concurrency > 1:
        shard_size = max(SHARD, _GAMES_A_THREAD * talk.concurrency)
    else:
        talk = dataclasses.replace(talk, concurrency=1)
        shard_size = _SLOW_SHARD if has_text or analyses.optimal else SHARD
    about = {name: _about(agent) for name, agent in agents.items()}
    work = EvaluateShard(dict(agents), terms, analyses, talk)
    replies = Replies(folder if has_text else None)
    job = EvaluationJob(work, shard_size, settings, about, seeds or {}, replies=replies)
    return Evaluation(run_job(job, listed, how), folder)


def _talk(how: Running, concurrency: int, on_reply: Callable[[int], None] | None) -> Talk:
    is_here = how.workers == 1 and not how.ray
    if concurrency > 1 and not is_here:
        raise ValueError("concurrency is for one process: it goes without workers and ray")
    replies = Replies(None if how.ray else how.out)  # a cluster's nodes cannot reach the folder
    if on_reply is None or not is_here:
        return Talk(replies, concurrency)
    counter = itertools.count(1)
    return Talk(replies, concurrency, lambda: on_reply(next(counter)))


def _about(agent: AnyAgent) -> dict[str, Any]:
    try:
        own = json.loads(json.dumps(getattr(agent, "about", None)))
    except (TypeError, ValueError):
        own = None  # an agent of earlier times may have its own use for the name
    return (own if isinstance(own, dict) else {}) | {"fcgym": __version__}


class EvaluationJob(Job):
    kind = "evaluation"
    lines_file = GAMES
    runs_in_kernels = False

    def __init__(
        self,
        work: Work[ShardResult],
        shard_size: int,
        settings: dict[str, Any],
        about: Mapping[str, Any],
        seeds: Seeds,
        notes: Sequence[str] = (),
        replies: Replies | None = None,
    ) -> None:
        self.work = work
        self.shard_size = shard_size
        self.settings = settings
        self._about = about
        self._seeds = seeds
        self._notes = list(notes)
        self._replies = replies or Replies()
        self._metrics = Metrics(settings["order"], Terms.stored_in(settings))

    def recall(self, journal: Journal) -> None:
        self._metrics.add(journal.records())

    def add(self, result: ShardResult) -> None:
        self._metrics.add(result.content)

    def release(self, result: ShardResult) -> None:
        for deal in {game["deal"] for game in result.content}:
            self._replies.remove(deal)

    def summary(self, journal: Journal) -> dict[str, Any]:
        self._replies.remove()
        summary = self._metrics.summary(self.settings, journal.totals, self._seeds)
        for name, agent in summary["agents"].items():
            agent["about"] = self._about[name]
        return summary | {"notes": self._notes}


def _check_names(agents: Mapping[str, AnyAgent], seeds: Mapping[str, Sequence[str]]) -> None:
    if not isinstance(agents, Mapping) or not agents or not all(isinstance(n, str) for n in agents):
        raise ValueError('agents must map names to agents, as in {"mine": agent}')
    for method, names in seeds.items():
        if len(set(names)) < 2 or not set(names) <= set(agents):
            raise ValueError(f"the seeds of {method!r} must be two or more of the agents' names")
