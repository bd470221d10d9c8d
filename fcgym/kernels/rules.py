"""The rules: which actions are legal, what they do, autoplay, and why a move is refused."""

import numpy as np

from fcgym.kernels.cards import (
    ACES,
    ACES_AND_TWOS,
    BLACK_PAIR,
    CLUBS,
    DECK,
    N_CARDS,
    RED_PAIR,
    UP_TO_THREES,
    fits_on,
    guests_of_majors,
    guests_of_minors,
    holds,
    major_hosts,
    minor_host,
    minor_hosts,
    rank_of,
    twin,
    twins,
)
from fcgym.kernels.jit import Array, Record, inlined, kernel, lowest, scratch, subroutine
from fcgym.kernels.position import (
    CELL,
    CELL_PILES,
    COLUMN_PILES,
    FIRST_CELL,
    FOUNDATION,
    HOME,
    N_COLUMNS,
    TABLE,
    cards_above,
    empty_columns,
    first_vacant,
    fitted,
    free_cells,
    move,
)

TO_HOME = 0
"""The kind of action that moves a card to its foundation."""
TO_CELL = 1
"""The kind of action that moves a card to the first empty cell."""
TO_EMPTY_COLUMN = 2
"""The kind of action that moves a card to the first empty column."""
TO_MINOR_HOST = 3
"""The kind of action that moves a card onto the card that it fits in clubs or diamonds."""
TO_MAJOR_HOST = 4
"""The kind of action that moves a card onto the card that it fits in hearts or spades."""
N_KINDS = 5
"""The number of kinds of action for each card, 5. An action is `N_KINDS * card + kind`."""
N_ACTIONS = N_KINDS * N_CARDS
"""The size of the action space, 260: five kinds of action for each of the 52 cards."""

# The rules that can be on or off. A kernel's `switches` has a bit for each that is on.
AUTOPLAY, TAKE_BACK, SUPERMOVES, MASK_REPEATS = (1 << bit for bit in range(4))
SWITCHES = {
    "autoplay": AUTOPLAY,
    "take_back": TAKE_BACK,
    "supermoves": SUPERMOVES,
    "mask_repeats": MASK_REPEATS,
}

LEGAL = np.dtype([("cards", "i8", N_KINDS)])
"""For each kind of action, the set of cards that may make it."""

(
    ALLOWED,
    NO_SUCH_CELL,
    SAME_PILE,
    COVERED,
    NOT_A_RUN,
    NOT_NEXT_HOME,
    CELL_TAKEN,
    WRONG_RANK,
    SAME_COLOUR,
    TOO_MANY_CARDS,
    TAKE_BACK_OFF,
    TAKE_BACK_TO_CELL,
    NO_CARD,
    WRONG_COUNT,
) = range(14)


@inlined
def is_won(position: Record) -> bool:
    return bool(position.home == DECK)


@inlined
def next_home(position: Record) -> int:
    """The set of the cards that the foundations need next."""
    return int((position.home << 4 | ACES) & ~position.home & DECK)


@inlined
def foundation_tops(position: Record) -> int:
    return int(position.home & ~(position.home >> 4))


@inlined
def safe_cards(position: Record) -> int:
    """The cards that autoplay would send home if they could go."""
    home = position.home
    both_black = home & home >> 3 & CLUBS
    both_red = home >> 1 & home >> 2 & CLUBS
    others_within_two = (both_red * BLACK_PAIR | both_black * RED_PAIR) << 8
    twin_within_three = twins(home) << 12 | UP_TO_THREES
    return int(ACES_AND_TWOS | others_within_two & twin_within_three & DECK)


@inlined
def automatic_cards(position: Record) -> int:
    """The cards that autoplay sends home now."""
    exposed = position.uncovered | position.in_cells
    return int(exposed & next_home(position) & safe_cards(position))


@inlined
def autoplay(position: Record) -> None:
    while automatic_cards(position):
        move(position, lowest(automatic_cards(position)), HOME)


@inlined
def capacity(position: Record, to_empty_column: bool) -> int:
    """How many cards can move at once."""
    return (free_cells(position) + 1) << max(empty_columns(position) - to_empty_column, 0)


