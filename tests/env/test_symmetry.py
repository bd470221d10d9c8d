import numpy as np
import pytest

from fcgym import Board, Rules
from fcgym.env import SUIT_SWAPS, children, observe, swap_actions, swap_masks, swap_observations
from fcgym.game.board import legal_masks, positions_of
from tests.samples import varied_boards


def swapped(board, swap):
    def card(old):
        return None if old is None else old - old.suit + swap[old.suit]

    foundations = [board.foundations[swap.index(suit)] for suit in range(4)]
    columns = [[*map(card, column)] for column in board.columns]
    return Board(columns, [*map(card, board.cells)], foundations)


def test_there_are_eight():
    assert len(set(SUIT_SWAPS)) == 8


@pytest.mark.parametrize("swap", SUIT_SWAPS)
def test_swapping_arrays_equals_swapping_the_cards(swap):
    boards = list(varied_boards(15))[::3]
    twins = [swapped(board, swap) for board in boards]
    for kind in ("cards", "grid", "compact"):
        np.testing.assert_equal(
            swap_observations(observe(boards, kind), swap), observe(twins, kind)
        )
    masks, twin_masks = (legal_masks(positions_of(each), Rules()) for each in (boards, twins))
    np.testing.assert_equal(swap_masks(masks, swap), twin_masks)
    found = children(boards, autoplay=False)
    for i, action in list(enumerate(swap_actions(found.actions, swap)))[::7]:
        twin = twins[found.parents[i]]
        assert twin.play(twin.move(action)) == swapped(found.board(i), swap)


def test_a_swap_that_mixes_the_colours_is_refused():
    with pytest.raises(ValueError, match="not one of SUIT_SWAPS"):
        swap_actions(0, (1, 0, 2, 3))
