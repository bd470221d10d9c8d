"""How promising a move looks to the solver: a sum of learned table entries, lower being better.

A position and each of its moves pick entries, the *features*. A move is scored without being
made. scripts/tune_solver.py fits the weights, which affect speed and length but never a verdict.
"""

import itertools
import math

import numpy as np

from fcgym.kernels.cards import (
    CLUBS,
    DECK,
    N_CARDS,
    N_SUITS,
    holds,
    major_hosts,
    minor_host,
    minor_hosts,
    rank_of,
    suit_of,
    twin,
)
from fcgym.kernels.jit import Array, Record, count, dot, inlined, lowest, subroutine
from fcgym.kernels.position import (
    HOME,
    N_COLUMNS,
    TABLE,
    breaks,
    cards_above,
    empty_columns,
    fitted,
    free_cells,
    placeable,
)
from fcgym.kernels.rules import TO_MINOR_HOST, safe_cards, support_after

_TABLE_SHAPES = (
    (1,),  # pads lists of features
    (5, 4, 12),  # SPACE: free cells, empty columns, breaks
    (3, 4, 10),  # NEEDED: how soon its suit needs a card, the suit's lead, where the card is
    (13, 3, 3),  # BREAK: rank, what it covers, hosts beneath it
    (12, 2, 3),  # BREAK_DEPTH: cards above it, has a place to go, what it covers
    (13, 5),  # IN_CELL: rank, distance from home
    (9, 5),  # CELL_HOST: depth of its nearer host, distance from home
    (13, 3),  # BASE: rank, the column's breaks
    (12, 6),  # COLUMN: height, breaks
    (4, 6, 5, 3),  # MOVE_SPACE: kind, origin, free cells, empty columns
    (4, 6, 13),  # MOVE_RANK: kind, origin, rank
    (4, 6, 4, 4),  # MOVE_SEQUEL: kind, origin, riders, relation to the last move
    (4, 6, 5, 2, 2),  # MOVE_CARD: kind, origin, distance from home, awaited, has a place to go
    (4, 3, 5, 2, 2, 3),  # MOVE_UNCOVERS: kind; the card's support, distance, safe, place, guest
    (4, 8, 5, 2),  # MOVE_DIGS: kind, depth of a needed card, room, leaves a break
    (4, 8, 5, 5),  # MOVE_LEAVES: kind, cards left behind, the column's breaks, room
    (4, 6, 7, 4),  # MOVE_BURIES: kind, origin, depth of the target's needed card, its breaks
)
*_STARTS, N_WEIGHTS = (0, *itertools.accumulate(map(math.prod, _TABLE_SHAPES)))
# Each table is a tuple: the index of its first feature, and then the stride of each axis.
(
    _, SPACE, NEEDED, BREAK, BREAK_DEPTH, IN_CELL, CELL_HOST, BASE, COLUMN,
    MOVE_SPACE, MOVE_RANK, MOVE_SEQUEL, MOVE_CARD, MOVE_UNCOVERS, MOVE_DIGS, MOVE_LEAVES,
    MOVE_BURIES,
) = (
    (start, *(math.prod(shape[axis + 1 :]) for axis in range(len(shape))))
    for start, shape in zip(_STARTS, _TABLE_SHAPES, strict=True)
)  # fmt: skip

WEIGHT_UNIT = 64
"""The weights are whole numbers: log-odds times this."""
MAX_POSITION_FEATURES = 128
N_MOVE_FEATURES = 8
_NO_NEEDED_CARD = 31
_DEEP_OR_NONE = 6
"""In MOVE_BURIES: the target's needed card lies this deep or deeper, or it has none."""
_DEEP, _NOT_IN_A_COLUMN, _SUIT_IS_DONE = 7, 8, 9
"""Where a host or a needed card is, apart from depths of 0 to 6."""
_CELL_BIT = 8
"""The bit that is set in each cell's pile number and no column's. It equals _NOT_IN_A_COLUMN."""
_MEMO_BITS = 9
_CLAMP_REACH = 32
_CLAMPED = np.arange(-_CLAMP_REACH, _CLAMP_REACH).clip(0, np.arange(12)[:, None]).astype(np.uint8)

