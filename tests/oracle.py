"""FreeCell again, slow and obvious, written from the rules and sharing no code with the kernels."""

import heapq
import itertools
from typing import NamedTuple

HOME, CELL, EMPTY, MINOR, MAJOR = range(5)


class State(NamedTuple):
    columns: tuple
    cells: tuple
    foundations: tuple


def of(board):
    columns = tuple(tuple(map(int, column)) for column in board.columns)
    cells = tuple(None if card is None else int(card) for card in board.cells)
    return State(columns, cells, board.foundations)


def rank(card):
    return card // 4 + 1


def suit(card):
    return card % 4


def is_red(card):
    return suit(card) in (1, 2)


def fits(card, host):
    return rank(host) == rank(card) + 1 and is_red(host) != is_red(card)


def deal(number):
    deck, seed, columns = list(range(52)), number % 2**32, [[] for _ in range(8)]
    for i in range(52):
        seed = (214013 * seed + 2531011) % 2**32
        high = seed >> 16
        if number < 2**31:
            pick = high & 0x7FFF
        elif number < 2**32:
            pick = (high & 0x7FFF) | 0x8000
        else:
            pick = high + 1
        pick %= len(deck)
        columns[i % 8].append(deck[pick])
        deck[pick] = deck[-1]
        deck.pop()
    return State(tuple(map(tuple, columns)), (None,) * 4, (0,) * 4)


def is_won(state):
    return state.foundations == (13,) * 4


def key(state):
    held = [card for card in state.cells if card is not None]
    return tuple(sorted(state.columns)), tuple(sorted(held))


def is_safe(state, card):
    opposite = [state.foundations[s] for s in range(4) if is_red(s) != is_red(card)]
    same_colour = state.foundations[3 - suit(card)]
    return rank(card) <= 2 or (min(opposite) >= rank(card) - 2 and same_colour >= rank(card) - 3)


def is_next(state, card):
    return state.foundations[suit(card)] == rank(card) - 1


def exposed(state):
    tops = [column[-1] for column in state.columns if column]
    return tops + [card for card in state.cells if card is not None]


def runs(state, take_back):
    """Everything that can be picked up, from its lowest card to its top."""
    for column in state.columns:
        for start in reversed(range(len(column))):
            yield column[start:]
            if start and not fits(column[start], column[start - 1]):
                break
    yield from ((card,) for card in state.cells if card is not None)
    if take_back:
        yield from ((4 * (top - 1) + s,) for s, top in enumerate(state.foundations) if top)


def moved(state, run, target):
    """Targets 0-7 are the columns, 8-11 the cells and 12 the foundations."""
    card = run[0]
    columns = [c[: c.index(card)] if card in c else c for c in state.columns]
    cells = [None if held == card else held for held in state.cells]
    foundations = list(state.foundations)
    foundations[suit(card)] = min(foundations[suit(card)], rank(card) - 1)
    if target < 8:
        columns[target] += run
    elif target < 12:
        cells[target - 8] = card
    else:
        foundations[suit(card)] += 1
    return State(tuple(columns), tuple(cells), tuple(foundations))


def allowed(state, take_back):
    """Each (run, target) that the rules allow, the pointless ones too."""
    free, empty = state.cells.count(None), state.columns.count(())
    for run in runs(state, take_back):
        card = run[0]
        at_home = state.foundations[suit(card)] >= rank(card)
        if len(run) == 1 and not at_home:
            yield from ((run, 8 + i) for i, held in enumerate(state.cells) if held is None)
            if is_next(state, card):
                yield run, 12
        for target, column in enumerate(state.columns):
            capacity = (free + 1) * 2 ** (empty if column else empty - 1)
            if len(run) <= capacity and (not column or fits(card, column[-1])):
                yield run, target


def autoplayed(state):
    for card in exposed(state):
        if is_next(state, card) and is_safe(state, card):
            return autoplayed(moved(state, (card,), 12))
    return state


def actions(state, take_back=True, autoplay=True):
    """Each legal action, with the state after it."""
    found = {}
    for run, target in allowed(state, take_back):
        card = run[0]
        if target >= 8:
            kind = HOME if target == 12 else CELL
        elif state.columns[target]:
            kind = MINOR if suit(state.columns[target][-1]) < 2 else MAJOR
        else:
            kind = EMPTY
        if 5 * card + kind not in found:
            after = moved(state, run, target)
            after = autoplayed(after) if autoplay else after
            if key(after) != key(state):
                found[5 * card + kind] = after
    return found


def verdict(start, take_back, max_positions):
    """Search all single-card moves, with no autoplay and no pruning."""
    seen, queue = {key(start)}, [(0, 0, start)]
    while queue:
        *_, state = heapq.heappop(queue)
        if is_won(state):
            return "solvable"
        if len(seen) > max_positions:
            return "unknown"
        for run, target in allowed(state, take_back):
            if len(run) == 1 and key(child := moved(state, run, target)) not in seen:
                seen.add(key(child))
                heapq.heappush(queue, (disorder(child), -len(seen), child))
    return "unsolvable"


def disorder(state):
    """Only orders the search."""
    pairs = (pair for column in state.columns for pair in itertools.pairwise(column))
    return sum(rank(over) > rank(under) for under, over in pairs) - 4 * sum(state.foundations)
