"""The children of boards exactly as they stand. `GameBatch.children` is for games under way."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from fcgym.arrays import Array
from fcgym.env.observations import encoding_named
from fcgym.game.board import Board, board_at, child_positions, legal_masks, positions_of
from fcgym.game.rules import Rules
from fcgym.kernels.cards import DECK


@dataclass(frozen=True)
class Children:
    """The result of `children`: a row for each of the m legal actions of some boards.

    The rows are ordered by board, and then by action.
    """

    parents: Array
    """The index of the board that each child came from, as int64 (m,)."""
    actions: Array
    """The action that led to each child, as int64 (m,)."""
    observations: Array
    """Each child's observation, of the requested kind, with shape (m, ...)."""
    masks: Array
    """Each child's action mask, as bool (m, 260). It is all False for a win or a dead end."""
    won: Array
    """Whether each child is a won position, as bool (m,)."""
    _positions: Array = field(repr=False)

    def __len__(self) -> int:
        return len(self.actions)

    def board(self, index: int) -> Board:
        """Return the position of the child at `index`. An index out of range raises IndexError."""
        return board_at(self._positions, range(len(self))[index])


def children(
    boards: Sequence[Board],
    observation: str = "cards",
    *,
    autoplay: bool = True,
    take_back: bool = True,
) -> Children:
    """Apply every legal action to every board, and return the resulting positions.

    Boards have no history, so repeats are never masked. For games in progress, use
    `GameBatch.children`.

    Args:
        boards: the positions to expand.
        observation: the kind of the children's observations, one of `OBSERVATIONS`.
        autoplay: whether safe cards go home automatically after the action.
        take_back: whether a card may come back from a foundation.
    """
    rules = Rules(autoplay=bool(autoplay), take_back=bool(take_back))
    parents, actions, positions = child_positions(positions_of(boards), rules)
    observations = encoding_named(observation).of(positions)
    masks = legal_masks(positions, rules)
    won = positions["home"] == DECK
    masks[won] = False
    return Children(parents, actions, observations, masks, won, positions)
