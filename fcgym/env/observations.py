"""The observation spaces, and the encoding and decoding of boards."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Protocol, TypeAlias

import numpy as np
from gymnasium import spaces

from fcgym.arrays import Array
from fcgym.errors import InvalidBoardError, one_of
from fcgym.game.board import Board, positions_of
from fcgym.game.card import CARDS
from fcgym.game.rules import checked_cells
from fcgym.kernels import encodings
from fcgym.kernels.cards import N_CARDS, N_RANKS, N_SUITS
from fcgym.kernels.position import CELL, FIRST_CELL, FOUNDATION, HOME, MAX_HEIGHT, N_COLUMNS, TABLE

CARD_FEATURES = tuple(encodings.CARD_FEATURE_SCALES)
"""The names of the 32 per-card features, in the order of the "cards" observation's columns."""
CARD_FEATURE_SCALES = tuple(encodings.CARD_FEATURE_SCALES.values())
"""The divisor of each feature in `CARD_FEATURES`. A scaled feature is capped at 1."""
BENEATH_SCALE = CARD_FEATURE_SCALES[encodings.CARD_BENEATH]


class CustomObservation(Protocol):
    space: spaces.Space[Any]

    def __call__(self, games: Any) -> Any:
        """From a GameBatch to an array (n, *space.shape)."""


Observation: TypeAlias = str | CustomObservation


class Encoding(NamedTuple):
    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    write: Callable[[Array, Array], None]

    def of(self, positions: Array) -> Array:
        observations = np.empty((len(positions), *self.shape), self.dtype)
        self.write(positions, observations)
        return observations


_ENCODINGS = {
    "cards": Encoding((N_CARDS, encodings.N_FEATURES), np.dtype("f4"), encodings.encode_cards),
    "grid": Encoding(encodings.GRID_SHAPE, np.dtype("i1"), encodings.encode_grid),
    "compact": Encoding((N_CARDS, 2), np.dtype("u1"), encodings.encode_compact),
    "raw": Encoding(encodings.RAW_SHAPE, np.dtype("f4"), encodings.encode_raw),
}
OBSERVATIONS = tuple(_ENCODINGS)
"""The names of the built-in observations: "cards", "grid", "compact" and "raw"."""


def check_observation(observation: object, name: str = "observation") -> None:
    if not callable(observation):
        one_of(name, observation, OBSERVATIONS)
    elif getattr(getattr(observation, "space", None), "shape", None) is None:
        raise ValueError(f"{name} {observation!r} needs an attribute `space`, such as a Box")


def encoding_named(observation: str) -> Encoding:
    one_of("observation", observation, OBSERVATIONS)
    return _ENCODINGS[observation]


def observation_space(observation: Observation) -> spaces.Space[Array]:
    if callable(observation):
        return observation.space
    shape = encoding_named(observation).shape
    if observation in ("cards", "raw"):
        return spaces.Box(0.0, 1.0, shape, np.float32)
    if observation == "grid":
        return spaces.MultiBinary(shape)
    highest = np.tile(np.array([HOME, MAX_HEIGHT - 1], np.uint8), (N_CARDS, 1))
    return spaces.Box(0, highest, shape, np.uint8)


def observe(boards: Board | Sequence[Board], observation: str = "cards") -> Array:
    """Return the env's observation of a board, or the stacked observations (n, ...) of n boards.

    Args:
        boards: one board, or a sequence of boards.
        observation: the kind of observation. "cards" is float32 (52, 32), "grid" is int8
            (17, 19, 16), "compact" is uint8 (52, 2), and "raw" is float32 (52, 37).
    """
    if isinstance(boards, Board):
        return np.asarray(observe([boards], observation)[0])
    return encoding_named(observation).of(positions_of(boards))


def decode(observation: Array, free_cells: int = 4) -> Board:
    """Return the board that an observation encodes, up to the order of columns and cells.

    Args:
        observation: one observation of any built-in kind, which is recognised by its shape.
        free_cells: the number of cells that the board has.

    Raises:
        ValueError: if the array has no observation's shape, or does not encode a position.
    """
    observation, n_cells = np.asarray(observation), checked_cells(free_cells)
    kind = kind_of(observation)
    if observation.shape != _ENCODINGS[kind].shape:
        raise ValueError(f"decode takes one observation, not a batch of shape {observation.shape}")
    read = {"cards": _spots_of_cards, "grid": _spots_of_grid, "raw": _spots_of_raw}.get(kind)
    return board_from_spots(read(observation) if read else observation, n_cells)


def board_from_spots(spots: Array, n_cells: int) -> Board:
    """Build a board from each card's pile and place, as in the "compact" observation."""
    piles: list[list[int]] = [[] for _ in range(HOME + 1)]
    for (pile, _), card in sorted(zip(spots.tolist(), CARDS, strict=True)):
        piles[min(int(pile), HOME)].append(card)
    if any(piles[FIRST_CELL + n_cells : HOME]):
        raise InvalidBoardError(f"the observation uses more than free_cells={n_cells} cells")
    cells = [pile[0] if pile else None for pile in piles[FIRST_CELL : FIRST_CELL + n_cells]]
    foundations = [sum(card % N_SUITS == suit for card in piles[HOME]) for suit in range(N_SUITS)]
    return Board(piles[:N_COLUMNS], cells, foundations)


def kind_of(observations: Array) -> str:
    """Tell the kind of an observation, or of a batch, by its shape."""
    for kind, encoding in _ENCODINGS.items():
        if observations.shape[-len(encoding.shape) :] == encoding.shape:
            return kind
    raise ValueError(f"no observation has the shape {observations.shape}")


def _spots_of_cards(observation: Array) -> Array:
    return _spots(np.rint(observation[:, encodings.CARD_BENEATH] * BENEATH_SCALE).astype(int))


def _spots_of_raw(observation: Array) -> Array:
    ranks, suits, places = np.hsplit(
        observation[:, encodings.N_IDENTITIES :], [N_RANKS, encodings.N_IDENTITIES]
    )
    cards = N_SUITS * ranks.argmax(axis=1) + suits.argmax(axis=1)
    return _spots(np.where(places.any(axis=1), TABLE + places.argmax(axis=1), cards))


def _spots(beneath: Array) -> Array:
    """Each card's pile and place, given what each card lies on."""
    spots = np.full((N_CARDS, 2), -1)
    spots[beneath == FOUNDATION] = HOME, 0
    for cell, card in enumerate(np.flatnonzero(beneath == CELL)):
        spots[card] = FIRST_CELL + cell, 0
    on_top = {support: card for card, support in enumerate(beneath.tolist())}
    for column, base in enumerate(np.flatnonzero(beneath == TABLE).tolist()):
        place, rider = 0, base
        while rider >= 0:
            spots[rider] = column, place
            place, rider = place + 1, on_top.get(rider, -1)
    if (spots < 0).any():
        raise InvalidBoardError("this observation is not that of a position")
    return spots


def _spots_of_grid(observation: Array) -> Array:
    places, piles = np.nonzero(observation[:N_RANKS].any(axis=0))
    planes = observation[:, places, piles]
    cards = N_SUITS * planes[:N_RANKS].argmax(axis=0) + planes[N_RANKS:].argmax(axis=0)
    if sorted(cards) != list(range(N_CARDS)):
        raise InvalidBoardError("this observation is not that of a position")
    return np.stack([piles, places], axis=1)[np.argsort(cards)]
