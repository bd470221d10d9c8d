"""Has an agent play a move at a time: in a GameBatch, or in copies of its own env."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from gymnasium.spaces import Discrete, Space
from gymnasium.vector.utils import batch_space, iterate

from fcgym.arrays import Array
from fcgym.env.batch import GameBatch
from fcgym.env.options import EndReason
from fcgym.evaluation.agent import (
    AgentError,
    Player,
    observation_of,
)
from fcgym.evaluation.asking.calling import (
    NonsenseError,
    agent_error,
    call_agent,
    checked_actions,
    parameters_of,
)
from fcgym.evaluation.games import replay
from fcgym.evaluation.games.settings import Settings, games_of
from fcgym.evaluation.own_env.env import OwnEnv, Turn, play_in
from fcgym.evaluation.own_env.referee import Dealer
from fcgym.game.board import Board, positions_of
from fcgym.game.game import Game
from fcgym.game.move import pack_all
from fcgym.game.replay import spell_out_packed
from fcgym.game.rules import Rules
from fcgym.kernels.rules import N_ACTIONS
from fcgym.usage import Watch

_DIGITS = 4
LOSS_OF = {
    EndReason.DEAD_END: replay.DEAD_END,
    EndReason.ONLY_REPEATS: replay.ONLY_REPEATS,
    EndReason.PLAYING: replay.TIME_OUT,
}


class Claim(NamedTuple):
    moves: Array
    nodes: int | None
    loss: str
    """How the game was lost, if the replay shows no win."""
    details: dict[str, Any]


def act_in_batch(
    player: Player,
    deals: Array,
    starts: list[Board],
    settings: Settings,
    with_outputs: bool,
) -> list[Claim]:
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
            return checked_actions(answer, len(rows[part]))

        actions = call_agent(name, deals[rows], ask)
        if outputs:
            outputs.add(rows, getattr(agent, "last_outputs", None))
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
        loss = LOSS_OF.get(reason, replay.ILLEGAL_ACTION)
        claims.append(Claim(moves, None if looked_ahead else steps, loss, details[row]))
    return claims


def act_in_own_env(
    player: Player,
    own_env: OwnEnv,
    deals: Array,
    starts: list[Board],
    settings: Settings,
    with_outputs: bool,
) -> list[Claim]:
    """Play in the agent's wrapped env. Only the moves that reach the FreeCell env count."""
    name, agent, record = player
    rules = settings.rules_of(record, plans=False).replace(autoplay=record.autoplay)
    takes_games = "games" in parameters_of(agent)
    has_our_actions = own_env.action_space == Discrete(N_ACTIONS)
    keeps_outputs = with_outputs and record.estimate and record.autoplay and has_our_actions
    outputs = NetworkOutputs()
    chosen: list[list[Any]] = [[] for _ in starts]
    acting, stepping = Watch(), Watch()

    def choose(turn: Turn) -> Sequence[Any]:
        def ask(part: slice) -> Sequence[Any]:
            rows = turn.rows[part]
            observations = own_env.batched(turn.observations[part])
            keywords = {"games": rows.copy()} if takes_games else {}
            with acting.counting():
                answer = agent.act(observations, turn.masks[part].copy(), **keywords)
            return _checked_in_space(answer, own_env.action_space, len(rows))

        actions = call_agent(name, deals[turn.rows], ask)
        if keeps_outputs:
            outputs.add(turn.rows, getattr(agent, "last_outputs", None))
            for row, action in zip(turn.rows.tolist(), actions, strict=True):
                chosen[row].append(action)
        return actions

    dealer = Dealer(deals.tolist(), rules)
    try:
        with own_env.opened(dealer) as copies, stepping.counting():
            play_in(copies, choose)
    except AgentError:
        raise
    except Exception as error:
        raise agent_error(name, deals[dealer.latest_row], error, "its env raised ") from error

    n_decisions = sum(len(game.actions) for game in dealer.games)
    stepping.moves -= acting.moves
    looked_ahead = acting.looked_ahead(n_decisions) or stepping.looked_ahead(n_decisions)
    claims = []
    for row, (start, game) in enumerate(zip(starts, dealer.games, strict=True)):
        is_illegal = game.end_reason == EndReason.ILLEGAL_ACTION
        made = np.array(game.actions[:-1] if is_illegal else game.actions, np.int64)
        details = {}
        if is_illegal:
            details["illegal_move"] = _why_illegal(deals[row], game.actions, rules)
        if keeps_outputs and chosen[row] == game.actions:
            details |= outputs.of_game(row, len(made), is_won=game.end_reason == EndReason.WON)
        loss = LOSS_OF.get(EndReason(game.end_reason), replay.ILLEGAL_ACTION)
        nodes = None if looked_ahead else len(game.actions)
        claims.append(Claim(_written(start, made, rules), nodes, loss, details))
    return claims


def _why_illegal(deal: int, actions: list[int], rules: Rules) -> str:
    """Why the last of a game's actions is illegal."""
    game = games_of(np.array([deal]), rules, illegal_action="ignore")
    for action in actions[:-1]:
        game.step([action])
    return f"action {actions[-1]}: {game.why_illegal(0, actions[-1]) or 'no move was read'}"


def _written(start: Board, actions: Array, rules: Rules) -> Array:
    if rules.autoplay:
        return spell_out_packed(positions_of([start]), actions, rules)
    game = Game(start, autoplay=False)
    for action in actions.tolist():
        game.play(game.board.move(action))
    return pack_all(game.moves)


def _checked_in_space(answer: Any, space: Space[Any], wanted: int) -> Sequence[Any]:
    """Split a batch of actions, in a vector env's form, into an action for each game."""
    if isinstance(space, Discrete):
        first = int(space.start)
        return list(checked_actions(answer, wanted, range(first, first + int(space.n))))
    actions = list(iterate(batch_space(space, 1), answer))
    if len(actions) != wanted:
        raise NonsenseError(f"act must return one action for each of its {wanted} game(s)")
    return actions


class NetworkOutputs:
    def __init__(self, least_probability: float = 0.005) -> None:
        self._least_probability = least_probability
        self._values: defaultdict[int, list[float]] = defaultdict(list)
        self._probabilities: defaultdict[int, list[list[int]]] = defaultdict(list)

    def add(self, rows: Array, outputs: tuple[Array, Array] | None) -> None:
        """Record `last_outputs`: probabilities (n, 260), and values or distances (n,)."""
        if outputs is None or len(outputs[1]) != len(rows):
            return
        probabilities, values = outputs
        owners, actions = np.nonzero(probabilities >= self._least_probability)
        thousandths = np.rint(1000 * probabilities[owners, actions]).astype(np.int64)
        pairs = np.column_stack([actions, thousandths]).ravel().tolist()
        ends = (2 * np.cumsum(np.bincount(owners, minlength=len(rows)))).tolist()
        rounded = values.astype(float).round(_DIGITS).tolist()
        for row, value, start, end in zip(rows.tolist(), rounded, [0, *ends], ends, strict=False):
            self._values[row].append(value)
            self._probabilities[row].append(pairs[start:end])

    def of_game(self, row: int, n_decisions: int, is_won: bool) -> dict[str, Any]:
        """A game's fields for games.jsonl. Probabilities are kept only for a loss's post-mortem."""
        values, chances = self._values[row][:n_decisions], self._probabilities[row][:n_decisions]
        if len(values) < n_decisions:
            return {}
        return {"values": values} if is_won else {"values": values, "chances": chances}
