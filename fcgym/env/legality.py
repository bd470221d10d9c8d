"""Action masks, the validation of actions, and the reason why an action is illegal."""

from typing import Any

import numpy as np

from fcgym.arrays import Array
from fcgym.env.state import State
from fcgym.errors import IllegalMoveError, whole_number
from fcgym.game.board import board_at, legal_masks
from fcgym.game.game import STRAIGHT_HOME_AGAIN
from fcgym.game.refusals import why_not_an_action
from fcgym.kernels import episodes
from fcgym.kernels.rules import N_ACTIONS

SEVERAL_CARDS = "that moves several cards, and supermoves are off"
REPEAT = "that position has come up before, and mask_repeats is on"


def load_actions(state: State, actions: Any) -> None:
    """Validate an action for each game, and store the actions for `State.step`."""
    given = np.asarray(actions)
    if given.shape != (len(state),) or (given.dtype.kind not in "iu" and len(given)):
        raise ValueError(
            f"expected {len(state)} integer actions, not {given.dtype} of shape {given.shape}"
        )
    numbers = given.astype(np.int64, order="C")
    refuse_illegal = state.options.illegal_action == "raise"
    row = episodes.load_actions(state.episodes, numbers, refuse_illegal)
    if row >= 0:
        action = given[row].item()
        where = f" in env {row}" if len(state) > 1 else ""
        reason = why_illegal(state.take(np.array([row])), action)
        raise IllegalMoveError(f"action {action}{where}: {reason}")


def action_masks(state: State) -> Array:
    """bool (n, 260). A finished game allows action 0: libraries need one to sample."""
    masks = np.empty((len(state), N_ACTIONS), np.bool_)
    episodes.write_masks(state.episodes, masks)
    return masks


def why_illegal(game: State, action: int) -> str | None:
    """Explain a masked action of a single game, by adding rules until one forbids the action."""
    action = whole_number("an action", action, 0, N_ACTIONS - 1)
    position, rules = game.positions, game.rules
    end_reason = game.episodes["end_reason"][0]
    if end_reason == episodes.PLAYING and action_masks(game)[0, action]:
        return None
    on_a_board = rules.replace(autoplay=False, supermoves=True)
    if not legal_masks(position, on_a_board)[0, action]:
        return why_not_an_action(position, action, rules)
    if not legal_masks(position, rules.replace(supermoves=True))[0, action]:
        return STRAIGHT_HOME_AGAIN
    if not legal_masks(position, rules)[0, action]:
        return SEVERAL_CARDS
    if end_reason == episodes.ILLEGAL_ACTION or board_at(position).is_won:
        return "the game is over"
    return REPEAT