@subroutine
def find_legal(position: Record, switches: int, legal: Record) -> None:
    """Fill `legal` with each distinct move once."""
    singles = position.in_cells
    if switches & TAKE_BACK:
        bouncing = safe_cards(position) if switches & AUTOPLAY else 0
        singles |= foundation_tops(position) & ~bouncing

    # Walk down all eight runs at once, a card at a time.
    to_host = to_empty = singles
    layer, length = position.uncovered, 1
    longest = capacity(position, False) if switches & SUPERMOVES else 1
    longest_to_empty = capacity(position, True)
    while layer and length <= longest:
        to_host |= layer
        to_empty |= layer if length <= longest_to_empty else 0
        layer = minor_hosts(layer & position.on_minor) | major_hosts(layer & position.on_major)
        length += 1

    legal.cards[TO_HOME] = (position.uncovered | position.in_cells) & next_home(position)
    legal.cards[TO_CELL] = position.uncovered if position.vacant & CELL_PILES else 0
    to_empty &= ~position.bases
    legal.cards[TO_EMPTY_COLUMN] = to_empty if position.vacant & COLUMN_PILES else 0
    legal.cards[TO_MINOR_HOST] = to_host & guests_of_minors(position.uncovered)
    legal.cards[TO_MAJOR_HOST] = to_host & guests_of_majors(position.uncovered)


@inlined
def support_after(card: int, kind: int) -> int:
    """What a card lies on after an action."""
    if kind >= TO_MINOR_HOST:
        return minor_host(card) if kind == TO_MINOR_HOST else twin(minor_host(card))
    if kind == TO_HOME:
        return FOUNDATION
    return CELL if kind == TO_CELL else TABLE


@inlined
def target_of(position: Record, card: int, kind: int) -> int:
    """The pile that a legal action moves its card to."""
    if kind >= TO_MINOR_HOST:
        return int(position.pile[support_after(card, kind)])
    if kind == TO_HOME:
        return HOME
    return first_vacant(position, CELL_PILES if kind == TO_CELL else COLUMN_PILES)


@inlined
def act(position: Record, action: int, switches: int) -> None:
    """Make a legal action."""
    card = action // N_KINDS
    move(position, card, target_of(position, card, action - N_KINDS * card))
    if switches & AUTOPLAY:
        autoplay(position)


@inlined
def is_legal(legal: Record, action: int) -> bool:
    return 0 <= action < N_ACTIONS and holds(legal.cards[action % N_KINDS], action // N_KINDS) == 1


@inlined
def write_mask(legal: Record, mask: Array) -> None:
    for action in range(N_ACTIONS):
        mask[action] = 0
    for kind in range(N_KINDS):
        cards = legal.cards[kind]
        while cards:
            mask[N_KINDS * lowest(cards) + kind] = 1
            cards &= cards - 1


@inlined
def _lift_refusal(position: Record, card: int, target: int, switches: int) -> int:
    source = position.pile[card]
    if source == HOME:
        if not switches & TAKE_BACK:
            return TAKE_BACK_OFF
        if target >= FIRST_CELL:
            return TAKE_BACK_TO_CELL
        return ALLOWED if holds(foundation_tops(position), card) else COVERED
    if cards_above(position, card) and target >= FIRST_CELL:
        return COVERED
    rider = position.top[source]
    while rider != card:
        if not holds(fitted(position), rider):
            return NOT_A_RUN
        rider = position.under[rider]
    return ALLOWED


@subroutine
def refusal(position: Record, card: int, target: int, switches: int) -> int:
    """Why a card may not go to a pile, or ALLOWED. Pointless moves are allowed.

    Supermoves are allowed whatever the switches say, since they stand for moves of single cards.
    """
    if FIRST_CELL + position.n_cells <= target < HOME:
        return NO_SUCH_CELL
    if position.pile[card] == target:
        return SAME_PILE
    reason = _lift_refusal(position, card, target, switches)
    if reason != ALLOWED:
        return reason
    if target == HOME:
        return ALLOWED if holds(next_home(position), card) else NOT_NEXT_HOME
    host = position.top[target]
    if target >= N_COLUMNS:
        return ALLOWED if host == TABLE else CELL_TAKEN
    if host != TABLE and not fits_on(card, host):
        return SAME_COLOUR if rank_of(host) == rank_of(card) + 1 else WRONG_RANK
    too_many = cards_above(position, card) >= capacity(position, host == TABLE)
    return TOO_MANY_CARDS if too_many else ALLOWED


@kernel
def legal_masks(positions: Array, switches: int, masks: Array) -> None:
    legal = scratch(LEGAL)
    for i in range(len(positions)):
        find_legal(positions[i], switches, legal)
        write_mask(legal, masks[i])


@kernel
def act_many(positions: Array, actions: Array, switches: int) -> None:
    for i in range(len(positions)):
        act(positions[i], actions[i], switches)


@kernel
def autoplay_many(positions: Array) -> None:
    for i in range(len(positions)):
        autoplay(positions[i])


@kernel
def refusal_of(positions: Array, card: int, target: int, switches: int) -> int:
    return refusal(positions[0], card, target, switches)


@kernel
def capacity_of(positions: Array, to_empty_column: bool) -> int:
    return capacity(positions[0], to_empty_column)


@kernel
def automatic_cards_of(positions: Array) -> int:
    return automatic_cards(positions[0])
