"""Keeps what a network made of each position while it played, so that results need no weights."""

from collections import defaultdict
from typing import Any

import numpy as np

from fcgym.arrays import Array

_DIGITS = 4


class NetworkOutputs:
    def __init__(self, least_chance: float = 0.005) -> None:
        self._least_chance = least_chance
        self._values: defaultdict[int, list[float]] = defaultdict(list)
        self._chances: defaultdict[int, list[list[int]]] = defaultdict(list)

    def add(self, rows: Array, opinion: tuple[Array, Array] | None) -> None:
        """An agent's `last_opinion`: probabilities (n, 260), and values or distances (n,)."""
        if opinion is None or len(opinion[1]) != len(rows):
            return
        probabilities, values = opinion
        owners, actions = np.nonzero(probabilities >= self._least_chance)
        thousandths = np.rint(1000 * probabilities[owners, actions]).astype(np.int64)
        pairs = np.column_stack([actions, thousandths]).ravel().tolist()
        ends = (2 * np.cumsum(np.bincount(owners, minlength=len(rows)))).tolist()
        rounded = values.astype(float).round(_DIGITS).tolist()
        for row, value, start, end in zip(rows.tolist(), rounded, [0, *ends], ends, strict=False):
            self._values[row].append(value)
            self._chances[row].append(pairs[start:end])

    def of_game(self, row: int, n_decisions: int, is_won: bool) -> dict[str, Any]:
        """Its fields of games.jsonl. Only the post-mortem of a loss shows the probabilities."""
        values, chances = self._values[row][:n_decisions], self._chances[row][:n_decisions]
        if len(values) < n_decisions:
            return {}
        return {"values": values} if is_won else {"values": values, "chances": chances}
