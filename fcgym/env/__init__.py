"""FreeCell's Gymnasium envs, with their tasks, wrappers, observations and action constants."""

from fcgym.env.observations import CARD_FEATURE_SCALES, CARD_FEATURES, OBSERVATIONS, decode, observe
from fcgym.env.options import MAX_STEPS, EndReason
from fcgym.env.planning import Children, children
from fcgym.env.single import FreeCellEnv, SavedGame
from fcgym.env.symmetry import SUIT_SWAPS, swap_actions, swap_masks, swap_observations
from fcgym.env.tasks import TASKS, Task
from fcgym.env.vector import FreeCellVectorEnv
from fcgym.env.wrappers import TextWrapper, mask_in_observation
from fcgym.kernels.cards import N_CARDS, N_RANKS, N_SUITS
from fcgym.kernels.position import CELL, FOUNDATION, TABLE
from fcgym.kernels.rules import (
    N_ACTIONS,
    N_KINDS,
    TO_CELL,
    TO_EMPTY_COLUMN,
    TO_HOME,
    TO_MAJOR_HOST,
    TO_MINOR_HOST,
)

__all__ = [
    "CARD_FEATURES",
    "CARD_FEATURE_SCALES",
    "CELL",
    "FOUNDATION",
    "MAX_STEPS",
    "N_ACTIONS",
    "N_CARDS",
    "N_KINDS",
    "N_RANKS",
    "N_SUITS",
    "OBSERVATIONS",
    "SUIT_SWAPS",
    "TABLE",
    "TASKS",
    "TO_CELL",
    "TO_EMPTY_COLUMN",
    "TO_HOME",
    "TO_MAJOR_HOST",
    "TO_MINOR_HOST",
    "Children",
    "EndReason",
    "FreeCellEnv",
    "FreeCellVectorEnv",
    "SavedGame",
    "Task",
    "TextWrapper",
    "children",
    "decode",
    "mask_in_observation",
    "observe",
    "swap_actions",
    "swap_masks",
    "swap_observations",
]
