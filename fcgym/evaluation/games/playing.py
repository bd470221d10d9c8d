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
from fcgym.env.text import game as text
from fcgym.env.text.game import Message, Reply, TextGame
from fcgym.env.text.prompts import Prompting
from fcgym.evaluation.agent import AnyAgent, Plan, Planner, Player, observation_of
from fcgym.evaluation.asking.calling import NonsenseError, call_agent, parameters_of
from fcgym.evaluation.asking.conversation import Asker, AskingOptions
from fcgym.evaluation.asking.job import SHARD
from fcgym.evaluation.games import judging
from fcgym.evaluation.games.game import reply_totals
from fcgym.evaluation.games.network_outputs import NetworkOutputs
from fcgym.evaluation.games.settings import Settings, games_of
from fcgym.game.board import Board, positions_of
from fcgym.game.deals import Deals, DealSpec
from fcgym.game.game import Game
from fcgym.game.move import Move, pack_all, unpack
from fcgym.game.replay import env_actions, replay_packed, single_card_moves, spell_out_packed
from fcgym.game.rules import Rules
from fcgym.jobs.spool import Spool
from fcgym.kernels.rules import N_ACTIONS
from fcgym.usage import Watch, apart

_LOSS_OF = {
    EndReason.DEAD_END: judging.DEAD_END,
    EndReason.ONLY_REPEATS: judging.ONLY_REPEATS,
    EndReason.PLAYING: judging.TIME_OUT,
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
    settings = Settings.of(env, **rules)
    player = settings.player(type(agent).__name__, agent)
    for shard in Deals.parse(deals).shards(SHARD):
        if len(scored := shard[is_scored(settings.task, shard)]):
            for game in play(player, scored, settings)[0]:
                if "transcript" in game.details:
                    game.details["transcript"] = list(game.details["transcript"])
                yield game


def actions_of(player: Player, settings: Settings, deals: Array) -> list[list[int]]:
    """The agent's game of each deal, as the env's actions."""
    games, _ = play(player, deals, settings)
    return [env_actions(settings.start(game.deal), game.moves) for game in games]


@apart()
def play(
    player: Player,
    deals: Array,
    settings: Settings,
    asking: AskingOptions | None = None,
    with_outputs: bool = False,
) -> tuple[list[Played], float]:
    """Each deal's game, and the seconds that the playing took."""
    starts = games_of(deals, settings.rules.replace(autoplay=False)).boards
    name, agent, record = player
    rules = settings.rules_of(record, isinstance(agent, Planner))
    started = time.perf_counter()
    with Watch().counting() as starting:
        if hasattr(agent, "start"):
            call_agent(name, deals, lambda rows: agent.start(deals[rows].tolist()))
    if isinstance(agent, Planner):
        claims = _plan(player, deals, starts, settings)
    elif record.prompting:
        with (asking or AskingOptions()).with_a_folder() as options:
            claims = _converse(player, deals, starts, rules, record.prompting, options)
    else:
        claims = _act(player, deals, starts, settings, with_outputs)
    if not isinstance(agent, Planner) and (record.searches or starting.looked_ahead()):
        claims = [claim._replace(nodes=None) for claim in claims]
    seconds = time.perf_counter() - started
    games = zip(deals.tolist(), starts, claims, strict=True)
    return [_judged(*game, rules) for game in games], seconds


def _judged(deal: int, start: Board, claim: _Claim, rules: Rules) -> Played:
    game, loss, illegal_move = judging.judge(start, claim.moves, rules)
    if loss is None and not game.end.is_won:
        loss = claim.loss
    details = {"cards_home": game.end.cards_home} | claim.details
    if illegal_move:
        details["illegal_move"] = illegal_move
    return Played(deal, game.moves, len(game.actions), claim.nodes, loss, details)


def _act(
    player: Player,
    deals: Array,
    starts: list[Board],
    settings: Settings,
    with_outputs: bool,
) -> list[_Claim]:
    name, agent, record = player
    rules = settings.rules_of(record, plans=False).replace(autoplay=record.autoplay)
    games = games_of(deals, rules, illegal_action="terminate")
    observation = observation_of(agent, settings.task)
    takes_games = "games" in parameters_of(agent)
    details: list[dict[str, Any]] = [{} for _ in starts]
    outputs = NetworkOutputs() if with_outputs and record.estimate and record.autoplay else None
    observing, acting = Watch(), Watch()

    def choose(playing: GameBatch, rows: Array) -> Array:
        masks = playing.masks()
        observed: list[Array] = []

        def ask(part: slice) -> Array:
            if not observed:  # here, since a user's own observation can fail like an agent
                with observing.counting():
                    observed.append(playing.observe(observation))
            keywords = {"games": rows[part].copy()} if takes_games else {}
            with acting.counting():
                answer = agent.act(observed[0][part], masks[part].copy(), **keywords)
            return _checked_actions(answer, len(rows[part]))

        actions = call_agent(name, deals[rows], ask)
        if outputs:
            outputs.add(rows, getattr(agent, "last_opinion", None))
        for i in np.flatnonzero(~masks[np.arange(len(rows)), actions]).tolist():
            refusal = playing.why_illegal(i, actions[i])
            details[rows[i]]["illegal_move"] = f"action {actions[i]}: {refusal}"
        return actions

    taken = games.play_out(choose)
    looked_ahead = acting.looked_ahead(games.steps.sum()) or observing.looked_ahead()
    claims = []
    ends = zip(starts, games.steps.tolist(), games.end_reasons.tolist(), strict=True)
    for row, (start, steps, reason) in enumerate(ends):
        n_made = steps - 1 if reason == EndReason.ILLEGAL_ACTION else steps
        if outputs:
            details[row] |= outputs.of_game(row, n_made, is_won=reason == EndReason.WON)
        moves = _written(start, taken[row, :n_made], rules)
        loss = _LOSS_OF.get(reason, judging.ILLEGAL_ACTION)
        claims.append(_Claim(moves, None if looked_ahead else steps, loss, details[row]))
    return claims


def _written(start: Board, actions: Array, rules: Rules) -> Array:
    if rules.autoplay:
        return spell_out_packed(positions_of([start]), actions, rules)
    game = Game(start, autoplay=False)
    for action in actions.tolist():
        game.play(game.board.move(action))
    return pack_all(game.moves)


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


class _GameConversation:
    """When it ends, its transcript goes to a spool, so that only games in play take memory."""

    def __init__(self, start: Board, game: GameBatch, prompting: Prompting, spool: Spool) -> None:
        self.number = int(game.deals[0])
        self.variant = start.free_cells
        self._start = start
        self._text = TextGame(game, prompting)
        self._has_history = prompting.history
        self._spool = spool
        self.claim = self._finished() if self._text.has_ended else None

    def prompt(self) -> str | None:
        return None if self.claim else self._text.prompt()

    def question(self) -> str | list[Message]:
        return self._text.messages() if self._has_history else self._text.prompt()

    def masks(self) -> Array:
        return self._text.game.masks()

    def take(self, reply: Reply) -> None:
        self._text.take_turn(reply)
        if self._text.has_ended:
            self.claim = self._finished()
            self._text.turns.clear()

    def _finished(self) -> _Claim:
        game = Game(self._start)
        for move in self._text.moves:
            game.play(move)
        steps = game.length
        if self._text.is_context_full:
            loss = judging.CONTEXT_FULL
        elif self._text.has_forfeited:
            steps += 1
            outcome = self._text.turns[-1].outcome
            loss = judging.ILLEGAL_ACTION if outcome == text.ILLEGAL else outcome
        else:
            loss = _LOSS_OF.get(self._text.game.end_reasons[0], judging.TIME_OUT)
        turns = [turn.stored() for turn in self._text.turns]
        transcript = self._spool.add_values(turns)
        details = reply_totals(turns) | {"transcript": transcript}
        return _Claim(pack_all(game.moves), steps, loss, details)


def _converse(
    player: Player,
    deals: Array,
    starts: list[Board],
    rules: Rules,
    prompting: Prompting,
    options: AskingOptions,
) -> list[_Claim]:
    games, spool = games_of(deals, rules, max_episode_steps=MAX_STEPS), Spool()
    conversations = [
        _GameConversation(start, games.take([row]), prompting, spool)
        for row, start in enumerate(starts)
    ]
    asker = Asker(player.agent, player.name, conversations, options)
    asker.run()
    claims = [each.claim for each in conversations if each.claim]
    return [claim._replace(nodes=None) for claim in claims] if asker.looked_ahead else claims


def _plan(player: Player, deals: Array, starts: list[Board], settings: Settings) -> list[_Claim]:
    def claim(row: int, start: Board, plan: object) -> _Claim:
        moves = [*islice(plan.moves, _LONGEST_PLAN + 1)] if isinstance(plan, Plan) else []
        if not isinstance(plan, Plan) or not all(isinstance(move, Move) for move in moves):
            raise NonsenseError("plan must return a Plan of Moves for each board", row)
        if len(moves) > _LONGEST_PLAN:
            raise NonsenseError(f"a plan may have at most {_LONGEST_PLAN:,} moves", row)
        if not 0 <= plan.nodes <= settings.max_nodes:
            raise NonsenseError(f"{plan.nodes} nodes, with max_nodes={settings.max_nodes}", row)
        if not settings.rules.supermoves:
            n_legal = len(replay_packed(start, pack_all(moves)).moves)
            moves[:n_legal] = single_card_moves(start, moves[:n_legal])
        return _Claim(pack_all(moves), int(plan.nodes), judging.GAVE_UP, {})

    def ask(part: slice) -> list[_Claim]:
        boards = starts[part]
        plans = list(player.agent.plan(boards.copy(), settings.take_back, settings.max_nodes))
        if len(plans) != len(boards):
            raise NonsenseError(f"plan returned {len(plans)} plans for {len(boards)} boards")
        return [*map(claim, range(len(plans)), boards, plans)]

    return call_agent(player.name, deals, ask)
