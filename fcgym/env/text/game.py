"""One game in text, turn by turn. The wrapper, the harness and Inspect all play through it."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from fcgym.env.batch import GameBatch
from fcgym.env.text.marks import CutOffError
from fcgym.env.text.prompts import ONE_CALL, Prompting, refusal_line
from fcgym.env.text.reading import move_in
from fcgym.errors import IllegalMoveError, InvalidMoveError
from fcgym.game.board import packed_moves, raw_action
from fcgym.game.move import Move, notation_of
from fcgym.game.rules import Rules

LEGAL, ILLEGAL, UNREAD, CUT_OFF = OUTCOMES = ("legal", "illegal", "unread", "cut off")
CONTEXT_FULL = "context full"
"""The outcome of a game's last turn, if it got no reply."""
NO_TEXT = "(no answer)"
"""Stands in the history for an empty reply, which some servers refuse."""
Message = dict[str, str]


class Reply(NamedTuple):
    """A language model's reply to one prompt, with its token counts and other metadata.

    A text agent may return a `Reply` in place of a string, so that the results count its tokens.
    """

    text: str | None
    """The reply's text, or None if the model gave none, as when reasoning used up its tokens."""
    prompt_tokens: int = 0
    """The number of tokens that the model read."""
    completion_tokens: int = 0
    """The number of tokens that the model wrote, including its reasoning."""
    reasoning: str | None = None
    """The model's reasoning, if returned separately. It is stored, but never read for a move."""
    cut_off: bool = False
    """Whether the reply reached the token limit. A reply that was cut off counts as no answer."""
    context_full: bool = False
    """Whether the prompt was too long for the model to reply at all, which ends the game."""
    model: str | None = None
    """The name of the model that answered, as the server reports it."""
    server_said: str | None = None
    """The server's explanation of why the reply has no text or was cut off."""

    def stored(self) -> dict[str, Any]:
        """Return the reply as the dict that results store.

        The key "reply" has the text. Empty fields, `cut_off` and `context_full` are left out.
        """
        counted = ("prompt_tokens", "completion_tokens", "reasoning", "model", "server_said")
        known = {name: getattr(self, name) for name in counted if getattr(self, name)}
        return {"reply": self.text, **known}


class Turn(NamedTuple):
    prompt: str
    reply: Reply
    outcome: str
    refusal: str | None = None
    move: Move | None = None
    """None if the reply was refused."""
    action: int | None = None

    def stored(self) -> dict[str, Any]:
        """The turn as an entry of a game's `transcript`."""
        verdict = {"outcome": self.outcome, "refusal": self.refusal}
        return {"prompt": self.prompt, **self.reply.stored(), **verdict}


class TextGame:
    """Plays `game`, a batch of one, in place. `read_move` extracts the move from a reply's text."""

    def __init__(
        self, game: GameBatch, prompting: Prompting, read_move: Callable[[Any], Move] = move_in
    ) -> None:
        self.game = game
        self.turns: list[Turn] = []
        self._prompting = prompting
        self._read_move = read_move
        self._refusals = 0
        """The number of replies refused since the last move."""

    @property
    def is_context_full(self) -> bool:
        return bool(self.turns) and self.turns[-1].outcome == CONTEXT_FULL

    @property
    def has_forfeited(self) -> bool:
        """Whether the last reply was refused with no retry left."""
        return self._refusals > 0 and self._refusals % (self._prompting.retries + 1) == 0

    @property
    def has_ended(self) -> bool:
        is_stuck = self.has_forfeited or self.is_context_full
        return bool(is_stuck or self.game.over[0] or self.game.truncated[0])

    @property
    def moves(self) -> list[Move]:
        """The decisions so far."""
        return [turn.move for turn in self.turns if turn.move is not None]

    def legal_moves(self) -> list[str]:
        return [*map(notation_of, packed_moves(self.game.board(0), self.game.masks()[0]))]

    def prompt(self, legal_moves: list[str] | None = None) -> str:
        """The next prompt. Pass `legal_moves`, if already known, to save listing them again."""
        board = self.game.board(0)
        rules = _rules_of_game(self.game.rules, len(board.cells), self.game.ranks.item())
        moves = self.legal_moves() if legal_moves is None else legal_moves
        text = self._prompting.text(board, rules, moves, is_first=not self.turns)
        if not self._refusals:
            return text
        last = self.turns[-1]
        if last.outcome == UNREAD and self._prompting.tools:
            return f"{text}\n{ONE_CALL}"
        return f"{text}\n{refusal_line(last.refusal or '', last.outcome == ILLEGAL)}"

    def messages(self) -> list[Message]:
        """The conversation, which ends with the prompt."""
        messages = []
        for turn in self.turns if self._prompting.history else ():
            messages.append({"role": "user", "content": turn.prompt})
            said = turn.reply.text or ""
            messages.append({"role": "assistant", "content": said if said.strip() else NO_TEXT})
        return [*messages, {"role": "user", "content": self.prompt()}]

    def take_turn(self, reply: Reply) -> None:
        """Record a reply, and play its move, if legal, to the exact pile that the move names."""
        turn = self.read(reply, self.prompt())
        if turn.move is not None:
            self.game.step(np.array([turn.action]), [turn.move.target])

    def read(self, reply: Reply, prompt: str = "") -> Turn:
        """Judge and record a reply, without playing its move."""
        turn = self._judged(prompt, reply)
        self._refusals = 0 if turn.outcome == LEGAL else self._refusals + 1
        self.turns.append(turn)
        return turn

    def _judged(self, prompt: str, reply: Reply) -> Turn:
        if reply.context_full:
            return Turn(prompt, reply, CONTEXT_FULL, "the prompt is too long for the model")
        try:
            if reply.cut_off:
                raise CutOffError
            move = self._read_move(reply.text)
        except CutOffError as error:
            return Turn(prompt, reply, CUT_OFF, str(error))
        except InvalidMoveError as error:
            return Turn(prompt, reply, UNREAD, str(error))
        board = self.game.board(0)
        try:
            action = raw_action(board, move)
            if self.game.masks()[0, action]:
                return Turn(prompt, reply, LEGAL, None, move, action)
            board.move(action)  # the board's own reason goes first
        except IllegalMoveError as error:
            return Turn(prompt, reply, ILLEGAL, f"{move}: {error}")
        return Turn(prompt, reply, ILLEGAL, f"{move}: {self.game.why_illegal(0, action)}")


@functools.cache
def _rules_of_game(rules: Rules, free_cells: int, ranks: int) -> Rules:
    return rules.replace(free_cells=free_cells, ranks=ranks)
