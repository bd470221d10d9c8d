"""Has one agent play a batch of deals, and then judges its games by replaying them."""

import time
from collections.abc import Iterator
from itertools import islice
from typing import Any, NamedTuple

from fcgym.arrays import Array
from fcgym.env.batch import GameBatch
from fcgym.env.options import MAX_STEPS
from fcgym.env.tasks import ENV_ID, is_scored
from fcgym.env.text import game as text
from fcgym.env.text.game import Message, Reply, TextGame
from fcgym.env.text.prompts import Prompting
from fcgym.evaluation.agent import (
    AnyAgent,
    Plan,
    Planner,
    Player,
    own_env_of,
)
from fcgym.evaluation.asking.calling import NonsenseError, call_agent
from fcgym.evaluation.asking.conversation import Asker, AskingOptions
from fcgym.evaluation.asking.job import SHARD
from fcgym.evaluation.games import replay
from fcgym.evaluation.games.acting import LOSS_OF, Claim, act_in_batch, act_in_own_env
from fcgym.evaluation.games.records import reply_totals
from fcgym.evaluation.games.settings import Settings, games_of
from fcgym.game.board import Board
from fcgym.game.deals import Deals, DealSpec
from fcgym.game.game import Game
from fcgym.game.move import Move, pack_all, unpack
from fcgym.game.replay import env_actions, replay_packed, single_card_moves
from fcgym.game.rules import Rules
from fcgym.jobs.spool import Spool
from fcgym.render.frames import frames_of
from fcgym.render.notebook import as_strip
from fcgym.usage import Watch, apart

_LONGEST_PLAN = 100_000


class Played(NamedTuple):
    """One finished game from `play_games`, as verified by replaying its moves under the rules.

    A notebook shows the game as a strip of pictures.
    """

    deal: int
    """The deal's number."""
    packed_moves: Array
    """The moves as an array in fcgym's internal encoding. `moves` has them as `Move` objects."""
    length: int
    """The number of decisions, which are the moves that were not automatic."""
    nodes: int | None
    """The positions that a planner expanded, or the steps that any other agent took.

    None for an agent that searches within `act`, where the harness cannot count.
    """
    loss: str | None
    """How the game was lost, such as "dead end" or "time-out", or None for a win."""
    details: dict[str, Any]
    """Further facts about the game, as a dict.

    `cards_home` is the number of cards on the foundations at the end. `illegal_move` describes an
    illegal move that lost the game. A text agent's game has a `transcript`, and counts of replies.
    """
    start: Board
    """The starting board as dealt, with the number of cells and ranks that the game had."""

    @property
    def won(self) -> bool:
        """Whether the game was won."""
        return self.loss is None

    @property
    def moves(self) -> list[Move]:
        """The game's moves from `start`, including the automatic ones."""
        return [*map(unpack, self.packed_moves.tolist())]

    @property
    def _searched_within_act(self) -> bool:
        return self.nodes is None

    def _repr_html_(self) -> str:
        ending = "won" if self.won else f"lost ({self.loss})"
        return as_strip(frames_of(self.start, self.moves, f"Deal {self.deal}", ending))


def play_games(
    agent: AnyAgent, deals: DealSpec | Deals, *, env: str = ENV_ID, **rules: Any
) -> Iterator[Played]:
    """Have an agent play each deal once, and yield each game as a `Played`.

    The rules and the search budget are the same as in `evaluate`, but there is no comparison with
    the solver and no results are stored.

    Args:
        agent: an `Agent` or a `Planner`.
        deals: a split's name, text such as "1-100", or deal numbers. Deals that the task does not
            score are skipped.
        env: the task's id.
        **rules: keywords of `evaluate` that affect play, such as `free_cells` or `max_nodes`.

    Raises:
        AgentError: if the agent raises an exception or returns an invalid answer.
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
    own_env = own_env_of(agent)
    started = time.perf_counter()
    with Watch().counting() as starting:
        if hasattr(agent, "start"):
            call_agent(name, deals, lambda rows: agent.start(deals[rows].tolist()))
    if isinstance(agent, Planner):
        claims = _plan(player, deals, starts, settings)
    elif record.prompting:
        with (asking or AskingOptions()).with_a_folder() as options:
            claims = _converse(player, deals, starts, rules, record.prompting, options)
    elif own_env and own_env.wrappers:
        claims = act_in_own_env(player, own_env, deals, starts, settings, with_outputs)
    else:
        claims = act_in_batch(player, deals, starts, settings, with_outputs)
    if not isinstance(agent, Planner) and (record.searches or starting.looked_ahead()):
        claims = [claim._replace(nodes=None) for claim in claims]
    seconds = time.perf_counter() - started
    games = zip(deals.tolist(), starts, claims, strict=True)
    return [_judged(*game, rules) for game in games], seconds


def _judged(deal: int, start: Board, claim: Claim, rules: Rules) -> Played:
    game, loss, illegal_move = replay.judge(start, claim.moves, rules)
    if loss is None and not game.end.is_won:
        loss = claim.loss
    details = {"cards_home": game.end.cards_home} | claim.details
    if illegal_move:
        details["illegal_move"] = illegal_move
    return Played(deal, game.moves, len(game.actions), claim.nodes, loss, details, start)


class _GameConversation:
    """A text agent's game. A finished game's transcript goes to a spool, to save memory."""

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

    def _finished(self) -> Claim:
        game = Game(self._start)
        for move in self._text.moves:
            game.play(move)
        steps = game.length
        if self._text.is_context_full:
            loss = replay.CONTEXT_FULL
        elif self._text.has_forfeited:
            steps += 1
            outcome = self._text.turns[-1].outcome
            loss = replay.ILLEGAL_ACTION if outcome == text.ILLEGAL else outcome
        else:
            loss = LOSS_OF.get(self._text.game.end_reasons[0], replay.TIME_OUT)
        turns = [turn.stored() for turn in self._text.turns]
        transcript = self._spool.add_values(turns)
        details = reply_totals(turns) | {"transcript": transcript}
        return Claim(pack_all(game.moves), steps, loss, details)


def _converse(
    player: Player,
    deals: Array,
    starts: list[Board],
    rules: Rules,
    prompting: Prompting,
    options: AskingOptions,
) -> list[Claim]:
    games, spool = games_of(deals, rules, max_episode_steps=MAX_STEPS), Spool()
    conversations = [
        _GameConversation(start, games.take([row]), prompting, spool)
        for row, start in enumerate(starts)
    ]
    asker = Asker(player.agent, player.name, conversations, options)
    asker.run()
    claims = [each.claim for each in conversations if each.claim]
    return [claim._replace(nodes=None) for claim in claims] if asker.looked_ahead else claims


def _plan(player: Player, deals: Array, starts: list[Board], settings: Settings) -> list[Claim]:
    def claim(row: int, start: Board, plan: object) -> Claim:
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
        return Claim(pack_all(moves), int(plan.nodes), replay.GAVE_UP, {})

    def ask(part: slice) -> list[Claim]:
        boards = starts[part]
        plans = list(player.agent.plan(boards.copy(), settings.take_back, settings.max_nodes))
        if len(plans) != len(boards):
            raise NonsenseError(f"plan returned {len(plans)} plans for {len(boards)} boards")
        return [*map(claim, range(len(plans)), boards, plans)]

    return call_agent(player.name, deals, ask)
