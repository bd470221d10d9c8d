"""Agents that were trained elsewhere, as an entry. Each is one seed."""

import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from fcgym.evaluation import AgentRecord, Run
from fcgym.evaluation.results.seeds import Candidate, are_one_method, why_no_seed
from fcgym.game.deals import Deals
from fcgym.jobs import StorageError
from fcgym_agents.loading import load_agent

_TRIAL_DEALS = 16


def agent_for(agents: Sequence[Any], run: Run) -> Any:
    """Return the agent of a run's seed. A name is loaded just as `fcgym evaluate` loads it."""
    given = agents[run.seed]
    given = given.replace("{task}", run.task) if isinstance(given, str) else given
    return load_agent(given) if isinstance(given, str | Path) else given


def try_agents(
    agents: Sequence[Any], runs: Sequence[Run], finished: dict[Run, AgentRecord]
) -> float:
    """Check each agent on a few validation deals. Return the estimated seconds of the runs left."""
    seconds = 0.0
    seeds: dict[str, dict[str, Candidate]] = {run.task: {} for run in runs}
    for run in runs:
        given = agents[run.seed]
        run._name = f"agent {run.seed + 1}" + (
            f" ({given})" if isinstance(given, str | Path) else ""
        )
        player = run._player(agent_for(agents, run))
        if run in finished and _identity(finished[run]) != _identity(player.record):
            raise StorageError(f"{run.folder.parent} is of another agent than {run._name}")
        run._try_out(player, 1)  # which loads the kernels
        started = time.perf_counter()
        games = run._try_out(player, _TRIAL_DEALS)
        n_deals = sum(len(Deals.parse(settings.deals)) for settings in run._scoring.values())
        if run not in finished:
            seconds += (time.perf_counter() - started) * n_deals / len(games)

        others = seeds[run.task]
        candidate = Candidate(player.record, play=run.seed)  # identical play is only noted
        reason = why_no_seed(candidate, others)
        if not are_one_method([player.record, *(other.record for other in others.values())]):
            reason = reason or f"it has another recipe than {min(others)}"
        if reason:
            raise ValueError(f"{run._name} does not count as a seed: {reason}")
        others[run._name] = candidate
    return seconds


def _identity(record: AgentRecord) -> tuple[object, ...]:
    return record.version, record.observation, record.sees_the_board, record.searches