SCORER = np.dtype(
    [
        # These describe the search's root. A break has never moved, so they stay true of it.
        ("column_cards", "i8", HOME + 1),
        ("break_feature", "i2", N_CARDS),
        ("covers", "i1", 64),  # 0 nothing lower, 1 a lower card, 2 a lower one of its suit
        ("memo_column", "i8", 1 << _MEMO_BITS),  # most columns of a position were scored before
        ("memo_score", "i4", 1 << _MEMO_BITS),
        # These describe the current position.
        ("needed_depth", "i1", 16),
        ("column_breaks", "i1", 16),
        ("foundation", "i1", N_SUITS),
        ("awaited", "i8"),  # hosts of a card in a cell
        ("wanted", "i8"),  # hosts of an uncovered break or base
        ("placeable", "i8"),
        ("safe", "i8"),
        ("breaks", "i8"),
        ("mover", "u2", (N_CARDS, N_MOVE_FEATURES)),  # what the moves of a card share
        ("n_features", "i8"),
        ("features", "u2", MAX_POSITION_FEATURES),
    ],
    align=True,
)


@subroutine
def prepare_scorer(root: Record, scorer: Record) -> None:
    for pile in range(HOME + 1):
        scorer.column_cards[pile] = scorer.column_breaks[pile] = 0
    for slot in range(1 << _MEMO_BITS):
        scorer.memo_column[slot] = -1
    for card in range(N_CARDS):
        beneath, lower = 0, (1 << (card & ~3)) - 1
        support = root.under[card]
        while support < N_CARDS:
            beneath |= 1 << support
            support = root.under[support]
        covers = int(beneath & lower != 0) + int(beneath & lower & CLUBS << suit_of(card) != 0)
        hosts = holds(beneath, minor_host(card)) + holds(beneath, twin(minor_host(card)))
        scorer.covers[card] = covers
        scorer.break_feature[card] = dot(BREAK, (1, card >> 2, covers, hosts))
        scorer.column_cards[root.pile[card]] |= 1 << card


@inlined
def _clamp(value: int, most: int) -> int:
    """Clamp to 0..most by table, since LLVM would turn `min` into a mispredicted branch."""
    return int(_CLAMPED[most, np.uint64(value + _CLAMP_REACH)])


@inlined
def _add_feature(score: int, feature: int, scorer: Record, weights: Array | None) -> int:
    """Add a feature's weight to a score. With no weights, list the feature for the tuner."""
    if weights is None:
        scorer.features[scorer.n_features] = feature
        scorer.n_features += 1
        return score
    return int(score + weights[np.uint64(feature)])


@inlined
def _home_distance(scorer: Record, card: int) -> int:
    return _clamp(rank_of(card) - 1 - scorer.foundation[suit_of(card)], 4)


@inlined
def _host_depth(position: Record, host: int) -> int:
    if not holds(DECK & ~(position.home | position.in_cells), host):
        return _NOT_IN_A_COLUMN
    return _clamp(cards_above(position, host & 63), _DEEP)


@inlined
def _hosts(cards: int) -> int:
    return minor_hosts(cards) | major_hosts(cards)


