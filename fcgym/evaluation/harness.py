"""Agents against the solver, as a job that streams its games and can be resumed."""

import dataclasses
import json
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from fcgym.env.options import ENV_ID
from fcgym.evaluation.agent import AnyAgent, traits_of
from fcgym.evaluation.cluster import on_ray
from fcgym.evaluation.contest import Contest
from fcgym.evaluation.journal import SUMMARY, open_journal, read_records
from fcgym.evaluation.runner import DEFAULT_AGENT_NODES, Rules
from fcgym.evaluation.tables import as_text
from fcgym.evaluation.tally import Tally
from fcgym.evaluation.workers import checked_workers, on_processes
from fcgym.extras import require
from fcgym.game.deals import Deals, DealSpec
from fcgym.game.piles import checked_cells
from fcgym.solver.batch import checked_max_nodes
from fcgym.solver.weights import SOLVER_VERSION
from fcgym.storage import read_stamped, write_atomically, write_stamped

GAMES = "games.jsonl"
_SHARD = 500


@dataclasses.dataclass(frozen=True)
class Evaluation:
    """The outcome of `evaluate`. It prints as tables."""

    summary: dict[str, Any]
    """The content of summary.json; docs/evaluation.md explains it."""
    folder: Path | None = None

    @classmethod
    def load(cls, folder: Path | str) -> "Evaluation":
        keys = ("settings", "solver", "agents", "pairs", "methods")
        stored = read_stamped(Path(folder) / SUMMARY, "evaluation", *keys)
        return cls({key: stored[key] for key in keys}, Path(folder))

    def games(self) -> Iterator[dict[str, Any]]:
        """The lines of games.jsonl."""
        if self.folder is None:
            raise ValueError("the games were not kept: pass `out` to evaluate")
        return read_records(self.folder / GAMES)

    def write_report(
        self, path: Path | str, curves: Mapping[str, Sequence[Mapping[str, Any]]] | None = None
    ) -> None:
        """Write one self-contained HTML page. `curves` are those that training returns, by name."""
        require("viz", "a report")
        from fcgym.evaluation.report import report_page

        write_atomically(
            Path(path), report_page(self.summary, curves or {}).encode(errors="replace")
        )

    def __str__(self) -> str:
        return as_text(self.summary)


def evaluate(
    agents: Mapping[str, AnyAgent],
    deals: DealSpec,
    *,
    out: Path | str | None = None,
    resume: bool = False,
    free_cells: int = 4,
    take_back: bool = True,
    max_nodes: int = DEFAULT_AGENT_NODES,
    short: bool = False,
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
        out: a folder for summary.json and games.jsonl. `resume` finishes the job in it.
        max_nodes: the expansions that a searching agent may use on a deal.
        short: compare lengths with the solver's best found ones, not its first.
        explain: find the fatal move of each lost game.
        difficulty: also give win rates by the cells that a deal needs, and with 3 and 2 cells.
        seeds: for each method, the names of the agents that are its seeds.
        workers: processes on this machine; or `ray`, the address of a cluster.
        progress: called with the number of deals done.
    """
    _check_names(agents, seeds or {})
    listed, workers = Deals.parse(deals), checked_workers(workers)
    folder = None if out is None else Path(out)
    rules = Rules(checked_cells(free_cells), bool(take_back), checked_max_nodes(max_nodes))
    analyses = {"short": bool(short), "explain": bool(explain), "difficulty": bool(difficulty)}
    settings = {"command": "evaluate", "env_id": ENV_ID, "solver_version": SOLVER_VERSION}
    settings |= {"deals": str(listed), **dataclasses.asdict(rules), **analyses}
    traits = {name: dataclasses.asdict(traits_of(agent, name)) for name, agent in agents.items()}
    settings |= {"order": list(agents), "agents": traits}

    contest, tally = Contest(dict(agents), rules, **analyses), Tally(list(agents))
    with open_journal(folder, GAMES, settings, resume) as journal:
        tally.add(journal.records())
        shards = listed.shards(_SHARD, journal.deals_done)
        with (
            on_ray(contest, shards, ray)
            if ray
            else on_processes(contest, shards, workers) as rounds
        ):
            for n_deals, games, totals, failure in rounds:
                lines = "".join(json.dumps(game) + "\n" for game in games) if folder else ""
                journal.add(n_deals, lines.encode(), totals)
                if failure:
                    raise failure
                tally.add(games)
                if progress:
                    progress(journal.deals_done)
        summary = tally.summary(settings, journal.totals, seeds or {})
        if folder:
            write_stamped(folder / SUMMARY, "evaluation", summary)
    return Evaluation(summary, folder)


def _check_names(agents: Mapping[str, AnyAgent], seeds: Mapping[str, Sequence[str]]) -> None:
    if not isinstance(agents, Mapping) or not agents or not all(isinstance(n, str) for n in agents):
        raise ValueError('agents must map names to agents, as in {"mine": agent}')
    for method, names in seeds.items():
        if len(set(names)) < 2 or not set(names) <= set(agents):
            raise ValueError(f"the seeds of {method!r} must be two or more of the agents' names")
