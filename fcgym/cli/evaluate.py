"""fcgym evaluate"""

import json
from collections import defaultdict
from pathlib import Path
from typing import Annotated, Any

import typer

from fcgym import evaluation
from fcgym.cli import options, reporting
from fcgym.cli.progress import Reporter, showing_progress
from fcgym.env.tasks import ENV_ID
from fcgym.evaluation.mistakes import DEFAULT_EXPLAIN_NODES
from fcgym.evaluation.pairs import seeds_of_one_method
from fcgym.evaluation.terms import DEFAULT_AGENT_NODES
from fcgym.game.formats.text import text_of
from fcgym.llm.game import DEFAULT_RETRIES
from fcgym.llm.prompts import LONGEST_TEMPLATE

_NAMING = "Repeat it for several. NAME=AGENT names one, and those with one name are seeds."


def evaluate(
    agent: Annotated[list[str], typer.Option(help=f"{options.AGENT_HELP} {_NAMING}")],
    deals: Annotated[str, typer.Option(help=options.DEALS_HELP)] = "32001-34000",
    env: options.Env = ENV_ID,
    out: reporting.Out = None,
    free_cells: options.TaskCells = None,
    take_back: options.TaskTakeBack = None,
    ranks: options.Ranks = None,
    supermoves: Annotated[bool, typer.Option(help="Whether a run may move at once.")] = True,
    max_nodes: options.AgentNodes = DEFAULT_AGENT_NODES,
    retries: Annotated[
        int, typer.Option(help="How often a text agent is asked again for a legal move.")
    ] = DEFAULT_RETRIES,
    prompt: Annotated[
        str | None,
        typer.Option(metavar="FILE", help="Your own prompt, with {rules}, {board} and {moves}."),
    ] = None,
    legal_moves: Annotated[bool, typer.Option(help="Whether a prompt lists them.")] = True,
    history: Annotated[
        bool, typer.Option("--history", help="Keep a game's earlier turns in the conversation.")
    ] = False,
    concurrency: Annotated[int, typer.Option(help="How many games ask a text agent at once.")] = 1,
    temperature: Annotated[float | None, typer.Option(help="For openai: agents.")] = None,
    max_tokens: Annotated[int | None, options.counted("In a reply of an openai: agent.")] = None,
    request: Annotated[
        list[str] | None,
        typer.Option(metavar="KEY=JSON", help="Another field of their requests, as in top_p=0.9."),
    ] = None,
    short: Annotated[
        bool, typer.Option("--short", help="Compare with the solver's best found lengths.")
    ] = False,
    optimal: Annotated[
        bool, typer.Option("--optimal", help="Compare single-card moves with the fewest possible.")
    ] = False,
    explain: Annotated[bool, typer.Option(help="Find each lost game's fatal move.")] = True,
    explain_nodes: Annotated[
        int | None,
        options.counted(f"Positions in each search for it.  [default: {DEFAULT_EXPLAIN_NODES}]"),
    ] = None,
    difficulty: Annotated[
        bool, typer.Option("--difficulty", help="Add win rates by cells needed and cells given.")
    ] = False,
    report: reporting.Report = False,
    export: reporting.Export = None,
    resume: options.Resume = False,
    workers: options.Workers = 1,
    ray: options.Ray = None,
    traceback: options.Traceback = False,
) -> None:
    """Compare agents with the exact solver, on the same deals."""
    from fcgym_agents import load_agent
    from fcgym_agents.agents.chat import PREFIX

    listed = options.read_deals(deals)
    output = reporting.Reporting(out, report, export)
    sources, seeds = _named(agent)
    fields = _request_fields(temperature, max_tokens, request or [])
    if fields and not any(source.startswith(PREFIX) for source in sources.values()):
        raise ValueError(f"--temperature, --max-tokens and --request are for an {PREFIX} agent")
    agents = {
        name: load_agent(source, **fields if source.startswith(PREFIX) else {})
        for name, source in sources.items()
    }
    unnamed = {
        name: getattr(agents[name], "about", None) for name in agents if name == sources[name]
    }
    seeds |= seeds_of_one_method(
        {n: about for n, about in unnamed.items() if isinstance(about, dict)}
    )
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
            seeds=seeds,
            workers=workers,
            ray=ray,
            progress=progress.on_deals,
            on_reply=progress.on_reply,
        )
    output.show(result)


class _Progress:
    def __init__(self, reporter: Reporter) -> None:
        self._reporter = reporter
        self._deals = 0
        self._remark = ""

    def on_deals(self, done: int) -> None:
        self._deals = done
        self._reporter(done, self._remark)

    def on_reply(self, count: int) -> None:
        self._remark = f"{count:,} replies"
        self._reporter(self._deals, self._remark)


def _read_prompt(name: str) -> str:
    max_kib = LONGEST_TEMPLATE // 1024
    text = text_of(options.read_input(name, max_kib), "prompt", max_kib, ValueError)
    return "\n".join(text.splitlines())


def _request_fields(
    temperature: float | None, max_tokens: int | None, others: list[str]
) -> dict[str, Any]:
    given = {"temperature": temperature, "max_tokens": max_tokens}
    fields: dict[str, Any] = {key: value for key, value in given.items() if value is not None}
    for flag in others:
        key, equals, value = flag.partition("=")
        if not key or not equals:
            raise ValueError(f"--request takes KEY=JSON, as in top_p=0.9, not {flag!r}")
        try:
            fields[key] = json.loads(value)
        except ValueError:
            if value.startswith(("{", "[")):
                raise ValueError(f"--request {key}: {value!r} is not valid JSON") from None
            fields[key] = value  # a word needs no quotes
    return fields


def _named(flags: list[str]) -> tuple[dict[str, str], dict[str, list[str]]]:
    """What to load for each name, and the names that are seeds of one method."""
    groups: defaultdict[str, list[str]] = defaultdict(list)
    for flag in flags:
        if flags.count(flag) > 1:
            raise ValueError(f"the agent {flag!r} is given twice")
        name, source = _split(flag)
        groups[name].append(source)
    sources: dict[str, str] = {}
    seeds = {}
    for name, members in groups.items():
        if len(members) > 1:
            seeds[name] = [f"{name}/{number}" for number in range(1, len(members) + 1)]
        sources.update(zip(seeds.get(name, [name]), members, strict=True))
    if len(sources) < len(flags):
        raise ValueError("two agents have the same name: seeds are called NAME/1, NAME/2 and so on")
    return sources, seeds


def _split(flag: str) -> tuple[str, str]:
    """A name and a path may both hold an =, as in λ=0.6=runs/lambda=0.6."""
    cuts = [(flag[:i], flag[i + 1 :]) for i in range(1, len(flag) - 1) if flag[i] == "="]
    if _is_path(flag) or not cuts:
        return flag, flag
    return next((cut for cut in cuts if _is_path(cut[1])), cuts[-1])


def _is_path(source: str) -> bool:
    return Path(source.removeprefix("search:").removeprefix("sample:")).exists()
