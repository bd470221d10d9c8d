"""GameBatch, and over it the single env, the vector env, adapters, wrappers and the tasks."""

from fcgym.env.observations import CARD_FEATURE_SCALES, CARD_FEATURES, decode, observe
from fcgym.env.options import EndReason
from fcgym.env.planning import Children, children
from fcgym.env.single import FreeCellEnv
from fcgym.env.symmetry import SUIT_SWAPS, swap_actions, swap_masks, swap_observations
from fcgym.env.tasks import TASKS
from fcgym.env.vector import FreeCellVectorEnv
from fcgym.env.wrappers import TextWrapper, mask_in_observation

__all__ = [
    "CARD_FEATURES",
    "CARD_FEATURE_SCALES",
    "SUIT_SWAPS",
    "TASKS",
    "Children",
    "EndReason",
    "FreeCellEnv",
    "FreeCellVectorEnv",
    "TextWrapper",
    "children",
    "decode",
    "mask_in_observation",
    "observe",
    "swap_actions",
    "swap_masks",
    "swap_observations",
]
