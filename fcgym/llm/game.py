"""One game in text, turn by turn. The wrapper, the harness and Inspect all play through it."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from fcgym.env.batch import GameBatch
from fcgym.errors import IllegalMoveError, InvalidMoveError
from fcgym.game.move import Move
from fcgym.llm.prompts import Prompting
from fcgym.llm.reading import move_in

DEFAULT_RETRIES = 2
Message = dict[str, str]


class Reply(NamedTuple):
    """What a text agent may return in place of a string, to have its tokens counted."""

    text: str | None
    """None if the model gave none, as when its reasoning used up the tokens."""
    prompt_tokens: int = 0
    """Those that the model read."""
    completion_tokens: int = 0
    """Those that it wrote, its reasoning included."""
    reasoning: str | None = None
    """If the server hands it over apart. It is stored, and never read for a move."""


class Turn(NamedTuple):
    prompt: str
    reply: Reply
    move: Move | None
    """None if the reply was refused."""
    action: int | None
    refusal: str | None

    def stored(self) -> dict[str, Any]:
        """As an entry of a game's `transcript`."""
        counted = {name: value for name, value in self.reply._asdict().items() if value}
        counted.pop("text", None)
        return {"prompt": self.prompt, "reply": self.reply.text, "refusal": self.refusal, **counted}


class TextGame:
    """It plays `game`, a batch of one, in place. `read` gets a reply's move."""

    def __init__(
        self,
        game: GameBatch,
        prompting: Prompting,
        retries: int = DEFAULT_RETRIES,
        read: Callable[[Any], Move] = move_in,
    ) -> None:
        self.game = game
        self.turns: list[Turn] = []
        self._prompting = prompting
        self._retries = retries
        self._read = read
        self._refusals = 0
        """Since the last move."""

    @property
    def has_forfeited(self) -> bool:
        """Its last reply was refused, and no retry is left."""
        return self._refusals > 0 and self._refusals % (self._retries + 1) == 0

    @property
    def has_ended(self) -> bool:
        return bool(self.has_forfeited or self.game.over[0] or self.game.truncated[0])

    @property
    def moves(self) -> list[Move]:
        """The decisions so far."""
        return [turn.move for turn in self.turns if turn.move is not None]

    def legal_moves(self) -> list[str]:
        board = self.game.board(0)
        return [str(board.move(action)) for action in np.flatnonzero(self.game.masks()).tolist()]

    def prompt(self) -> str:
        board = self.game.board(0)
        rules = self.game.rules.replace(free_cells=board.free_cells, ranks=int(self.game.ranks[0]))
        refusal = self.turns[-1].refusal if self.turns else None
        return self._prompting.text(board, rules, self.legal_moves(), refusal or "", not self.turns)

    def messages(self) -> list[Message]:
        """The conversation, which ends with the prompt."""
        messages = []
        for turn in self.turns if self._prompting.history else ():
            messages.append({"role": "user", "content": turn.prompt})
            messages.append({"role": "assistant", "content": turn.reply.text or ""})
        return [*messages, {"role": "user", "content": self.prompt()}]

    def take_turn(self, reply: Reply) -> Turn:
        """Make the reply's move as it is written, or note why not."""
        prompt = self.prompt()
        move = None
        try:
            move = self._read(reply.text)
            action = self._action_for(move)
        except (InvalidMoveError, IllegalMoveError) as error:
            self._refusals += 1
            turn = Turn(prompt, reply, None, None, f"{move}: {error}" if move else str(error))
        else:
            self._refusals = 0
            self.game.step([action], [move.target])
            turn = Turn(prompt, reply, move, action, None)
        self.turns.append(turn)
        return turn

    def _action_for(self, move: Move) -> int:
        action = self.game.board(0).action(move)
        if refusal := self.game.why_illegal(0, action):
            raise IllegalMoveError(refusal)
        return action
