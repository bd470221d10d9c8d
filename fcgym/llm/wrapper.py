"""The text game as a Gymnasium wrapper."""

import string
from typing import Any, SupportsFloat

import gymnasium as gym
from gymnasium import spaces

from fcgym.env.single import FreeCellEnv
from fcgym.errors import InvalidMoveError, whole_number
from fcgym.game.formats.move_list import parse_moves
from fcgym.game.move import Move
from fcgym.llm.game import Reply, TextGame
from fcgym.llm.prompts import Prompting, moves_line, refusal_lines
from fcgym.llm.reading import move_in
from fcgym.llm.text_space import SharedText

_Info = dict[str, Any]
_LONGEST_PROMPT = 4096


class TextWrapper(gym.Wrapper[str, str, Any, Any], gym.utils.RecordConstructorArgs):
    """The board and its legal moves as text, with one move in notation as the action.

    Text that is not a legal move is an illegal action, and `info["illegal_reason"]` and the next
    observation say why. It never raises, so `illegal_action="raise"` acts as `"ignore"`.

    Args:
        env: a single FreeCell env. Any other raises TypeError.
        chat: the text also states the rules, and the move is picked out of any reply.
        prompt: your own text, in which {rules}, {board} and {moves} are filled in. It sets `chat`.
        legal_moves: whether the text lists them.
        history: state the rules only in a game's first text, for callers that keep the chat.
        retries: so many refused replies in a row do not reach the env, and are no step.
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
        self._prompting = Prompting(prompt, legal_moves, history)
        settings: dict[str, Any] = vars(self._prompting) | {"chat": chat, "retries": retries}
        gym.utils.RecordConstructorArgs.__init__(self, **settings)
        super().__init__(env)
        if not isinstance(env.unwrapped, FreeCellEnv):
            raise TypeError("TextWrapper needs a single FreeCell env")
        self._cards = env.unwrapped
        self._chat = chat or prompt is not None
        self._retries = whole_number("retries", retries, 0, 100)
        self._text: TextGame | None = None
        self._info: _Info = {}

        own = prompt or ""
        longest = _LONGEST_PROMPT * (1 + own.count("{")) + len(own) if self._chat else 2048
        charset = string.printable + "".join(sorted(set(own) - set(string.printable)))
        self.observation_space = SharedText(longest, charset=charset)
        self.action_space = spaces.Text(64, min_length=0, charset=string.printable)

    def reset(self, *, seed: int | None = None, options: _Info | None = None) -> tuple[str, _Info]:
        """Start a game, as the env does."""
        _, self._info = self.env.reset(seed=seed, options=options)
        self._text = None
        return self._describe("")

    def step(self, action: str | None) -> tuple[str, SupportsFloat, bool, bool, _Info]:
        """Play the move in a text."""
        text = self._text_game()
        was_over = text.game.over[0]
        turn = text.take_turn(Reply(action))
        del text.turns[:-1]  # the caller keeps the history
        reward: SupportsFloat = 0.0
        terminated = truncated = False
        if turn.action is not None or text.has_forfeited or was_over:
            illegal = int(self._cards.action_masks().argmin())
            with self._cards.playing_as_written(turn.move):
                outcome = self.env.step(illegal if turn.action is None else turn.action)
            _, reward, terminated, truncated, self._info = outcome
        else:
            self._info = self._info | {"illegal_action": True}
        reason = (turn.refusal or "") if self._info["illegal_action"] else ""
        shown, info = self._describe(reason)
        return shown, reward, terminated, truncated, info

    def _text_game(self) -> TextGame:
        """It follows the env, which the caller may have restored meanwhile."""
        if self._text is None:
            read = move_in if self._chat else _only_move
            self._text = TextGame(self._cards.games, self._prompting, self._retries, read)
        else:
            self._text.game = self._cards.games
        return self._text

    def _describe(self, reason: str) -> tuple[str, _Info]:
        text = self._text_game()
        moves = text.legal_moves()
        if self._chat:
            shown = text.prompt()
        else:
            listed = [moves_line(moves)] if self._prompting.legal_moves else []
            shown = "\n".join([str(self._cards.board), *listed, *refusal_lines(reason)])
        return shown, self._info | {"legal_moves": moves, "illegal_reason": reason}


def _only_move(action: str) -> Move:
    moves = parse_moves(action)
    if len(moves) != 1:
        raise InvalidMoveError(f"expected one move, not {len(moves)}")
    return moves[0]
