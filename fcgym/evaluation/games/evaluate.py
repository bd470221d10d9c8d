"""Agents against the solver, in one call."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from fcgym.env.tasks import ENV_ID
from fcgym.env.text.prompts import DEFAULT_RETRIES
from fcgym.evaluation.agent import AnyAgent
from fcgym.evaluation.asking.job import asking_options, check_names
from fcgym.evaluation.games.job import run_evaluation
from fcgym.evaluation.games.results import Evaluation
from fcgym.evaluation.games.settings import DEFAULT_AGENT_NODES, DEFAULT_EXPLAIN_NODES, Settings
from fcgym.game.deals import Deals, DealSpec
from fcgym.jobs.journal import stored_setting
from fcgym.jobs.loop import JobOptions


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
    critical: bool = False,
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
        critical: also ask each agent once about each of the task's `critical_positions`.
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
    settings = Settings.of(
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
        critical=bool(critical),
        explain_nodes=explain_nodes,
    )
    options = JobOptions(folder, resume, workers, ray, progress)
    asking = asking_options(options, concurrency, on_reply)
    players = [settings.player(name, agent) for name, agent in agents.items()]
    return run_evaluation(players, settings, options, asking, seeds or {})
