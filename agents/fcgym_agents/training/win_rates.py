"""The win rates that a curriculum tracks."""

from collections import deque
from typing import Any

import numpy as np

from fcgym.arrays import Array

WINDOW = 200
"""The games over which a stage's win rate is taken."""
_MEMORY = 100
"""The horizon, in games, of the moving average of each kind's win rate."""
_LEAST_WEIGHT = 0.01
"""Keeps some games of every kind, or a rate of 0 could never rise."""


class StageRate:
    """A stage's recent win rate. Games count in starting order, since short games finish first."""

    def __init__(self) -> None:
        self._recent: deque[bool] = deque(maxlen=WINDOW)
        self._waiting: dict[int, bool | None] = {}
        """The outcomes by ticket, from the oldest unfinished game on. None means unfinished."""
        self._next_ticket = 0

    def begin(self, n_games: int) -> Array:
        """Return a ticket for each new game, by which to report its outcome."""
        tickets = np.arange(self._next_ticket, self._next_ticket + n_games)
        self._next_ticket += n_games
        self._waiting.update(dict.fromkeys(tickets.tolist()))
        return tickets

    def finish(self, tickets: Array, won: Array) -> None:
        for ticket, is_won in zip(tickets.tolist(), won.tolist(), strict=True):
            if ticket in self._waiting:
                self._waiting[ticket] = is_won
        for ticket, outcome in list(self._waiting.items()):
            if outcome is None:
                break
            self._recent.append(outcome)
            del self._waiting[ticket]

    def abandon(self, tickets: Array) -> None:
        for ticket in tickets.tolist():
            if self._waiting.get(ticket, True) is None:
                del self._waiting[ticket]

    def clear(self) -> None:
        self._recent.clear()
        self._waiting.clear()

    @property
    def rate(self) -> float:
        """The win rate over the last WINDOW games, or -1 until there are that many."""
        return sum(self._recent) / WINDOW if len(self._recent) == WINDOW else -1

    def state_dict(self) -> dict[str, Any]:
        return {"recent": list(self._recent), "waiting": self._waiting, "next": self._next_ticket}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self._recent = deque(state["recent"], maxlen=WINDOW)
        self._waiting = state["waiting"]
        self._next_ticket = state["next"]


class Mix:
    """Prefers the kinds of game that are won about half the time. A kind is (cells, ranks)."""

    def __init__(self) -> None:
        self.rates: dict[tuple[int, int], float] = {}

    def draw(self, kinds: list[tuple[int, int]], n_games: int, rng: np.random.Generator) -> Array:
        rates = np.array([self.rates.setdefault(kind, 0.5) for kind in kinds])
        weights = rates * (1 - rates) + _LEAST_WEIGHT
        return np.array(kinds)[rng.choice(len(kinds), n_games, p=weights / weights.sum())]

    def finish(self, free_cells: Array, ranks: Array, won: Array) -> None:
        for *kind, is_won in zip(free_cells.tolist(), ranks.tolist(), won.tolist(), strict=True):
            if (key := (kind[0], kind[1])) in self.rates:
                self.rates[key] += (is_won - self.rates[key]) / _MEMORY
