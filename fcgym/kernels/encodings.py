"""The observations. docs/environment.md says what each feature means."""

import numpy as np

from fcgym.kernels.cards import (
    CLUBS,
    KING,
    N_CARDS,
    N_RANKS,
    N_SUITS,
    holds,
    minor_guest,
    minor_host,
    rank_of,
    suit_of,
    twin,
)
from fcgym.kernels.jit import Array, Record, count, inlined, kernel, scratch
from fcgym.kernels.position import (
    FOUNDATION,
    HOME,
    MAX_HEIGHT,
    N_COLUMNS,
    TABLE,
    empty_columns,
    fitted,
    free_cells,
    placeable,
)
from fcgym.kernels.rules import next_home, safe_cards

# A feature is a small whole number, divided by its scale and capped at 1. The scales are powers
# of two, so observations are exact, and the same on every machine.
CARD_FEATURE_SCALES = {
    "at_home": 1,
    "in_cell": 1,
    "rank": 16,
    "is_king": 1,
    "home_distance": 16,
    "next_home": 1,
    "safe": 1,
    "free_cells": 4,
    "empty_columns": 4,
    "uncovered": 1,
    "cards_above": 16,
    "exposure": 128,
    "cards_beneath": 16,
    "at_base": 1,
    "fitted": 1,
    "in_run": 1,
    "covers_lower": 1,
    "lowest_beneath": 16,
    "nearest_beneath": 16,
    "breaks_beneath": 8,
    "stuck_above": 8,
    "stuck_beneath": 8,
    "host_stuck": 8,
    "host_exposure": 128,
    "other_host_exposure": 128,
    "hosts_in_cells": 2,
    "guest_exposure": 128,
    "other_guest_exposure": 128,
    "guests_in_cells": 2,
    "previous_exposure": 128,
    "following_exposure": 128,
    "card_beneath": 64,
}
N_FEATURES = len(CARD_FEATURE_SCALES)
(
    AT_HOME, IN_CELL, RANK, IS_KING, HOME_DISTANCE, NEXT_HOME, SAFE, FREE_CELLS, EMPTY_COLUMNS,
    UNCOVERED, CARDS_ABOVE, EXPOSURE, CARDS_BENEATH, AT_BASE, FITTED, IN_RUN,
    COVERS_LOWER, LOWEST_BENEATH, NEAREST_BENEATH, BREAKS_BENEATH,
    STUCK_ABOVE, STUCK_BENEATH, HOST_STUCK,
    HOST_EXPOSURE, OTHER_HOST_EXPOSURE, HOSTS_IN_CELLS,
    GUEST_EXPOSURE, OTHER_GUEST_EXPOSURE, GUESTS_IN_CELLS,
    PREVIOUS_EXPOSURE, FOLLOWING_EXPOSURE, CARD_BENEATH,
) = range(N_FEATURES)  # fmt: skip

N_IDENTITIES = N_RANKS + N_SUITS
RAW_SHAPE = (N_CARDS, 2 * N_IDENTITIES + FOUNDATION + 1 - TABLE)
GRID_SHAPE = (N_RANKS + N_SUITS, MAX_HEIGHT, HOME + N_SUITS)

