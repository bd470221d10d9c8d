"""Has one agent play a batch of deals, then replays each game to see what really happened."""

import time
from collections.abc import Iterator
from itertools import islice
from typing import Any, NamedTuple

import numpy as np

from fcgym.arrays import Array
from fcgym.env.batch import GameBatch
from fcgym.env.options import EndReason
from fcgym.env.tasks import ENV_ID, is_scored
from fcgym.errors import IllegalMoveError
from fcgym.evaluation.agent import TEXT, Agent, AnyAgent, Plan, Planner, parameters_of
from fcgym.evaluation.asking import NonsenseError, asked
from fcgym.evaluation.conversation import Conversation
from fcgym.evaluation.rules import Rules
from fcgym.game.board import Board, positions_of
from fcgym.game.constants import N_ACTIONS
from fcgym.game.deals import Deals, DealSpec
from fcgym.game.game import Game
from fcgym.game.move import Move, pack_all, unpack
from fcgym.game.replay import env_actions, replay_packed, single_card_moves, spell_out_packed

SHARD = 500
LOSSES = ("dead end", "only repeats left", "time-out", "illegal action", "gave up")
DEAD_END, ONLY_REPEATS, TIME_OUT, ILLEGAL_ACTION, GAVE_UP = LOSSES

_LOSS_OF = {
    EndReason.DEAD_END: DEAD_END,
    EndReason.ONLY_REPEATS: ONLY_REPEATS,
    EndReason.PLAYING: TIME_OUT,
}
_LONGEST_PLAN = 100_000


class Played(NamedTuple):
    """A game as the rules replayed it."""

    deal: int
    packed_moves: Array
    length: int
    nodes: int | None
    """None for an agent that searches within `act`, where the harness cannot count."""
    loss: str | None
    """How it was lost, or None for a win."""
    details: dict[str, Any]
    """Its `illegal_move` and its `transcript`, if it has them."""

    @property
    def won(self) -> bool:
        return self.loss is None

    @property
    def moves(self) -> list[Move]:
        return [*map(unpack, self.packed_moves.tolist())]


class _Claim(NamedTuple):
    moves: Array
    nodes: int | None
    loss: str
    """How it was lost, if the replay shows no win."""
    details: dict[str, Any]


def play_games(
    agent: AnyAgent, deals: DealSpec | Deals, *, env: str = ENV_ID, **rules: Any
) -> Iterator[Played]:
    """An agent's games under `evaluate`'s rules, with no solver and no files."""
    checked = Rules.of(env, **rules)
    for shard in Deals.parse(deals).shards(SHARD):
        if len(scored := shard[is_scored(checked.task, shard)]):
            yield from play(agent, type(agent).__name__, scored, checked)[0]


def actions_of(agent: AnyAgent, name: str, rules: Rules, deals: Array) -> list[list[int]]:
    """The agent's game of each deal, as the env's actions."""
    games = zip(starts_of(deals, rules), play(agent, name, deals, rules)[0], strict=True)
    return [env_actions(start, game.moves) for start, game in games]


def starts_of(deals: Array, rules: Rules) -> list[Board]:
    return rules.games(deals, autoplay=False).boards


def play(agent: AnyAgent, name: str, deals: Array, rules: Rules) -> tuple[list[Played], float]:
    """Each deal's game, and the seconds that the playing took."""
    starts, started = starts_of(deals, rules), time.perf_counter()
    if hasattr(agent, "start"):
        asked(name, deals, lambda rows: agent.start(deals[rows].tolist()))
    if isinstance(agent, Planner):
        claims = _plan(agent, name, deals, starts, rules)
    else:
        claims = _act(agent, name, deals, starts, rules)
    seconds = time.perf_counter() - started
    games = zip(deals.tolist(), starts, claims, strict=True)
    return [_judge(*game, rules) for game in games], seconds


def _judge(deal: int, start: Board, claim: _Claim, rules: Rules) -> Played:
    legal, _, actions, end = replay_packed(start, claim.moves, rules.take_back)
    loss, details = None if end.is_won else claim.loss, claim.details
    if len(legal) < len(claim.moves):
        move, loss = unpack(int(claim.moves[len(legal)])), ILLEGAL_ACTION
        try:
            end.play(move, rules.take_back)
        except IllegalMoveError as error:
            details = details | {"illegal_move": f"move {len(legal) + 1} ({move}): {error}"}
    return Played(deal, legal, len(actions), claim.nodes, loss, details)


