"""Has one agent play a batch of deals, then replays each game to see what really happened."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple, TypeVar

import numpy as np

from fcgym.env.batch import Batch
from fcgym.env.options import MAX_STEPS, EndReason, Options
from fcgym.evaluation.agent import Agent, AgentError, AnyAgent, Plan, Planner, traits_of
from fcgym.game.board import board_at, deal_positions
from fcgym.game.move import Move, pack_all
from fcgym.game.replay import spell_out
from fcgym.kernels import episodes, transcript
from fcgym.kernels.cards import DECK
from fcgym.kernels.jit import Array
from fcgym.kernels.rules import N_ACTIONS

DEFAULT_AGENT_NODES = 10_000
LOSSES = ("dead end", "only repeats left", "time-out", "illegal action", "gave up")
DEAD_END, ONLY_REPEATS, TIME_OUT, ILLEGAL_ACTION, GAVE_UP = LOSSES

_LOSS_OF = {
    EndReason.DEAD_END: DEAD_END,
    EndReason.ONLY_REPEATS: ONLY_REPEATS,
    EndReason.PLAYING: TIME_OUT,
}
_Answer = TypeVar("_Answer")


@dataclass(frozen=True)
class Rules:
    free_cells: int = 4
    take_back: bool = True
    max_nodes: int = DEFAULT_AGENT_NODES


class Played(NamedTuple):
    """A game as the rules replayed it."""

    moves: Array
    length: int
    nodes: int
    loss: str | None
    """One of LOSSES, or None for a win."""


def play(agent: AnyAgent, name: str, deals: Array, rules: Rules) -> tuple[list[Played], float]:
    """Each deal's game, and the seconds that the playing took."""
    started = time.perf_counter()
    if hasattr(agent, "start"):
        _asked(name, deals, lambda rows: agent.start(deals[rows].tolist()))
    if isinstance(agent, Planner):
        claims = _plan(agent, name, deals, rules)
    else:
        claims = _act(agent, name, deals, rules)
    seconds = time.perf_counter() - started
    starts = deal_positions(deals, rules.free_cells)
    return [_judge(starts[i : i + 1], claim, rules) for i, claim in enumerate(claims)], seconds


class _Claim(NamedTuple):
    moves: Array
    nodes: int
    loss: str
    """How it was lost, if the replay shows no win."""


def _judge(position: Array, claim: _Claim, rules: Rules) -> Played:
    n_legal, length = transcript.replay_and_count(position, claim.moves, rules.take_back)
    loss = claim.loss if n_legal == len(claim.moves) else ILLEGAL_ACTION
    won = position["home"][0] == DECK and n_legal == len(claim.moves)
    return Played(claim.moves[:n_legal], length, claim.nodes, None if won else loss)


def _act(agent: Agent, name: str, deals: Array, rules: Rules) -> list[_Claim]:
    traits = traits_of(agent, name)
    options = Options(
        traits.observation,
        free_cells=rules.free_cells,
        take_back=rules.take_back and traits.take_back,
        mask_repeats=traits.mask_repeats,
        illegal_action="terminate",
    )
    batch = Batch(len(deals), options, MAX_STEPS)
    batch.reset(deals.copy())
    taken = np.zeros((len(deals), MAX_STEPS), np.int16)
    steps, reasons = np.zeros(len(deals), int), np.zeros(len(deals), int)
    playing = np.arange(len(deals))
    for step in range(MAX_STEPS + 1):
        steps[playing], reasons[playing] = step, batch.episodes["end_reason"]
        going_on = np.flatnonzero(reasons[playing] == episodes.PLAYING)
        if step == MAX_STEPS or not len(going_on):
            break
        if len(going_on) < len(playing):
            batch, playing = batch.select(going_on), playing[going_on]
        taken[playing, step] = actions = _choose(agent, name, batch, deals[playing])
        batch.step(actions, np.empty(batch.size))

    starts, claims = deal_positions(deals, rules.free_cells), []
    for i, (n_steps, reason) in enumerate(zip(steps.tolist(), reasons.tolist(), strict=True)):
        made = taken[i, : n_steps - (reason == EndReason.ILLEGAL_ACTION)]
        moves = spell_out(starts[i : i + 1], made, rules.take_back)
        claims.append(_Claim(moves, n_steps, _LOSS_OF.get(reason, ILLEGAL_ACTION)))
    return claims


def _choose(agent: Agent, name: str, batch: Batch, deals: Array) -> Array:
    observations, masks = batch.encoding.of(batch.positions), batch.masks()

    def ask(rows: slice) -> Array:
        answer = agent.act(observations[rows], masks[rows])
        actions, wanted = np.asarray(answer), len(deals[rows])
        if actions.shape != (wanted,) or actions.dtype.kind not in "iu":
            raise _NonsenseError(
                f"act must return one integer for each of its {wanted} game(s), "
                f"not {type(answer).__name__} of {actions.dtype} and shape {actions.shape}"
            )
        outside = np.flatnonzero((actions < 0) | (actions >= N_ACTIONS))
        if len(outside):
            problem = f"{actions[outside[0]]} is not an action (0 to {N_ACTIONS - 1})"
            raise _NonsenseError(problem, int(outside[0]))
        return actions.astype(np.int64)

    return _asked(name, deals, ask)


def _plan(agent: Planner, name: str, deals: Array, rules: Rules) -> list[_Claim]:
    starts = deal_positions(deals, rules.free_cells)
    boards = [board_at(starts, i) for i in range(len(deals))]

    def ask(rows: slice) -> list[_Claim]:
        plans = list(agent.plan(boards[rows], rules.take_back, rules.max_nodes))
        if len(plans) != len(deals[rows]):
            raise _NonsenseError(f"plan returned {len(plans)} plans for {len(deals[rows])} boards")
        for row, plan in enumerate(plans):
            if not isinstance(plan, Plan) or not all(isinstance(m, Move) for m in plan.moves):
                raise _NonsenseError("plan must return a Plan of Moves for each board", row)
            if not 0 <= plan.nodes <= rules.max_nodes:
                raise _NonsenseError(f"{plan.nodes} nodes, with max_nodes={rules.max_nodes}", row)
        return [_Claim(pack_all(plan.moves), int(plan.nodes), GAVE_UP) for plan in plans]

    return _asked(name, deals, ask)


class _NonsenseError(Exception):
    def __init__(self, problem: str, row: int | None = None) -> None:
        super().__init__(problem)
        self.row = row


def _asked(name: str, deals: Array, ask: Callable[[slice], _Answer]) -> _Answer:
    """Ask about all the games. If that fails, ask about each alone to find the deal at fault."""
    try:
        return ask(slice(None))
    except Exception as error:
        row = error.row if isinstance(error, _NonsenseError) else None
        if row is None:
            row = next((i for i in range(len(deals)) if _fails(ask, slice(i, i + 1))), 0)
        kind = "" if isinstance(error, _NonsenseError) else f"{type(error).__name__}: "
        raise AgentError(name, int(deals[row]), f"{kind}{error}") from error


def _fails(ask: Callable[[slice], object], rows: slice) -> bool:
    try:
        ask(rows)
    except Exception:
        return True
    return False
