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
    """A row for each legal action of each board, in the order of boards and then actions."""

    parents: Array
    """int64 (m,): the index of the board that the child came from."""
    actions: Array
    """int64 (m,)"""
    observations: Array
    """(m, ...), of the kind that was asked for."""
    masks: Array
    """bool (m, 260): the child's own legal actions. All False in a won game or a dead end."""
    won: Array
    """bool (m,)"""
    _positions: Array = field(repr=False)

    def __len__(self) -> int:
        return len(self.actions)

    def board(self, index: int) -> Board:
        """One child's position. An index out of range raises IndexError."""
        return board_at(self._positions, range(len(self))[index])


def children(
    boards: Sequence[Board],
    observation: str = "cards",
    *,
    autoplay: bool = True,
    take_back: bool = True,
) -> Children:
    """Make every legal action of every board, as an env with these options would."""
    rules = Rules(autoplay=bool(autoplay), take_back=bool(take_back))
    parents, actions, positions = child_positions(positions_of(boards), rules)
    observations = encoding_named(observation).of(positions)
    masks = legal_masks(positions, rules)
    won = positions["home"] == DECK
    masks[won] = False
    return Children(parents, actions, observations, masks, won, positions)
