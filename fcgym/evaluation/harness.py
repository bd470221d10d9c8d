"""Agents against the solver, as a job that streams its games and can be resumed."""

import dataclasses
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from fcgym.env.tasks import ENV_ID
from fcgym.evaluation.agent import TEXT, AnyAgent
from fcgym.evaluation.metrics import Metrics
from fcgym.evaluation.results import GAMES, Evaluation
from fcgym.evaluation.rules import DEFAULT_AGENT_NODES, DEFAULT_RETRIES, Rules
from fcgym.evaluation.runner import SHARD
from fcgym.evaluation.shard import Analyses, EvaluateShard
from fcgym.game.deals import Deals, DealSpec
from fcgym.jobs.journal import Journal
from fcgym.jobs.loop import Job, Running, ShardResult, run_job
from fcgym.solver.weights import SOLVER_VERSION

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
    max_nodes: int = DEFAULT_AGENT_NODES,
    short: bool = False,
    optimal: bool = False,
    explain: bool = True,
    difficulty: bool = False,
    seeds: Mapping[str, Sequence[str]] | None = None,
    workers: int = 1,
    ray: str | None = None,
    progress: Callable[[int], None] | None = None,
) -> Evaluation:
    """Have each agent play each deal once, and compare them with the exact solver.

    Args:
        agents: each under the name that the results will give it.
        env: a task's id. It sets `free_cells`, `take_back` and `ranks`, and which deals count.
        retries: how often a text agent is asked again after a reply that is no legal move.
        out: a folder for summary.json and games.jsonl. `resume` finishes the job in it.
        max_nodes: the expansions that a searching agent may use on a deal.
        short: compare lengths with the solver's best found ones, not its first.
        optimal: also compare the single-card moves of wins with the fewest possible.
        explain: find the fatal move of each lost game.
        difficulty: also give win rates by the cells that a deal needs, and with 3 and 2 cells.
        seeds: for each method, the names of the agents that are its seeds.
        workers: processes on this machine; or `ray`, the address of a cluster.
        progress: called with the number of deals done.
    """
    _check_names(agents, seeds or {})
    listed, folder = Deals.parse(deals), None if out is None else Path(out)
    rules = Rules.of(
        env,
        free_cells=free_cells,
        take_back=take_back,
        ranks=ranks,
        supermoves=supermoves,
        retries=retries,
        max_nodes=max_nodes,
    )
    analyses = Analyses(*map(bool, (short, explain, difficulty, optimal)))
    job = _Evaluate(EvaluateShard(dict(agents), rules, analyses), listed, seeds or {})
    return Evaluation(run_job(job, listed, Running(folder, resume, workers, ray, progress)), folder)


class _Evaluate(Job):
    kind, lines_file, runs_in_kernels = "evaluation", GAMES, False
    defaults = dataclasses.asdict(Rules()) | dataclasses.asdict(Analyses())

    def __init__(
        self, work: EvaluateShard, deals: Deals, seeds: Mapping[str, Sequence[str]]
    ) -> None:
        traits = {
            name: work.rules.traits(agent, name).stored() for name, agent in work.agents.items()
        }
        self.settings = {
            "command": "evaluate",
            "solver_version": SOLVER_VERSION,
            "deals": str(deals),
            **dataclasses.asdict(work.rules),
            **dataclasses.asdict(work.analyses),
            "order": list(traits),
            "agents": traits,
        }
        is_slow = work.analyses.optimal or any(
            each["observation"] == TEXT for each in traits.values()
        )
        self.work, self.shard_size = work, _SLOW_SHARD if is_slow else SHARD
        self._metrics, self._seeds = Metrics(list(traits)), seeds

    def recall(self, journal: Journal) -> None:
        self._metrics.add(journal.records())

    def add(self, result: ShardResult) -> None:
        self._metrics.add(result.content)

    def summary(self, journal: Journal) -> dict[str, Any]:
        return self._metrics.summary(self.settings, journal.totals, self._seeds)


def _check_names(agents: Mapping[str, AnyAgent], seeds: Mapping[str, Sequence[str]]) -> None:
    if not isinstance(agents, Mapping) or not agents or not all(isinstance(n, str) for n in agents):
        raise ValueError('agents must map names to agents, as in {"mine": agent}')
    for method, names in seeds.items():
        if len(set(names)) < 2 or not set(names) <= set(agents):
            raise ValueError(f"the seeds of {method!r} must be two or more of the agents' names")
