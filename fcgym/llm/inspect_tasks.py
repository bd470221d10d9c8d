"""Tasks for Inspect, which finds them by an entry point: `inspect eval fcgym/puzzles`."""

import itertools
from typing import Any

import numpy as np
from inspect_ai import Task, task
from inspect_ai.dataset import Sample
from inspect_ai.model import ChatMessageUser, ContentText, ModelOutput, get_model
from inspect_ai.scorer import Score, Scorer, Target, mean, scorer, stderr
from inspect_ai.solver import Generate, Solver, TaskState, generate, solver

from fcgym.env.batch import GameBatch
from fcgym.env.options import MAX_STEPS
from fcgym.env.tasks import is_scored, task_named
from fcgym.env.text.game import NO_TEXT, Reply, TextGame
from fcgym.env.text.prompts import DEFAULT_RETRIES, Prompting
from fcgym.errors import whole_number
from fcgym.game.deals import Deals
from fcgym.game.move import format_moves
from fcgym.llm import generate as generating
from fcgym.llm import scoring

_MOST_GAMES = 100_000
_GAME_SCORES = ("won", "cards_home", "legal_replies")


@task
def puzzles(
    kind: Any = "move", level: Any = None, count: int = 100, seed: int = 0, split: str = "test"
) -> Task:
    """The puzzles of `fcgym.llm.puzzles`: `count` of each kind and level, which may be lists."""
    levels = [None] if level is None else Deals.parse(_as_text(level))
    series = itertools.product(_as_text(kind).split(","), levels)
    samples = [
        Sample(
            puzzle["prompt"][0]["content"],
            id=puzzle["id"],
            target=puzzle["answer"],
            metadata=puzzle,
        )
        for one_kind, one_level in series
        for puzzle in generating.puzzles(one_kind, one_level, count, seed, split)
    ]
    return Task(samples, solver=generate(), scorer=puzzle_score())


@scorer(metrics=[mean(), stderr()])
def puzzle_score() -> Scorer:
    async def score(state: TaskState, target: Target) -> Score:
        grade = scoring.grade_reply(state.metadata, _reply_in(state.output))
        return Score(value=grade.score, metadata={"outcome": grade.outcome})

    return score


@task
def games(
    env: str = "FreeCell-Mini-v0",
    deals: Any = "32001-32100",
    retries: int = DEFAULT_RETRIES,
    legal_moves: bool = True,
    history: bool = False,
) -> Task:
    """Whole games of a task, a move a turn, as `fcgym evaluate` plays them."""
    listed = Deals.parse(_as_text(deals))
    whole_number("the number of deals", len(listed), 1, _MOST_GAMES)
    numbers = np.fromiter(listed, np.int64)
    scored = numbers[is_scored(task_named(env), numbers)].tolist()
    samples = [Sample(f"Deal {deal} of {env}", id=deal) for deal in scored]
    return Task(samples, solver=play(env, retries, legal_moves, history), scorer=game_score())


@solver
def play(env: str, retries: int, legal_moves: bool, history: bool) -> Solver:
    rules = task_named(env).rules.as_options()
    prompting = Prompting(None, legal_moves, history, retries)

    async def solve(state: TaskState, generate: Generate) -> TaskState:
        batch = GameBatch.from_deals([int(state.sample_id)], max_episode_steps=MAX_STEPS, **rules)
        game = TextGame(batch, prompting)
        state.messages = []
        try:
            while not game.has_ended:
                state.messages.append(ChatMessageUser(content=game.prompt()))
                asked = state.messages if history else state.messages[-1:]
                state.output = await get_model().generate(asked)
                reply = _reply_in(state.output)
                game.take_turn(reply)
                if not reply.context_full:
                    state.messages.append(_never_empty(state.output))
        finally:  # one of Inspect's own limits leaves the loop by an exception
            state.metadata["moves"] = format_moves(game.moves)
            state.metadata["won"] = float(batch.won[0])
            state.metadata["cards_home"] = int(batch.cards_home[0])
            state.metadata["context_full"] = game.is_context_full
            n_replies = len(game.turns) - game.is_context_full
            state.metadata["legal_replies"] = len(game.moves) / n_replies if n_replies else 1.0
        return state

    return solve


@scorer(metrics={name: [mean(), stderr()] for name in _GAME_SCORES})
def game_score() -> Scorer:
    async def score(state: TaskState, target: Target) -> Score:
        values = {name: state.metadata[name] for name in _GAME_SCORES}
        return Score(value=values, answer=state.metadata["moves"])

    return score


def _as_text(value: Any) -> str:
    """`-T a=1,2` arrives as a list of strings."""
    return ",".join(map(str, value)) if isinstance(value, list | tuple | range) else str(value)


def _reply_in(output: ModelOutput) -> Reply:
    """When the context is full, the output's text is the server's error, and is dropped."""
    if not output.choices:
        return Reply(None)
    if output.stop_reason == "model_length":
        return Reply(None, context_full=True)
    return Reply(output.completion, cut_off=output.stop_reason in ("max_tokens", "content_filter"))


def _never_empty(output: ModelOutput) -> Any:
    """The model's message with its reasoning, and with a placeholder if its text is empty."""
    if output.completion.strip():
        return output.message
    parts = output.message.content if isinstance(output.message.content, list) else []
    reasoning = [part for part in parts if part.type != "text"]
    return output.message.model_copy(update={"content": [*reasoning, ContentText(text=NO_TEXT)]})
