"""Games in text: prompts, replies, retries and their transcripts."""

import numpy as np

from fcgym.arrays import Array
from fcgym.env.actions import WrittenAction
from fcgym.env.batch import GameBatch
from fcgym.env.text import action_for, describe, legal_moves, move_in
from fcgym.errors import IllegalMoveError, InvalidMoveError
from fcgym.evaluation.agent import Agent, parameters_of
from fcgym.evaluation.asking import NonsenseError, asked
from fcgym.game.move import Move


class Conversation:
    """Chooses actions for `GameBatch.play_out` by asking a text agent."""

    def __init__(self, agent: Agent, name: str, deals: Array, retries: int) -> None:
        self._agent, self._name, self._deals, self._retries = agent, name, deals, retries
        self._parameters = parameters_of(agent)
        self.decisions: list[list[Move]] = [[] for _ in deals]
        self.transcripts: list[list[dict[str, str | None]]] = [[] for _ in deals]

    def __call__(self, games: GameBatch, rows: Array) -> list[int]:
        masks = games.masks()
        actions = [WrittenAction(illegal) for illegal in masks.argmin(axis=1).tolist()]
        refusals = dict.fromkeys(range(len(games)), "")
        for _ in range(1 + self._retries):
            waiting = list(refusals)
            prompts = [
                describe(games.board(i), legal_moves(games, i), refusals[i], chat=True)
                for i in waiting
            ]
            replies = self._replies(prompts, masks[waiting], rows[waiting])
            for i, prompt, reply in zip(waiting, prompts, replies, strict=True):
                move = None
                try:
                    actions[i] = action_for(games, i, move := move_in(reply))
                    self.decisions[rows[i]].append(move)
                    del refusals[i]
                except (InvalidMoveError, IllegalMoveError) as error:
                    refusals[i] = f"{move}: {error}" if move else str(error)
                turn = {"prompt": prompt, "reply": reply, "refusal": refusals.get(i)}
                self.transcripts[rows[i]].append(turn)
            if not refusals:
                break
        return list(actions)

    def _replies(self, prompts: list[str], masks: Array, rows: Array) -> list[str]:
        takes_masks = self._parameters[1:2] not in ([], ["games"])

        def ask(part: slice) -> list[str]:
            arguments = (prompts[part], masks[part])[: 1 + takes_masks]
            keywords = {"games": rows[part].copy()} if "games" in self._parameters else {}
            replies = self._agent.act(*arguments, **keywords)  # type: ignore[arg-type]
            wanted = len(rows[part])
            if not isinstance(replies, list | tuple | np.ndarray) or len(replies) != wanted:
                raise NonsenseError(f"act must return a list of {wanted} replies")
            for row, reply in enumerate(replies):
                if not isinstance(reply, str):
                    raise NonsenseError(f"a reply is text, not {type(reply).__name__}", row)
            return [str(reply) for reply in replies]

        return asked(self._name, self._deals[rows], ask)
