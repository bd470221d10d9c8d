"""Written moves, which name piles and not cards: writing them down, and replaying them.

A packed move is four hexadecimal digits: suit (of a take-back), count, target, source.
"""

from fcgym.kernels.cards import CLUBS, N_CARDS, holds, minor_host, rank_of, suit_of
from fcgym.kernels.jit import (
    Array,
    Record,
    copy_record,
    inlined,
    kernel,
    lowest,
    scratch,
    subroutine,
)
from fcgym.kernels.position import (
    FIRST_CELL,
    HOME,
    N_COLUMNS,
    POSITION,
    TABLE,
    breaks,
    cards_above,
    fitted,
    move,
)
from fcgym.kernels.rules import (
    ALLOWED,
    AUTOPLAY,
    LEGAL,
    N_KINDS,
    NO_CARD,
    NO_SUCH_CELL,
    SUPERMOVES,
    TAKE_BACK,
    TO_CELL,
    TO_EMPTY_COLUMN,
    TO_HOME,
    TO_MINOR_HOST,
    WRONG_COUNT,
    automatic_cards,
    find_legal,
    foundation_tops,
    is_legal,
    is_won,
    refusal,
    target_of,
)

TARGET_SHIFT, COUNT_SHIFT, SUIT_SHIFT = 4, 8, 12


@inlined
def pack(position: Record, card: int, target: int) -> int:
    source = position.pile[card]
    to_empty_column = target < N_COLUMNS and position.top[target] == TABLE
    n_cards = cards_above(position, card) + 1 if to_empty_column else 1
    suit = suit_of(card) if source == HOME else 0
    return int(source | target << TARGET_SHIFT | n_cards << COUNT_SHIFT | suit << SUIT_SHIFT)


@inlined
def target_in(packed: int) -> int:
    return packed >> TARGET_SHIFT & 0xF


@inlined
def _run_card_for(position: Record, top: int, host: int) -> int:
    """The card of a run that has the rank to go on `host`, or else the top one."""
    card = top
    while rank_of(card) + 1 < rank_of(host) and holds(fitted(position), card):
        card = position.under[card]
    return card if rank_of(card) + 1 == rank_of(host) else top


@subroutine
def moved_card(position: Record, packed: int) -> int:
    """The card that a written move picks up, or minus the reason why there is none."""
    source, target, n_cards = packed & 0xF, target_in(packed), packed >> COUNT_SHIFT & 0xF
    if source == HOME:
        card = lowest(foundation_tops(position) & CLUBS << (packed >> SUIT_SHIFT))
    elif source >= FIRST_CELL + position.n_cells:
        return -NO_SUCH_CELL
    else:
        card = position.top[source]
    if card >= N_CARDS:
        return -NO_CARD
    if n_cards > 1:
        if n_cards > position.height[source]:
            return -WRONG_COUNT
        for _ in range(n_cards - 1):
            card = position.under[card]
    elif source < N_COLUMNS and target < N_COLUMNS and position.top[target] != TABLE:
        return _run_card_for(position, card, position.top[target])
    return card


@subroutine
def replay(position: Record, moves: Array, switches: int) -> int:
    """Play written moves under the rules, up to the first illegal one. Return the number played."""
    for i in range(len(moves)):
        card, target = moved_card(position, moves[i]), target_in(moves[i])
        if card < 0 or refusal(position, card, target, switches) != ALLOWED:
            return i
        move(position, card, target)
    return len(moves)


@subroutine
def spell_out(start: Record, actions: Array, switches: int, moves: Array) -> int:
    """Write down actions, up to the first illegal one, and the automatic moves around them.

    `moves` needs room for 2 * len(actions) + 52. Return how many were written.
    """
    position, legal = scratch(POSITION), scratch(LEGAL)
    copy_record(position, start)
    written = taken = 0
    while True:
        card, target = lowest(automatic_cards(position)), HOME
        if card >= N_CARDS:
            find_legal(position, switches | AUTOPLAY, legal)
            if taken == len(actions) or not is_legal(legal, actions[taken]):
                return written
            card = actions[taken] // N_KINDS
            target = target_of(position, card, actions[taken] % N_KINDS)
            taken += 1
        moves[written] = pack(position, card, target)
        written += 1
        move(position, card, target)


@inlined
def wins(start: Record, moves: Array, switches: int) -> bool:
    position = scratch(POSITION)
    copy_record(position, start)
    return replay(position, moves, switches) == len(moves) and is_won(position)


@kernel
def replay_moves(positions: Array, moves: Array, switches: int) -> int:
    return replay(positions[0], moves, switches)


@inlined
def _action_of(position: Record, card: int, target: int) -> int:
    if target >= N_COLUMNS:
        return N_KINDS * card + (TO_HOME if target == HOME else TO_CELL)
    host = position.top[target]
    kind = TO_EMPTY_COLUMN if host == TABLE else TO_MINOR_HOST + (host != minor_host(card))
    return N_KINDS * card + kind


@kernel
def replay_decisions(
    positions: Array, moves: Array, switches: int, indices: Array, actions: Array, hashes: Array
) -> tuple[int, int]:
    """Replay like `replay_moves`, and return the numbers of legal moves and of decisions.

    For each decision, write its index among the moves, its action, and the hash of the position
    before it.
    """
    position, n_decisions = positions[0], 0
    for i in range(len(moves)):
        card, target = max(moved_card(position, moves[i]), 0), target_in(moves[i])
        automatic = target == HOME and holds(automatic_cards(position), card)
        indices[n_decisions] = i
        actions[n_decisions] = _action_of(position, card, target)
        hashes[n_decisions] = position.hash
        if not replay(position, moves[i : i + 1], switches):
            return i, n_decisions
        n_decisions += not automatic
    return len(moves), n_decisions


@kernel
def action_of_move(positions: Array, card: int, target: int) -> int:
    return _action_of(positions[0], card, target)


@kernel
def spell_out_actions(positions: Array, actions: Array, switches: int, moves: Array) -> int:
    return spell_out(positions[0], actions, switches, moves)


@kernel
def card_of_move(positions: Array, packed: int) -> int:
    return moved_card(positions[0], packed)


@kernel
def pack_move(positions: Array, card: int, target: int) -> int:
    return pack(positions[0], card, target)


@kernel
def pack_action(positions: Array, action: int) -> int:
    card = action // N_KINDS
    return pack(positions[0], card, target_of(positions[0], card, action % N_KINDS))


@kernel
def positions_along(moves: Array, indices: Array, positions: Array, first_alike: Array) -> None:
    """From the start in `positions[0]`, write the position before each legal move in `indices`.

    `first_alike` gets the index of the first position with the same breaks. No position before that
    one can recur.
    """
    made = 0
    for i in range(len(indices)):
        if i:
            copy_record(positions[i], positions[i - 1])
        replay(positions[i], moves[made : indices[i]], TAKE_BACK | SUPERMOVES)
        made = indices[i]
        is_alike = i > 0 and breaks(positions[i]) == breaks(positions[i - 1])
        first_alike[i] = first_alike[i - 1] if is_alike else i
