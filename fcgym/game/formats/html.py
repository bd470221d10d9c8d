"""A board as HTML, for display in a notebook."""

import itertools

from fcgym.game.card import CARDS, RANKS
from fcgym.game.move import PILE_NAMES
from fcgym.game.piles import Piles
from fcgym.kernels.cards import N_SUITS
from fcgym.kernels.position import FIRST_CELL, HOME, MAX_CELLS, N_COLUMNS

_TABLE = (
    "display:inline-grid;grid-template-columns:repeat(8,3em);gap:2px 6px;padding:8px 12px 12px;"
    "background:#186c42;color:#d6e8dc;border-radius:6px;font:15px/1.6 sans-serif;text-align:center"
)
_BLANK = "<div></div>"
_SLOT = '<div style="border:1px solid #48946a;border-radius:4px">&nbsp;</div>'


def _face(number: int | None, otherwise: str) -> str:
    if number is None:
        return otherwise
    card = CARDS[number]
    ink, rank = "#c81824" if card.is_red else "#16161c", RANKS[card.rank - 1].replace("T", "10")
    style = f"background:#fdfcf7;color:{ink};border-radius:4px"
    return f'<div style="{style}">{rank}{"♣♦♥♠"[card.suit]}&#xFE0E;</div>'


def as_html(piles: Piles) -> str:
    no_cells = [_BLANK] * (MAX_CELLS - len(piles.cells))
    labels = [f"<div>{name}</div>" for name in PILE_NAMES]
    tops = [N_SUITS * (rank - 1) + s if rank else None for s, rank in enumerate(piles.foundations)]
    rows = [
        labels[FIRST_CELL:][: len(piles.cells)] + no_cells + labels[HOME:] * N_SUITS,
        [_face(card, _SLOT) for card in piles.cells] + no_cells + [_face(t, _SLOT) for t in tops],
        labels[:N_COLUMNS],
        *([_face(card, _BLANK) for card in row] for row in itertools.zip_longest(*piles.columns)),
    ]
    return f'<div style="{_TABLE}">{"".join(itertools.chain(*rows))}</div>'
