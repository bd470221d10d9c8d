"""fcgym evaluate"""

import dataclasses
import json
from typing import Annotated, Any

import typer

from fcgym import evaluation
from fcgym.cli import options, reporting
from fcgym.cli.progress import Reporter, showing_progress
from fcgym.env.tasks import ENV_ID
from fcgym.env.text.prompts import DEFAULT_RETRIES, LONGEST_TEMPLATE
from fcgym.errors import naming_place
from fcgym.evaluation.asking.job import asking_options
from fcgym.evaluation.games.settings import DEFAULT_AGENT_NODES, DEFAULT_EXPLAIN_NODES
from fcgym.evaluation.puzzles.job import MAX_PUZZLES_KIB, evaluate_puzzles, parse_puzzles
from fcgym.evaluation.results.base import Results
from fcgym.evaluation.results.seeds import Seeds, name_agents
from fcgym.game.formats.text import text_of
from fcgym.jobs.loop import JobOptions

_NAMING = (
    "Repeat it for several agents. NAME=AGENT names an agent, "
    "and agents that share a name are seeds of one method."
)
_ONLY_FOR_GAMES = (
    "deals", "env", "free_cells", "take_back", "ranks", "supermoves", "max_nodes", "retries",
    "prompt", "legal_moves", "history", "tools", "short", "optimal", "explain_nodes", "difficulty",
    "critical",
)  # fmt: skip


def evaluate(
    context: typer.Context,
    agent: Annotated[
        list[str], typer.Option(help=f"The agent to evaluate: {options.AGENT_HELP} {_NAMING}")
    ],
    deals: Annotated[str, typer.Option(help=options.DEALS_HELP)] = "62001-64000",
    env: options.Env = ENV_ID,
    puzzles: Annotated[
        str | None,
        typer.Option(
            metavar="FILE",
            help="Evaluate text agents on this file from fcgym puzzles, not on games.",
        ),
    ] = None,
    samples: Annotated[
        int, typer.Option(help="The number of replies to ask for on each puzzle.")
    ] = 1,
    out: reporting.Out = None,
    free_cells: options.TaskCells = None,
    take_back: options.TaskTakeBack = None,
    ranks: options.Ranks = None,
    supermoves: Annotated[
        bool, typer.Option(help="Whether a run of several cards may move in one action.")
    ] = True,
    max_nodes: options.AgentNodes = DEFAULT_AGENT_NODES,
    device: Annotated[
        str, typer.Option(help="The device that stored networks run on, such as cuda.")
    ] = "cpu",
    retries: Annotated[
        int, typer.Option(help="How many times a text agent is asked again for a legal move.")
    ] = DEFAULT_RETRIES,
    prompt: Annotated[
        str | None,
        typer.Option(
            metavar="FILE",
            help="A prompt template, in which {rules}, {board} and {moves} are filled in.",
        ),
    ] = None,
    legal_moves: Annotated[
        bool, typer.Option(help="Whether a text agent's prompt lists the legal moves.")
    ] = True,
    history: Annotated[
        bool,
        typer.Option(
            "--history", help="Keep a game's earlier turns in a text agent's conversation."
        ),
    ] = False,
    concurrency: Annotated[
        int, typer.Option(help="The number of requests to a text agent that run at once.")
    ] = 1,
    temperature: Annotated[
        float | None, typer.Option(help="The sampling temperature of openai: agents.")
    ] = None,
    max_tokens: Annotated[
        int | None, options.counted("The most tokens in a reply of an openai: agent.")
    ] = None,
    timeout: Annotated[
        float | None,
        typer.Option(help="The seconds that an openai: agent's reply may take.  [default: 600]"),
    ] = None,
    tools: Annotated[
        bool, typer.Option("--tools", help="Let openai: agents make their moves by a tool call.")
    ] = False,
    request: Annotated[
        list[str] | None,
        typer.Option(
            metavar="KEY=JSON",
            help="An extra field in the requests of openai: agents, as in top_p=0.9.",
        ),
    ] = None,
    short: Annotated[
        bool,
        typer.Option(
            "--short", help="Compare game lengths with the solver's best found wins, not its first."
        ),
    ] = False,
    optimal: Annotated[
        bool,
        typer.Option(
            "--optimal", help="Also compare each win's single-card moves with the fewest possible."
        ),
    ] = False,
    explain: Annotated[
        bool,
        typer.Option(help="Find each lost game's fatal move: the one that made it unwinnable."),
    ] = True,
    explain_nodes: Annotated[
        int | None,
        options.counted(
            "The most positions in each search for a fatal move.  "
            f"[default: {DEFAULT_EXPLAIN_NODES}]"
        ),
    ] = None,
    difficulty: Annotated[
        bool,
        typer.Option(
            "--difficulty",
            help="Also report win rates by the fewest cells that a deal needs, "
            "and in play with 3 and 2 cells.",
        ),
    ] = False,
    critical: Annotated[
        bool,
        typer.Option(
            "--critical",
            help="Also report how often each agent picks a losing move "
            "in the task's fixed set of critical positions.",
        ),
    ] = False,
    details: reporting.Details = False,
    report: reporting.Report = False,
    export: reporting.Export = None,
    resume: options.Resume = False,
    workers: options.Workers = 1,
    ray: options.Ray = None,
    traceback: options.Traceback = False,
) -> None:
    """Evaluate agents on deals, or language models on puzzles.

    Each agent plays each deal once, and is compared with the exact solver on the same deals.
    """
    from fcgym_agents.loading import is_path

    options.check_resumable(out, resume)
    output = reporting.Reporting(out, report, export, details)
    sources, seeds = name_agents(agent, is_path)
    given = {"temperature": temperature, "max_tokens": max_tokens, "timeout": timeout}
    fields = _request_fields(given | {"tools": tools or None}, request or [])
    if puzzles is not None:
        _refuse_flags_for_games(context)
        job = JobOptions(out, resume, workers, ray)
        output.show(
            _on_puzzles(_loaded(sources, fields, device), seeds, puzzles, samples, job, concurrency)
        )
        return
    if samples != 1:
        raise ValueError("--samples goes with --puzzles")
    listed = options.read_deals(deals)
    agents = _loaded(sources, fields, device)
    with showing_progress("deals", len(listed)) as reporter:
        progress = _Progress(reporter)
        result = evaluation.evaluate(
            agents,
            listed,
            env=env,
            out=out,
            resume=resume,
            free_cells=free_cells,
            take_back=take_back,
            ranks=ranks,
            supermoves=supermoves,
            max_nodes=max_nodes,
            retries=retries,
            prompt=prompt and _read_prompt(prompt),
            legal_moves=legal_moves,
            history=history,
            concurrency=concurrency,
            short=short,
            optimal=optimal,
            explain=explain,
            explain_nodes=explain_nodes,
            difficulty=difficulty,
            critical=critical,
            seeds=seeds,
            workers=workers,
            ray=ray,
            progress=progress.on_deals,
            on_reply=progress.on_reply,
        )
    output.show(result)


