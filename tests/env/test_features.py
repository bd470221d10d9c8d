"""The features of the "cards" observation, worked out again from docs/environment.md."""

from fcgym.env import CARD_FEATURES, observe
from fcgym.kernels.encodings import CARD_FEATURE_SCALES
from tests import oracle
from tests.oracle import fits, rank, suit
from tests.samples import longest_column_board, varied_boards


def features_of(state):
    above, beneath = ({}, {})
    for column in state.columns:
        for place, card in enumerate(column):
            beneath[card], above[card] = column[:place], column[place + 1 :]
    fitted = {card for card, under in beneath.items() if under and fits(card, under[-1])}
    exposure = dict.fromkeys(range(-4, 56), 0) | dict.fromkeys(state.cells, 128)
    exposure |= {card: 128 // (1 + len(over)) for card, over in above.items()}

    def distance(card):
        return max(rank(card) - 1 - state.foundations[suit(card)], 0)

    def can_leave(card, among):
        has_host = any(column and fits(card, column[-1]) for column in state.columns)
        rides = card in fitted and beneath[card][-1] in among
        return has_host or (rides and can_leave(beneath[card][-1], among))

    def stuck(cards):
        return sum(not oracle.is_next(state, card) and not can_leave(card, cards) for card in cards)

    for card in range(52):
        over, under, in_column = above.get(card, ()), beneath.get(card, ()), card in above
        hosts, guests = (
            [c for c in range(52) if fits(card, c)],
            [c for c in range(52) if fits(c, card)],
        )
        as_hosts = [exposure[c] * (c in above) for c in hosts] or [0]
        as_guests = [exposure[c] * (c not in fitted) for c in guests] or [0]
        yield {
            "at_home": not in_column and card not in state.cells,
            "in_cell": card in state.cells,
            "rank": rank(card),
            "is_king": rank(card) == 13,
            "home_distance": distance(card),
            "next_home": oracle.is_next(state, card),
            "safe": oracle.is_safe(state, card),
            "free_cells": state.cells.count(None),
            "empty_columns": state.columns.count(()),
            "uncovered": in_column and not over,
            "cards_above": len(over),
            "exposure": exposure[card],
            "cards_beneath": len(under),
            "at_base": in_column and not under,
            "fitted": card in fitted,
            "in_run": in_column and set(over) <= fitted,
            "covers_lower": any(rank(c) < rank(card) for c in under),
            "lowest_beneath": in_column * min(map(rank, under), default=16),
            "nearest_beneath": in_column * min(map(distance, under), default=16),
            "breaks_beneath": sum(c not in fitted for c in under[1:]),
            "stuck_above": stuck(over),
            "stuck_beneath": max(stuck([*under, card, *over]) - stuck([card, *over]), 0),
            "host_stuck": min((stuck(above[c]) for c in hosts if c in above), default=8),
            "host_exposure": max(as_hosts),
            "other_host_exposure": min(as_hosts),
            "hosts_in_cells": len(set(hosts) & set(state.cells)),
            "guest_exposure": max(as_guests),
            "other_guest_exposure": min(as_guests),
            "guests_in_cells": len(set(guests) & set(state.cells)),
            "previous_exposure": exposure[card - 4],
            "following_exposure": exposure[card + 4],
            "card_beneath": under[-1] if under else 52 if in_column else 54 - (card in state.cells),
        }


def test_each_feature_means_what_the_docs_say():
    for board in [*list(varied_boards(40))[::6], longest_column_board()]:
        for row, features in zip(observe(board), features_of(oracle.of(board)), strict=True):
            expected = {n: min(value / CARD_FEATURE_SCALES[n], 1) for n, value in features.items()}
            assert dict(zip(CARD_FEATURES, row.tolist(), strict=True)) == expected, board
