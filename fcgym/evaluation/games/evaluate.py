"""The public function `evaluate`."""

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
    """Have each agent play each deal once, and return their results beside the exact solver's.

    Every game is verified by replaying its moves under the rules.

    Args:
        agents: the agents, each under the name that the results will give it.
        deals: a split's name such as "test", text such as "32001-32100", or deal numbers.
        env: the task's id. The task sets the rules, and which of the deals are scored.
        out: a folder in which to store summary.json and games.jsonl.
        resume: whether to finish an interrupted evaluation in `out`.
        free_cells: the number of free cells. The default is the task's, and only "FreeCell-v0"
            allows another. The same holds for `take_back` and `ranks`.
        take_back: whether a card may move from a foundation back to a column.
        ranks: the number of ranks in the deck.
        supermoves: whether a run of several cards may move at once.
        retries: how many times a text agent is asked again after a reply with no legal move.
        prompt: a template for text agents' prompts, in which `{rules}`, `{board}` and `{moves}`
            are filled in.
        legal_moves: whether a text agent's prompt lists the legal moves.
        history: whether a text agent gets the game's whole chat, and not only the latest prompt.
        concurrency: how many games query a text agent at once, each on its own thread. More than
            1 cannot be combined with `workers` or `ray`.
        max_nodes: the most positions that a `Planner` may expand on each deal.
        short: whether to compare game lengths with the shortest win that the solver finds, and
            not with its first.
        optimal: whether to compare each win's single-card moves with the fewest possible.
        explain: whether to find each lost game's fatal move, which turned a winnable position
            into a lost one.
        explain_nodes: the most positions that each search for a fatal move may expand. The
            default is 300,000, or the stored value when resuming.
        difficulty: whether to add win rates by the fewest cells that a deal needs, and in further
            games with 3 and 2 cells.
        critical: whether to also test each agent once on each of the task's `critical_positions`.
        seeds: for each method's name, the names of two or more agents that are its seeds. Agents
            with the same weights, or that play every deal alike, count as one seed. An agent from
            an unfinished run does not count as a seed.
        workers: the number of processes to play in, on this machine.
        ray: the address of a Ray cluster to play on, in place of `workers`.
        progress: a function that is called with the number of deals done so far.
        on_reply: a function that is called after each new reply of a text agent, with the number
            of new replies so far. It is not called with `ray` or several `workers`.

    Raises:
        ValueError: if an argument is invalid. This is raised before any game.
        AgentError: if an agent raises an exception or returns an invalid answer. The results so
            far stay in `out`.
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