@inlined
def _add_needed(position: Record, scorer: Record, weights: Array | None, score: int) -> int:
    slowest = N_CARDS
    for suit in range(N_SUITS):
        scorer.foundation[suit] = count(position.home & CLUBS << suit)
        slowest = min(slowest, scorer.foundation[suit])
    for pile in range(16):
        scorer.needed_depth[pile] = _NO_NEEDED_CARD
    for suit in range(N_SUITS):
        lead = _clamp(scorer.foundation[suit] - slowest, 3)
        for later in range(3):
            card = N_SUITS * (count(position.home & CLUBS << suit) + later) + suit
            where = _SUIT_IS_DONE
            if card < N_CARDS:
                pile = position.pile[card] & 15
                depth = position.height[pile] - position.place[card] - 1  # -1 in a cell
                where = _clamp(depth, _DEEP) + (pile & _CELL_BIT)
                if later == 0:
                    scorer.needed_depth[pile] = min(scorer.needed_depth[pile], max(depth, 0))
            score = _add_feature(score, dot(NEEDED, (1, later, lead, where)), scorer, weights)
    return score


@inlined
def _add_column(
    position: Record, scorer: Record, column: int, weights: Array | None, score: int
) -> int:
    cards, height = scorer.breaks & scorer.column_cards[column], position.height[column]
    score = _add_feature(
        score, dot(COLUMN, (1, _clamp(height, 11), _clamp(count(cards), 5))), scorer, weights
    )
    while cards:
        card = lowest(cards)
        cards &= cards - 1
        depth, can_go = _clamp(height - position.place[card] - 1, 11), holds(scorer.placeable, card)
        score = _add_feature(score, scorer.break_feature[card], scorer, weights)
        score = _add_feature(
            score, dot(BREAK_DEPTH, (1, depth, can_go, scorer.covers[card])), scorer, weights
        )
    return score


