"""Has one agent play a batch of deals. What it claims is then judged by the rules."""

import time
from collections.abc import Iterator
from itertools import islice
from typing import Any, NamedTuple

import numpy as np

from fcgym.arrays import Array
from fcgym.env.batch import GameBatch
from fcgym.env.options import MAX_STEPS, EndReason
from fcgym.env.tasks import ENV_ID, is_scored
from fcgym.evaluation.agent import TEXT, Agent, AnyAgent, Plan, Planner, parameters_of
from fcgym.evaluation.calling import NonsenseError, call_agent
from fcgym.evaluation.conversation import Conversation, Talk
from fcgym.evaluation.judging import (
    DEAD_END,
    GAVE_UP,
    ILLEGAL_ACTION,
    ONLY_REPEATS,
    TIME_OUT,
    judge,
)
from fcgym.evaluation.terms import Terms, games_of
from fcgym.game.board import Board, positions_of
from fcgym.game.constants import N_ACTIONS
from fcgym.game.deals import Deals, DealSpec
from fcgym.game.game import Game
from fcgym.game.move import Move, pack_all, unpack
from fcgym.game.replay import env_actions, replay_packed, single_card_moves, spell_out_packed
from fcgym.game.rules import Rules

SHARD = 500

_LOSS_OF = {
    EndReason.DEAD_END: DEAD_END,
    EndReason.ONLY_REPEATS: ONLY_REPEATS,
    EndReason.PLAYING: TIME_OUT,
}
_LONGEST_PLAN = 100_000


class Played(NamedTuple):
    """A game as the rules replayed it."""

    deal: int
    """Its number."""
    packed_moves: Array
    """In fcgym's own form. `moves` has them as `Move`s."""
    length: int
    """Its decisions."""
    nodes: int | None
    """None for an agent that searches within `act`, where the harness cannot count."""
    loss: str | None
    """How it was lost, or None for a win."""
    details: dict[str, Any]
    """Its `cards_home`; and its `illegal_move` and its `transcript`, if it has them."""

    @property
    def won(self) -> bool:
        """Whether the rules found it won."""
        return self.loss is None

    @property
    def moves(self) -> list[Move]:
        """From the deal on, with the automatic moves spelled out."""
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
    """An agent's games under `evaluate`'s rules and budget, with no solver and no files.

    Raises:
        AgentError: if the agent raises or returns nonsense.
    """
    terms = Terms.of(env, **rules)
    for shard in Deals.parse(deals).shards(SHARD):
        if len(scored := shard[is_scored(terms.task, shard)]):
            yield from play(agent, type(agent).__name__, scored, terms)[0]


def actions_of(agent: AnyAgent, name: str, terms: Terms, deals: Array) -> list[list[int]]:
    """The agent's game of each deal, as the env's actions."""
    games, _ = play(agent, name, deals, terms)
    return [
        env_actions(*each)
        for each in zip(terms.starts(deals), (g.moves for g in games), strict=True)
    ]


def play(
    agent: AnyAgent, name: str, deals: Array, terms: Terms, talk: Talk | None = None
) -> tuple[list[Played], float]:
    """Each deal's game, and the seconds that the playing took."""
    starts = terms.starts(deals)
    rules = terms.rules_of(agent, name)
    started = time.perf_counter()
    if hasattr(agent, "start"):
        call_agent(name, deals, lambda rows: agent.start(deals[rows].tolist()))
    if isinstance(agent, Planner):
        claims = _plan(agent, name, deals, starts, terms)
    elif terms.traits(agent, name).observation == TEXT:
        claims = _converse(agent, name, deals, starts, terms, talk or Talk())
    else:
        claims = _act(agent, name, deals, starts, terms)
    seconds = time.perf_counter() - started
    games = zip(deals.tolist(), starts, claims, strict=True)
    return [_judged(*game, rules) for game in games], seconds


def _judged(deal: int, start: Board, claim: _Claim, rules: Rules) -> Played:
    game, loss, illegal_move = judge(start, claim.moves, rules)
    if loss is None and not game.end.is_won:
        loss = claim.loss
    details = {"cards_home": game.end.cards_home} | claim.details
    if illegal_move:
        details["illegal_move"] = illegal_move
    return Played(deal, game.moves, len(game.actions), claim.nodes, loss, details)


def _act(agent: Agent, name: str, deals: Array, starts: list[Board], terms: Terms) -> list[_Claim]:
    traits = terms.traits(agent, name)
    games = games_of(deals, terms.rules_of(agent, name), illegal_action="terminate")
    takes_games = "games" in parameters_of(agent)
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

        actions = call_agent(name, deals[rows], ask)
        for i in np.flatnonzero(~masks[np.arange(len(rows)), actions]).tolist():
            refusal = playing.why_illegal(i, actions[i])
            details[rows[i]]["illegal_move"] = f"action {actions[i]}: {refusal}"
        return actions

    taken = games.play_out(choose)
    claims = []
    ends = zip(starts, games.steps.tolist(), games.end_reasons.tolist(), strict=True)
    for i, (start, steps, reason) in enumerate(ends):
        n_made = steps - 1 if reason == EndReason.ILLEGAL_ACTION else steps
        moves = spell_out_packed(positions_of([start]), taken[i, :n_made], terms.rules)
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


def _converse(
    agent: Agent, name: str, deals: Array, starts: list[Board], terms: Terms, talk: Talk
) -> list[_Claim]:
    games = games_of(deals, terms.rules_of(agent, name), max_episode_steps=MAX_STEPS)
    searches = terms.traits(agent, name).searches
    claims = []
    texts = Conversation(agent, name, deals, games, terms, talk).play()
    for start, text in zip(starts, texts, strict=True):
        game = Game(start)
        for move in text.moves:
            game.play(move)
        if text.has_forfeited:
            steps, loss = game.length + 1, ILLEGAL_ACTION
        else:
            steps, loss = game.length, _LOSS_OF.get(text.game.end_reasons[0], TIME_OUT)
        details = {"transcript": [turn.stored() for turn in text.turns]}
        claims.append(_Claim(pack_all(game.moves), None if searches else steps, loss, details))
    return claims


def _plan(
    agent: Planner, name: str, deals: Array, starts: list[Board], terms: Terms
) -> list[_Claim]:
    def claim(row: int, start: Board, plan: object) -> _Claim:
        moves = [*islice(plan.moves, _LONGEST_PLAN + 1)] if isinstance(plan, Plan) else []
        if not isinstance(plan, Plan) or not all(isinstance(move, Move) for move in moves):
            raise NonsenseError("plan must return a Plan of Moves for each board", row)
        if len(moves) > _LONGEST_PLAN:
            raise NonsenseError(f"a plan may have at most {_LONGEST_PLAN:,} moves", row)
        if not 0 <= plan.nodes <= terms.max_nodes:
            raise NonsenseError(f"{plan.nodes} nodes, with max_nodes={terms.max_nodes}", row)
        if not terms.rules.supermoves:
            n_legal = len(replay_packed(start, pack_all(moves)).moves)
            moves[:n_legal] = single_card_moves(start, moves[:n_legal])
        return _Claim(pack_all(moves), int(plan.nodes), GAVE_UP, {})

    def ask(part: slice) -> list[_Claim]:
        boards = starts[part]
        plans = list(agent.plan(boards.copy(), terms.rules.take_back, terms.max_nodes))
        if len(plans) != len(boards):
            raise NonsenseError(f"plan returned {len(plans)} plans for {len(boards)} boards")
        return [*map(claim, range(len(plans)), boards, plans)]

    return call_agent(name, deals, ask)
