"""Tasks for Inspect, which finds them by an entry point: `inspect eval fcgym/puzzles`."""

from typing import Any

import numpy as np
from inspect_ai import Task, task
from inspect_ai.dataset import Sample
from inspect_ai.model import ChatMessageAssistant, ChatMessageUser, get_model
from inspect_ai.scorer import Score, Scorer, Target, mean, scorer, stderr
from inspect_ai.solver import Generate, Solver, TaskState, generate, solver

from fcgym.env.batch import GameBatch
from fcgym.env.options import MAX_STEPS
from fcgym.env.tasks import is_scored, task_named
from fcgym.errors import whole_number
from fcgym.game.deals import Deals
from fcgym.game.move import format_moves
from fcgym.llm import making, scoring
from fcgym.llm.game import DEFAULT_RETRIES, Reply, TextGame
from fcgym.llm.prompts import Prompting

_MOST_GAMES = 100_000
_GAME_SCORES = ("won", "cards_home", "legal_replies")


@task
def puzzles(
    kind: str = "move", level: int = 1, count: int = 100, seed: int = 0, split: str = "test"
) -> Task:
    """The puzzles of `fcgym.llm.puzzles`, with their own scores."""
    samples = [
        Sample(
            puzzle["prompt"][0]["content"],
            id=puzzle["id"],
            target=puzzle["answer"],
            metadata=puzzle,
        )
        for puzzle in making.puzzles(kind, level, count, seed, split)
    ]
    return Task(samples, solver=generate(), scorer=puzzle_score())


@scorer(metrics=[mean(), stderr()])
def puzzle_score() -> Scorer:
    async def score(state: TaskState, target: Target) -> Score:
        return Score(value=scoring.score(state.metadata, state.output.completion))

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
    listed = Deals.parse(deals)
    whole_number("the number of deals", len(listed), 1, _MOST_GAMES)
    numbers = np.fromiter(listed, np.int64)
    scored = numbers[is_scored(task_named(env), numbers)].tolist()
    samples = [Sample(f"Deal {deal} of {env}", id=deal) for deal in scored]
    return Task(samples, solver=play(env, retries, legal_moves, history), scorer=game_score())


@solver
def play(env: str, retries: int, legal_moves: bool, history: bool) -> Solver:
    rules = task_named(env).rules.as_options()
    prompting = Prompting(None, legal_moves, history)

    async def solve(state: TaskState, generate: Generate) -> TaskState:
        batch = GameBatch.from_deals([int(state.sample_id)], max_episode_steps=MAX_STEPS, **rules)
        game = TextGame(batch, prompting, retries)
        state.messages = []
        while not game.has_ended:
            state.messages.append(ChatMessageUser(content=game.prompt()))
            state.output = await get_model().generate(
                state.messages if history else state.messages[-1:]
            )
            state.messages.append(ChatMessageAssistant(content=state.output.completion))
            game.take_turn(Reply(state.output.completion))
        state.metadata["moves"] = format_moves(game.moves)
        state.metadata["won"] = float(batch.won[0])
        state.metadata["cards_home"] = int(batch.cards_home[0])
        state.metadata["legal_replies"] = len(game.moves) / len(game.turns) if game.turns else 1.0
        return state

    return solve


@scorer(metrics={name: [mean(), stderr()] for name in _GAME_SCORES})
def game_score() -> Scorer:
    async def score(state: TaskState, target: Target) -> Score:
        # A game that one of Inspect's own limits has cut short has no entries.
        values = {name: state.metadata.get(name, 0) for name in _GAME_SCORES}
        return Score(value=values, answer=state.metadata.get("moves"))

    return score
