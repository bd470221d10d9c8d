"""Pins an env to one deal, and records the actions that reach the env through any wrappers."""

import dataclasses
from typing import Any

from fcgym.env.options import MAX_STEPS, EndReason

_MOST_RESETS = 1000


@dataclasses.dataclass
class RecordedGame:
    actions: list[int] = dataclasses.field(default_factory=list)
    """If an illegal action ended the game, that action is the last."""
    end_reason: int = EndReason.PLAYING

    @property
    def has_ended(self) -> bool:
        return bool(self.end_reason) or len(self.actions) >= MAX_STEPS

    def add(self, action: int, end_reason: int, is_illegal: bool) -> None:
        if not self.has_ended:
            self.actions.append(action)
            self.end_reason = EndReason.ILLEGAL_ACTION if is_illegal else end_reason


@dataclasses.dataclass
class Recorder:
    """Makes every reset of an env start this deal, whatever the reset's seed and options."""

    deal: int
    free_cells: int
    ranks: int
    game: RecordedGame = dataclasses.field(default_factory=RecordedGame)
    """The game since the latest reset."""
    n_resets: int = 0

    def restart(self) -> tuple[int, dict[str, Any]]:
        """The seed and the options for a reset."""
        self.n_resets += 1
        if self.n_resets > _MOST_RESETS:
            raise ValueError("a wrapper resets again and again for another deal than this one")
        self.game = RecordedGame()
        return self.deal, {"deal": self.deal, "free_cells": self.free_cells, "ranks": self.ranks}

    def go_back(self, deal: int, n_steps: int, end_reason: int) -> None:
        """Rewind the record after the env has restored a saved game."""
        if deal != self.deal or n_steps > len(self.game.actions):
            raise ValueError("a wrapper restores a saved game that is no part of this one")
        del self.game.actions[n_steps:]
        self.game.end_reason = end_reason
