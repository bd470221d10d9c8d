"""Gymnasium wrappers: the mask inside the observation, and the game as text."""

import string
from typing import Any, SupportsFloat, overload

import gymnasium as gym
import numpy as np
from gymnasium import spaces
from gymnasium.vector import VectorEnv, VectorWrapper
from gymnasium.vector.utils import batch_space
from numpy.typing import DTypeLike

from fcgym.arrays import Array
from fcgym.env.single import FreeCellEnv, WrittenAction
from fcgym.env.text.game import Reply, TextGame
from fcgym.env.text.prompts import Prompting, moves_line, refusal_line
from fcgym.env.text.reading import move_in, only_move
from fcgym.env.text.space import SharedText
from fcgym.kernels.rules import N_ACTIONS

_Env = gym.Env[Any, Any]
_VectorEnv = VectorEnv[Any, Any, Any]
_Info = dict[str, Any]
_LONGEST_PROMPT = 4096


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
    """Wrap a single or vector env so that each observation is a dict that includes the action mask.

    The wrapper still offers `action_masks()`.

    Args:
        env: a FreeCell env, single or vector.
        observation_key: the key of the original observation.
        mask_key: the key of the mask, which has shape (260,) for each game.
        mask_dtype: the dtype of the mask.

    Raises:
        ValueError: if the two keys are equal.
    """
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

    def action_masks(self) -> Array:
        return np.asarray(self.env.get_wrapper_attr("action_masks")())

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

    def action_masks(self) -> Array:
        beneath: Any = self.env
        while isinstance(beneath, VectorWrapper) and not hasattr(beneath, "action_masks"):
            beneath = beneath.env
        if hasattr(beneath, "action_masks"):
            return np.asarray(beneath.action_masks())
        return np.stack(beneath.call("action_masks"))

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
    """A wrapper whose observations and actions are text, for language models.

    An observation shows the board and its legal moves. An action is one move in notation, such as
    "3a". Text that is not a legal move is an illegal action, and `info["illegal_reason"]` and the
    next observation say why. Such text never raises, so `illegal_action="raise"` acts as
    `"ignore"`. `info["legal_moves"]` lists the legal moves.

    Args:
        env: a single FreeCell env. Any other raises TypeError.
        chat: also state the rules in the observation, and read the move from a model's whole reply.
        prompt: your own template, in which {rules}, {board} and {moves} are filled in. It must have
            {board}, and it turns `chat` on.
        legal_moves: whether the observation lists the legal moves.
        history: state the rules only in a game's first observation, for callers that keep the
            conversation.
        retries: how many refused replies in a row are allowed before one reaches the env as an
            illegal action. Those before it do not count as steps.
    """

    env: gym.Env[Any, Any]

    def __init__(
        self,
        env: gym.Env[Any, Any],
        chat: bool = False,
        *,
        prompt: str | None = None,
        legal_moves: bool = True,
        history: bool = False,
        retries: int = 0,
    ) -> None:
        self._prompting = Prompting(prompt, legal_moves, history, retries)
        settings: dict[str, Any] = {"chat": chat, **self._prompting.as_keywords()}
        gym.utils.RecordConstructorArgs.__init__(self, **settings)
        super().__init__(env)
        if not isinstance(env.unwrapped, FreeCellEnv):
            raise TypeError("TextWrapper needs a single FreeCell env")
        self._cards = env.unwrapped
        self._chat = chat or prompt is not None
        self._text: TextGame | None = None
        self._info: _Info = {}

        own = prompt or ""
        longest = _LONGEST_PROMPT * (1 + own.count("{")) + len(own) if self._chat else 2048
        charset = string.printable + "".join(sorted(set(own) - set(string.printable)))
        self.observation_space = SharedText(longest, charset=charset)
        self.action_space = spaces.Text(64, min_length=0, charset=string.printable)

    def reset(self, *, seed: int | None = None, options: _Info | None = None) -> tuple[str, _Info]:
        """Start a new game as the wrapped env does, and return its text observation and info."""
        _, self._info = self.env.reset(seed=seed, options=options)
        self._text = None
        return self._describe("")

    def step(self, action: str | None) -> tuple[str, SupportsFloat, bool, bool, _Info]:
        """Play the move that the text `action` gives, and return Gymnasium's five step results."""
        text = self._text_game()
        turn = text.read(Reply(action))
        del text.turns[:-1]  # the caller keeps the history
        reward: SupportsFloat = 0.0
        terminated = truncated = False
        if turn.action is not None or text.has_forfeited or text.game.over[0]:
            number = turn.action
            if number is None:
                number = int(self._cards.action_masks().argmin())  # an illegal one
            written = WrittenAction(number)
            written.move = turn.move
            _, reward, terminated, truncated, self._info = self.env.step(written)
        else:
            self._info = self._info | {"illegal_action": True}
        reason = (turn.refusal or "") if self._info["illegal_action"] else ""
        shown, info = self._describe(reason)
        return shown, reward, terminated, truncated, info

    def _text_game(self) -> TextGame:
        """Rebind the TextGame on each call, so that a copied wrapper reads its own env's game."""
        game = self._cards._game.shared()
        if self._text is None:
            self._text = TextGame(game, self._prompting, move_in if self._chat else only_move)
        self._text.game = game
        return self._text

    def _describe(self, reason: str) -> tuple[str, _Info]:
        text = self._text_game()
        moves = text.legal_moves()
        if self._chat:
            shown = text.prompt(moves)
        else:
            listed = [moves_line(moves)] if self._prompting.legal_moves else []
            refused = [refusal_line(reason)] if reason else []
            shown = "\n".join([str(self._cards.board), *listed, *refused])
        return shown, self._info | {"legal_moves": moves, "illegal_reason": reason}