def _act(agent: Agent, name: str, deals: Array, starts: list[Board], rules: Rules) -> list[_Claim]:
    traits, limits = rules.traits(agent, name), rules.limits(agent, name)
    games = rules.games(deals, illegal_action="terminate", **limits)
    takes_games = "games" in parameters_of(agent)
    talk = Conversation(agent, name, deals, rules.retries) if traits.observation == TEXT else None
    details: list[dict[str, Any]] = [{} for _ in starts]

    def choose(playing: GameBatch, rows: Array) -> Array:
        masks = playing.masks()
        observed: list[Array] = []

        def ask(part: slice) -> Array:
            if not observed:  # here, since a user's own observation can fail like an agent
                observed.append(playing.observe(traits.observation))
            keywords = {"games": rows[part].copy()} if takes_games else {}
            answer = agent.act(observed[0][part], masks[part].copy(), **keywords)
            return _checked_actions(answer, len(rows[part]))

        actions = asked(name, deals[rows], ask)
        for i in np.flatnonzero(~masks[np.arange(len(rows)), actions]).tolist():
            refusal = playing.why_illegal(i, actions[i])
            details[rows[i]]["illegal_move"] = f"action {actions[i]}: {refusal}"
        return actions

    taken, claims = games.play_out(talk or choose), []
    ends = zip(starts, games.steps.tolist(), games.end_reasons.tolist(), strict=True)
    for i, (start, steps, reason) in enumerate(ends):
        if talk:
            game, details[i]["transcript"] = Game(start), talk.transcripts[i]
            for move in talk.decisions[i]:
                game.play(move)
            moves = pack_all(game.moves)
        else:
            made = taken[i, : steps - (reason == EndReason.ILLEGAL_ACTION)]
            moves = spell_out_packed(positions_of([start]), made, rules.take_back)
        nodes = None if traits.searches else steps
        claims.append(_Claim(moves, nodes, _LOSS_OF.get(reason, ILLEGAL_ACTION), details[i]))
    return claims


def _checked_actions(answer: Any, wanted: int) -> Array:
    actions = np.asarray(answer)
    if actions.shape != (wanted,) or actions.dtype.kind not in "iu":
        raise NonsenseError(
            f"act must return one integer for each of its {wanted} game(s), "
            f"not {type(answer).__name__} of {actions.dtype} and shape {actions.shape}"
        )
    outside = np.flatnonzero((actions < 0) | (actions >= N_ACTIONS))
    if len(outside):
        problem = f"{actions[outside[0]]} is not an action (0 to {N_ACTIONS - 1})"
        raise NonsenseError(problem, int(outside[0]))
    return actions.astype(np.int64)


def _plan(
    agent: Planner, name: str, deals: Array, starts: list[Board], rules: Rules
) -> list[_Claim]:
    def claim(row: int, start: Board, plan: object) -> _Claim:
        moves = [] if not isinstance(plan, Plan) else [*islice(plan.moves, _LONGEST_PLAN + 1)]
        if not isinstance(plan, Plan) or not all(isinstance(move, Move) for move in moves):
            raise NonsenseError("plan must return a Plan of Moves for each board", row)
        if len(moves) > _LONGEST_PLAN:
            raise NonsenseError(f"a plan may have at most {_LONGEST_PLAN:,} moves", row)
        if not 0 <= plan.nodes <= rules.max_nodes:
            raise NonsenseError(f"{plan.nodes} nodes, with max_nodes={rules.max_nodes}", row)
        if not rules.supermoves:
            n_legal = len(replay_packed(start, pack_all(moves)).moves)
            moves[:n_legal] = single_card_moves(start, moves[:n_legal])
        return _Claim(pack_all(moves), int(plan.nodes), GAVE_UP, {})

    def ask(part: slice) -> list[_Claim]:
        boards = starts[part]
        plans = list(agent.plan(boards.copy(), rules.take_back, rules.max_nodes))
        if len(plans) != len(boards):
            raise NonsenseError(f"plan returned {len(plans)} plans for {len(boards)} boards")
        return [*map(claim, range(len(plans)), boards, plans)]

    return asked(name, deals, ask)
