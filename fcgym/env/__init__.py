"""FreeCell-v0: the single env, the vector env, the SB3 adapter and wrappers."""

from fcgym.env.observations import CARD_FEATURES, decode, observe
from fcgym.env.options import EndReason
from fcgym.env.planning import Children, children
from fcgym.env.single import FreeCellEnv
from fcgym.env.symmetry import SUIT_SWAPS, swap_actions, swap_masks, swap_observations
from fcgym.env.vector import FreeCellVectorEnv
from fcgym.env.wrappers import TextWrapper, mask_in_observation

__all__ = [
    "CARD_FEATURES",
    "SUIT_SWAPS",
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