_EXPOSED = CARD_FEATURE_SCALES["exposure"]
_EXPOSURES = np.array([_EXPOSED // (1 + above) for above in range(MAX_HEIGHT)], np.uint8)
_FAR = 16
_UNITS = np.tile(1 / np.array(list(CARD_FEATURE_SCALES.values()), np.float32), N_CARDS)

_SHEET = np.dtype([("rows", "u1", (N_CARDS, N_FEATURES))])
# What a card's relatives need to know of it, at index card + _MARGIN. The margins stand for
# the ranks below the ace and above the king.
_MARGIN = 4
_WORK = np.dtype(
    [
        (name, "u1", 64)
        for name in ("exposure", "as_host", "as_guest", "stuck", "column", "foundation")
    ]
)


@inlined
def _describe_card(position: Record, card: int, rows: Array, work: Record) -> None:
    """Write the features of a card that do not depend on its column."""
    in_cell = holds(position.in_cells, card)
    rows[card, AT_HOME] = holds(position.home, card)
    rows[card, IN_CELL] = in_cell
    rows[card, RANK] = rank_of(card)
    rows[card, IS_KING] = rank_of(card) == KING
    rows[card, HOME_DISTANCE] = max(rank_of(card) - 1 - work.foundation[suit_of(card)], 0)
    rows[card, NEXT_HOME] = holds(next_home(position), card)
    rows[card, SAFE] = holds(safe_cards(position), card)
    rows[card, FREE_CELLS] = free_cells(position)
    rows[card, EMPTY_COLUMNS] = empty_columns(position)
    rows[card, EXPOSURE] = in_cell * _EXPOSED
    rows[card, CARD_BENEATH] = position.under[card]
    work.exposure[_MARGIN + card] = work.as_guest[_MARGIN + card] = in_cell * _EXPOSED


@inlined
def _describe_downwards(position: Record, column: int, rows: Array, work: Record) -> int:
    """Write the features that depend on the cards above. Return the column's stuck card count."""
    height, card = position.height[column], position.top[column] & 63
    waiting, can_leave = next_home(position), placeable(position)
    in_run, stuck, stuck_in_run = 1, 0, 0
    for above in range(height):
        fits, exposure = holds(fitted(position), card), _EXPOSURES[above]
        rows[card, UNCOVERED] = above == 0
        rows[card, CARDS_ABOVE] = above
        rows[card, EXPOSURE] = work.exposure[_MARGIN + card] = exposure
        rows[card, FITTED] = fits
        rows[card, IN_RUN] = in_run
        rows[card, STUCK_ABOVE] = work.stuck[_MARGIN + card] = stuck + stuck_in_run
        work.as_host[_MARGIN + card] = exposure
        work.as_guest[_MARGIN + card] = exposure * (1 - fits)
        work.column[above] = card
        # A card that has an uncovered host carries the rest of its run away with it.
        stuck_in_run = (stuck_in_run + 1 - holds(waiting, card)) * (1 - holds(can_leave, card))
        stuck += stuck_in_run * (1 - fits)
        stuck_in_run *= fits
        in_run &= fits
        card = position.under[card] & 63
    return stuck


@inlined
def _describe_upwards(height: int, stuck: int, rows: Array, work: Record) -> None:
    """Write the features that depend on the cards beneath, for the column in `work`."""
    lowest_rank = nearest = _FAR
    n_breaks, stuck_from_here = 0, stuck
    for place in range(height):
        card = work.column[height - 1 - place] & 63
        rows[card, CARDS_BENEATH] = place
        rows[card, AT_BASE] = place == 0
        rows[card, COVERS_LOWER] = lowest_rank < rank_of(card)
        rows[card, LOWEST_BENEATH] = lowest_rank
        rows[card, NEAREST_BENEATH] = nearest
        rows[card, BREAKS_BENEATH] = n_breaks
        rows[card, STUCK_BENEATH] = max(stuck - stuck_from_here, 0)
        lowest_rank = min(lowest_rank, rank_of(card))
        nearest = min(nearest, rows[card, HOME_DISTANCE] & 63)
        n_breaks += (place > 0) & (rows[card, FITTED] == 0)
        stuck_from_here = work.stuck[_MARGIN + card] & 63


@inlined
def _describe_relatives(position: Record, card: int, rows: Array, work: Record) -> None:
    """Write a card's and its twin's features about their hosts, guests and neighbours in suit."""
    host, guest = _MARGIN + minor_host(card), _MARGIN + minor_guest(card)
    in_cells = position.in_cells << _MARGIN
    hosts = work.as_host[host], work.as_host[twin(host)]
    guests = work.as_guest[guest], work.as_guest[twin(guest)]
    host_stuck = min(work.stuck[host], work.stuck[twin(host)])
    for member in (card, twin(card)):
        rows[member, HOST_STUCK] = host_stuck
        rows[member, HOST_EXPOSURE] = max(hosts[0], hosts[1])
        rows[member, OTHER_HOST_EXPOSURE] = min(hosts[0], hosts[1])
        rows[member, HOSTS_IN_CELLS] = holds(in_cells, host) + holds(in_cells, twin(host))
        rows[member, GUEST_EXPOSURE] = max(guests[0], guests[1])
        rows[member, OTHER_GUEST_EXPOSURE] = min(guests[0], guests[1])
        rows[member, GUESTS_IN_CELLS] = holds(in_cells, guest) + holds(in_cells, twin(guest))
        rows[member, PREVIOUS_EXPOSURE] = work.exposure[_MARGIN + member - N_SUITS]
        rows[member, FOLLOWING_EXPOSURE] = work.exposure[_MARGIN + member + N_SUITS]


@kernel
def encode_cards(positions: Array, observations: Array) -> None:
    rows, work = scratch(_SHEET).rows, scratch(_WORK)
    for i in range(len(positions)):
        position = positions[i]
        for card in range(N_CARDS):
            for feature in range(N_FEATURES):
                rows[card, feature] = 0
        for slot in range(64):
            work.exposure[slot] = work.as_host[slot] = work.as_guest[slot] = 0
            work.stuck[slot] = _FAR
        for suit in range(N_SUITS):
            work.foundation[suit] = count(position.home & CLUBS << suit)

        for card in range(N_CARDS):
            _describe_card(position, card, rows, work)
        for column in range(N_COLUMNS):
            stuck = _describe_downwards(position, column, rows, work)
            _describe_upwards(position.height[column], stuck, rows, work)
        for pair in range(N_CARDS // 2):
            _describe_relatives(position, N_SUITS * (pair >> 1) + (pair & 1), rows, work)

        numbers, observation = rows.flat, observations[i].flat
        for slot in range(N_CARDS * N_FEATURES):
            observation[slot] = min(np.float32(numbers[slot]) * _UNITS[slot], np.float32(1))


@kernel
def encode_compact(positions: Array, observations: Array) -> None:
    for i in range(len(positions)):
        position, observation = positions[i], observations[i].flat
        for card in range(N_CARDS):
            observation[2 * card] = position.pile[card]
            observation[2 * card + 1] = position.place[card]


@kernel
def encode_grid(positions: Array, observations: Array) -> None:
    for i in range(len(positions)):
        position, cells = positions[i], observations[i].flat
        for slot in range(observations[i].size):
            cells[slot] = 0
        for card in range(N_CARDS):
            pile, place = position.pile[card], position.place[card]
            pile += suit_of(card) if pile == HOME else 0
            observations[i, rank_of(card) - 1, place, pile] = 1
            observations[i, N_RANKS + suit_of(card), place, pile] = 1


@kernel
def encode_raw(positions: Array, observations: Array) -> None:
    for i in range(len(positions)):
        rows, cells = observations[i], observations[i].flat
        for slot in range(rows.size):
            cells[slot] = 0
        for card in range(N_CARDS):
            support = positions[i].under[card]
            rows[card, rank_of(card) - 1] = rows[card, N_RANKS + suit_of(card)] = 1
            if support < N_CARDS:
                rows[card, N_IDENTITIES + rank_of(support) - 1] = 1
                rows[card, N_IDENTITIES + N_RANKS + suit_of(support)] = 1
            else:
                rows[card, 2 * N_IDENTITIES + support - TABLE] = 1