@inlined
def score_position(position: Record, scorer: Record, weights: Array | None) -> int:
    scorer.breaks, scorer.placeable = breaks(position), placeable(position)
    scorer.safe = safe_cards(position)
    scorer.awaited = _hosts(position.in_cells)
    scorer.wanted = _hosts(position.uncovered & ~fitted(position))
    empties = _clamp(empty_columns(position), 3)
    disorder = _clamp((count(scorer.breaks) + 2) // 3, 11)
    score = _add_feature(
        0, dot(SPACE, (1, free_cells(position), empties, disorder)), scorer, weights
    )
    score = _add_needed(position, scorer, weights, score)

    for column in range(N_COLUMNS):
        cards, height = scorer.breaks & scorer.column_cards[column], position.height[column]
        scorer.column_breaks[column] = _clamp(count(cards), 5)
        if weights is None:
            score = _add_column(position, scorer, column, None, score)
            continue
        key = cards & scorer.placeable | (count(cards) | column << 3 | height << 6) << N_CARDS
        slot = np.uint64(key * 0x2545F4914F6CDD1D) >> np.uint64(64 - _MEMO_BITS)
        if scorer.memo_column[slot] != key:
            scorer.memo_column[slot] = key
            scorer.memo_score[slot] = _add_column(position, scorer, column, weights, 0)
        score += scorer.memo_score[slot]
    cards = position.bases
    while cards:
        card = lowest(cards)
        cards &= cards - 1
        n_breaks = _clamp(scorer.column_breaks[np.uint8(position.pile[card])], 2)
        score = _add_feature(score, dot(BASE, (1, card >> 2, n_breaks)), scorer, weights)
    cards = position.in_cells
    while cards:
        card = lowest(cards)
        cards &= cards - 1
        host, distance = minor_host(card), _home_distance(scorer, card)
        depth = _clamp(_host_depth(position, host), _host_depth(position, twin(host)))  # their min
        score = _add_feature(score, dot(IN_CELL, (1, card >> 2, distance)), scorer, weights)
        score = _add_feature(score, dot(CELL_HOST, (1, depth, distance)), scorer, weights)
    return score


@inlined
def list_features(position: Record, scorer: Record) -> int:
    """Write a position's features to `scorer.features`, and return how many there are."""
    scorer.n_features = 0
    score_position(position, scorer, None)
    return int(scorer.n_features)


@inlined
def _uncovers(scorer: Record, bases: int, card: int) -> int:
    """The MOVE_UNCOVERS feature for the card that a move uncovers."""
    support = holds(scorer.breaks, card) + 2 * holds(bases, card)
    distance, safe = _home_distance(scorer, card), holds(scorer.safe, card)
    can_go = holds(scorer.placeable, card)
    guest = holds(scorer.awaited, card) + holds(scorer.awaited | scorer.wanted, card)
    gain = dot(MOVE_UNCOVERS, (0, 0, support, distance, safe, can_go, guest))
    return int(MOVE_UNCOVERS[0] + gain * (card < N_CARDS))


@inlined
def describe_movers(position: Record, scorer: Record, cards: int) -> None:
    """Compute the features that each card's moves share. Call `score_position` just before."""
    cells, empties = free_cells(position), empty_columns(position)
    room, empties = _clamp(cells + empties, 4), _clamp(empties, 2)
    while cards:
        card = lowest(cards)
        cards &= cards - 1
        source, support = np.uint8(position.pile[card]), position.under[card]
        is_break, riders = holds(scorer.breaks, card), cards_above(position, card)
        # 0 fitted, 1 a base, 2 a cell, 3 to 5 a break, by what it covers
        origin = int(support == TABLE) + 2 * holds(position.in_cells, card)
        origin += is_break * (3 + scorer.covers[card])
        distance, awaited = _home_distance(scorer, card), holds(scorer.awaited, card)
        can_go, digs = holds(scorer.placeable, card), scorer.needed_depth[source] - riders
        left, left_breaks = _clamp(position.place[card], 7), _clamp(scorer.column_breaks[source], 4)
        shared = scorer.mover[card]
        shared[0] = dot(MOVE_SPACE, (1, 0, origin, cells, empties))
        shared[1] = dot(MOVE_RANK, (1, 0, origin, card >> 2))
        shared[2] = dot(MOVE_SEQUEL, (1, 0, origin, _clamp(riders, 3)))
        shared[3] = dot(MOVE_CARD, (1, 0, origin, distance, awaited, can_go))
        shared[4] = _uncovers(scorer, position.bases, support)
        shared[5] = dot(MOVE_DIGS, (1, 0, _clamp(digs, 7), room, is_break))
        shared[6] = dot(MOVE_LEAVES, (1, 0, left, left_breaks, room))
        shared[7] = dot(MOVE_BURIES, (1, 0, origin))


@inlined
def move_features(
    position: Record, scorer: Record, card: int, kind: int, last_card: int, last_source: int
) -> tuple[int, int, int, int, int, int, int, int]:
    """A move's features. `describe_movers` must have seen its card."""
    sequel = int(position.pile[card] == last_source) | 3 * (card == last_card)
    shared = scorer.mover[card]
    buried, its_breaks = _DEEP_OR_NONE, 0
    if kind >= TO_MINOR_HOST:
        target = np.uint8(position.pile[np.uint8(support_after(card, kind))])
        sequel |= 2 * (target == last_source)
        buried = _clamp(scorer.needed_depth[target], _DEEP_OR_NONE)
        its_breaks = _clamp(scorer.column_breaks[target], 3)
    kind = min(kind, TO_MINOR_HOST)
    return (
        shared[0] + dot(MOVE_SPACE, (0, kind)),
        shared[1] + dot(MOVE_RANK, (0, kind)),
        shared[2] + dot(MOVE_SEQUEL, (0, kind, 0, 0, sequel)),
        shared[3] + dot(MOVE_CARD, (0, kind)),
        shared[4] + dot(MOVE_UNCOVERS, (0, kind)),
        shared[5] + dot(MOVE_DIGS, (0, kind)),
        shared[6] + dot(MOVE_LEAVES, (0, kind)),
        shared[7] + dot(MOVE_BURIES, (0, kind, 0, buried, its_breaks)),
    )


@inlined
def score_move(features: tuple[int, ...], weights: Array) -> int:
    score = 0
    for feature in features:
        score += weights[np.uint64(feature)]
    return score