def _loaded(sources: dict[str, str], fields: dict[str, Any], device: str) -> dict[str, Any]:
    from fcgym_agents import load_agent
    from fcgym_agents.agents.chat import PREFIX

    if fields and not any(source.startswith(PREFIX) for source in sources.values()):
        flags = "--temperature, --max-tokens, --timeout, --tools and --request"
        raise ValueError(f"{flags} are for an {PREFIX} agent")
    return {
        name: load_agent(source, **fields if source.startswith(PREFIX) else {"device": device})
        for name, source in sources.items()
    }


def _refuse_flags_for_games(context: typer.Context) -> None:
    for flag in context.command.params:
        if flag.name in _ONLY_FOR_GAMES and context.params[flag.name] != flag.default:
            raise ValueError(f"{flag.opts[0]} is for games, and goes without --puzzles")


def _on_puzzles(
    agents: dict[str, Any], seeds: Seeds, name: str, samples: int, job: JobOptions, concurrency: int
) -> Results[Any]:
    with naming_place(options.input_name(name), ValueError):
        puzzles = parse_puzzles(options.read_input(name, MAX_PUZZLES_KIB))
    with showing_progress("puzzles", len(puzzles)) as reporter:
        progress = _Progress(reporter)
        job = dataclasses.replace(job, progress=progress.on_deals)
        asking = asking_options(job, concurrency, progress.on_reply)
        return evaluate_puzzles(agents, puzzles, samples, job, asking, seeds)


class _Progress:
    def __init__(self, reporter: Reporter) -> None:
        self._reporter = reporter
        self._deals = 0
        self._remark = ""

    def on_deals(self, done: int) -> None:
        self._deals = done
        self._reporter(done, self._remark)

    def on_reply(self, count: int) -> None:
        self._remark = f"replies: {count:,}"
        self._reporter(self._deals, self._remark)


def _read_prompt(name: str) -> str:
    max_kib = LONGEST_TEMPLATE // 1024
    text = text_of(options.read_input(name, max_kib), "prompt", max_kib, ValueError)
    return "\n".join(text.splitlines())


def _request_fields(given: dict[str, Any], others: list[str]) -> dict[str, Any]:
    fields: dict[str, Any] = {key: value for key, value in given.items() if value is not None}
    for flag in others:
        key, equals, value = flag.partition("=")
        if not key or not equals:
            raise ValueError("--request takes KEY=JSON, as in top_p=0.9")
        try:
            fields[key] = json.loads(value)
        except ValueError:
            if value.startswith(("{", "[")):
                raise ValueError(f"--request {key}: its value is not valid JSON") from None
            fields[key] = value  # a word needs no quotes
    return fields
