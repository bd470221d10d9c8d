"""Wrappers: the mask inside the observation, and the game as text."""

import string
from typing import Any, SupportsFloat, overload

import gymnasium as gym
import numpy as np
from gymnasium import spaces
from gymnasium.vector import VectorEnv, VectorWrapper
from gymnasium.vector.utils import batch_space
from numpy.typing import DTypeLike

from fcgym.arrays import Array
from fcgym.env.actions import WrittenAction
from fcgym.env.single import FreeCellEnv
from fcgym.env.text import action_for, describe, legal_moves, move_in
from fcgym.env.text_space import SharedText
from fcgym.errors import IllegalMoveError, InvalidMoveError
from fcgym.game.constants import N_ACTIONS
from fcgym.game.formats.move_list import parse_moves
from fcgym.game.move import Move

_Env = gym.Env[Any, Any]
_VectorEnv = VectorEnv[Any, Any, Any]
_Info = dict[str, Any]


@overload
def mask_in_observation(
    env: _Env, observation_key: str = ..., mask_key: str = ..., mask_dtype: DTypeLike = ...
) -> _Env: ...
@overload
def mask_in_observation(
    env: _VectorEnv, observation_key: str = ..., mask_key: str = ..., mask_dtype: DTypeLike = ...
) -> _VectorEnv: ...
def mask_in_observation(
    env: _Env | _VectorEnv,
    observation_key: str = "observation",
    mask_key: str = "action_mask",
    mask_dtype: DTypeLike = np.bool_,
) -> _Env | _VectorEnv:
    """Wrap a single or a vector env so that its observation is a Dict with the mask in it."""
    if observation_key == mask_key:
        raise ValueError(f"the observation and the mask cannot share the key {mask_key!r}")
    if isinstance(env, VectorEnv):
        return _VectorMaskInObservation(env, _Layout(observation_key, mask_key, mask_dtype))
    return _MaskInObservation(env, observation_key, mask_key, mask_dtype)


class _Layout:
    def __init__(self, observation_key: str, mask_key: str, mask_dtype: DTypeLike) -> None:
        self._keys = observation_key, mask_key
        self._dtype: Any = np.dtype(mask_dtype)

    def space(self, observation_space: gym.Space[Any]) -> spaces.Dict:
        mask_space = spaces.Box(0, 1, (N_ACTIONS,), self._dtype)
        return spaces.Dict(dict(zip(self._keys, (observation_space, mask_space), strict=True)))

    def join(self, observation: Any, mask: Array) -> dict[str, Any]:
        return dict(zip(self._keys, (observation, mask.astype(self._dtype)), strict=True))


class _MaskInObservation(gym.Wrapper[Any, Any, Any, Any], gym.utils.RecordConstructorArgs):
    def __init__(
        self, env: _Env, observation_key: str, mask_key: str, mask_dtype: DTypeLike
    ) -> None:
        gym.utils.RecordConstructorArgs.__init__(
            self,
            observation_key=observation_key,
            mask_key=mask_key,
            mask_dtype=np.dtype(mask_dtype).name,
        )
        super().__init__(env)
        self._layout = _Layout(observation_key, mask_key, mask_dtype)
        self.observation_space = self._layout.space(env.observation_space)

    def reset(self, *, seed: int | None = None, options: _Info | None = None) -> tuple[Any, _Info]:
        observation, info = self.env.reset(seed=seed, options=options)
        return self._layout.join(observation, info["action_mask"]), info

    def step(self, action: Any) -> tuple[Any, SupportsFloat, bool, bool, _Info]:
        observation, reward, terminated, truncated, info = self.env.step(action)
        joined = self._layout.join(observation, info["action_mask"])
        return joined, reward, terminated, truncated, info


class _VectorMaskInObservation(VectorWrapper):
    def __init__(self, env: _VectorEnv, layout: _Layout) -> None:
        super().__init__(env)
        self._layout = layout
        self.autoreset_mode = env.metadata.get("autoreset_mode")  # TorchRL looks for it here
        self.single_observation_space = layout.space(env.single_observation_space)
        self.observation_space = batch_space(self.single_observation_space, env.num_envs)
        self._masks = np.zeros((env.num_envs, N_ACTIONS), np.int8)

    def reset(self, *, seed: Any = None, options: _Info | None = None) -> tuple[Any, _Info]:
        observations, info = self.env.reset(seed=seed, options=options)
        # After a partial reset, Gymnasium's own vector envs report only the games that restarted.
        self._masks = np.where(info["_action_mask"][:, None], info["action_mask"], self._masks)
        return self._layout.join(observations, self._masks), info

    def step(self, actions: Any) -> tuple[Any, Any, Any, Any, _Info]:
        observations, rewards, terminated, truncated, info = self.env.step(actions)
        self._masks = info["action_mask"]
        for index in np.flatnonzero(info.get("_final_obs", ())):
            last_mask = info["final_info"]["action_mask"][index]
            info["final_obs"][index] = self._layout.join(info["final_obs"][index], last_mask)
        return self._layout.join(observations, self._masks), rewards, terminated, truncated, info


class TextWrapper(gym.Wrapper[str, str, Any, Any], gym.utils.RecordConstructorArgs):
    """The board and its legal moves as text, with one move in notation as the action.

    Text that is not a legal move is an illegal action, and `info["illegal_reason"]` and the next
    observation say why. It never raises, so `illegal_action="raise"` acts as `"ignore"`.
    With `chat`, the text also states the rules, and the move is picked out of any reply.
    """

    env: _Env

    def __init__(self, env: _Env, chat: bool = False) -> None:
        gym.utils.RecordConstructorArgs.__init__(self, chat=chat)
        super().__init__(env)
        if not isinstance(env.unwrapped, FreeCellEnv):
            raise TypeError("TextWrapper needs a single FreeCell env")
        self._game, self._chat = env.unwrapped, chat
        self.observation_space = SharedText(4096 if chat else 2048, charset=string.printable)
        self.action_space = spaces.Text(64, min_length=0, charset=string.printable)

    def reset(self, *, seed: int | None = None, options: _Info | None = None) -> tuple[str, _Info]:
        _, info = self.env.reset(seed=seed, options=options)
        return self._describe(info, "")

    def step(self, action: str) -> tuple[str, SupportsFloat, bool, bool, _Info]:
        try:
            move = move_in(action) if self._chat else _only_move(action)
            written, reason = action_for(self._game.games, 0, move), ""
        except (InvalidMoveError, IllegalMoveError) as error:
            written, reason = WrittenAction(int(self._game.action_masks().argmin())), str(error)
        _, reward, terminated, truncated, info = self.env.step(written)
        shown, info = self._describe(info, reason if info["illegal_action"] else "")
        return shown, reward, terminated, truncated, info

    def _describe(self, info: _Info, reason: str) -> tuple[str, _Info]:
        moves = legal_moves(self._game.games, 0)
        shown = describe(self._game.board, moves, reason, self._chat)
        return shown, info | {"legal_moves": moves, "illegal_reason": reason}


def _only_move(action: str) -> Move:
    moves = parse_moves(action)
    if len(moves) != 1:
        raise InvalidMoveError(f"expected one move, not {len(moves)}")
    return moves[0]
