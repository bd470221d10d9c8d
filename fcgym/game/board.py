"""An immutable position."""

import functools
from collections.abc import Callable, Iterable, Sequence
from typing import Any, cast

import numpy as np

from fcgym.arrays import Array
from fcgym.errors import IllegalMoveError, whole_number
from fcgym.game.card import CARDS, Card
from fcgym.game.deals import checked_deal
from fcgym.game.formats.boards import parse_board
from fcgym.game.formats.columns import format_board
from fcgym.game.formats.html import as_html
from fcgym.game.move import Move, as_move, pack, unpack
from fcgym.game.piles import Piles, pack_piles, unpack_piles
from fcgym.game.refusals import why_no_card, why_not_an_action, why_refused
from fcgym.game.rules import STANDARD_RULES, Rules, board_rules, checked_cells, checked_ranks
from fcgym.kernels import rules as kernels
from fcgym.kernels import transcript
from fcgym.kernels.cards import DECK, N_RANKS
from fcgym.kernels.dealing import deal_many
from fcgym.kernels.jit import for_arguments_like
from fcgym.kernels.position import HOME, POSITION, arrange
from fcgym.usage import count_moves


class Board:
    """A position and its number of cells. It is immutable, and never moves a card by itself.

    Args:
        columns: eight lists of cards, each from its base to its top.
        cells: a card or None for each cell of the game.
        foundations: the top rank of clubs, diamonds, hearts and spades; 0 for none.
    """

    __slots__ = ("_bytes",)

    def __init__(
        self,
        columns: Sequence[Sequence[int]],
        cells: Sequence[int | None] = (None, None, None, None),
        foundations: Sequence[int] = (0, 0, 0, 0),
    ) -> None:
        self._bytes = pack_piles(Piles(columns, cells, foundations)).tobytes()

    @classmethod
    def from_deal(cls, deal: int, free_cells: int = 4, *, ranks: int = N_RANKS) -> "Board":
        """Microsoft's deal, 1 to 2**33 - 1. With fewer `ranks`, the low ones start at home."""
        ranks = checked_ranks(ranks)
        return board_at(deal_positions([checked_deal(deal)], checked_cells(free_cells), ranks))

    @classmethod
    def parse(cls, text: str | bytes, free_cells: int = 4, *, layout: str | None = None) -> "Board":
        """Read a board, or raise InvalidBoardError. docs/formats.md lists the formats.

        `layout`, "rows" or "columns", settles a text that could be either.
        """
        return board_at(parse_board(text, checked_cells(free_cells), layout))

    @property
    def _position(self) -> Array:
        """A packed copy, as an array of one."""
        return np.frombuffer(bytearray(self._bytes), POSITION)

    @property
    def _piles(self) -> Piles:
        return _piles_of(self._bytes)

    def _field(self, name: str) -> Any:
        return np.frombuffer(self._bytes, POSITION)[name][0].tolist()

    @property
    def columns(self) -> tuple[tuple[Card, ...], ...]:
        """Each column from its base to its top."""
        return cast(tuple[tuple[Card, ...], ...], self._piles.columns)

    @property
    def cells(self) -> tuple[Card | None, ...]:
        """Each cell's card, or None."""
        return cast(tuple[Card | None, ...], self._piles.cells)

    @property
    def foundations(self) -> tuple[int, ...]:
        """The top rank of clubs, diamonds, hearts and spades; 0 for none."""
        return tuple(self._piles.foundations)

    @property
    def free_cells(self) -> int:
        """How many cells the game has, full or not."""
        return int(self._field("n_cells"))

    @property
    def cards_home(self) -> int:
        """How many cards are on the foundations, 0 to 52."""
        return int(self._field("home").bit_count())

    @property
    def is_won(self) -> bool:
        """Whether all cards are on the foundations."""
        return bool(self._field("home") == DECK)

    def pile_of(self, card: int) -> int:
        """Where a card is: 0-7 for the columns, 8-11 for the cells, 12 for home."""
        return int(self._field("pile")[Card(card)])

    def key(self) -> bytes:
        """Equal for boards that differ only in the order of their columns and cells."""
        return bytes([*self._field("under"), self.free_cells])

    def legal_moves(self, take_back: bool = True) -> list[Move]:
        """Each distinct move once, in the order of the actions."""
        return legal_moves(self, board_rules(take_back))

    def play(self, move: Move | str, take_back: bool = True) -> "Board":
        """The board after exactly this move, or an IllegalMoveError that says why not."""
        return played(self, as_move(move), board_rules(take_back))

    def autoplay(self) -> "Board":
        """The board after all safe moves to the foundations."""
        position = self._position
        kernels.autoplay_many(position)
        return board_at(position)

    def action(self, move: Move | str) -> int:
        """The env's action for a legal move. One that changes nothing has none."""
        action = raw_action(self, as_move(move))
        self.move(action)
        return action

    def move(self, action: int) -> Move:
        """The move that a legal action makes here."""
        action = whole_number("an action", action, 0, kernels.N_ACTIONS - 1)
        position = self._position
        if not legal_masks(position, board_rules())[0, action]:
            raise IllegalMoveError(why_not_an_action(position, action, board_rules()))
        return unpack(transcript.pack_action(position, action))

    def __eq__(self, other: object) -> bool:
        return self._bytes == other._bytes if isinstance(other, Board) else NotImplemented

    def __hash__(self) -> int:
        return hash(self._bytes)

    def __reduce__(self) -> tuple[Any, ...]:
        # Each card's pile and place outlive any change to the packed layout.
        position = np.frombuffer(self._bytes, POSITION)
        piles, places = position["pile"].tobytes(), position["place"].tobytes()
        return _unpickled, (piles, places, self.free_cells)

    def __copy__(self) -> "Board":
        return self

    def __deepcopy__(self, memo: dict[int, Any]) -> "Board":
        return self

    def __str__(self) -> str:
        return format_board(self._piles)

    def _repr_html_(self) -> str:
        return as_html(self._piles)

    def __repr__(self) -> str:
        return f"Board.parse({str(self)!r}, free_cells={self.free_cells})"


@functools.lru_cache(16)
def _piles_of(packed: bytes) -> Piles:
    """Callers ask for a board's columns, cells and foundations in turn."""
    return unpack_piles(np.frombuffer(packed, POSITION))


def _unpickled(piles: bytes, places: bytes, n_cells: int) -> Board:
    """Stored pickles name this function."""
    cards = np.frombuffer(places, np.int8).argsort()
    position = np.zeros(1, POSITION)
    arrange(position, n_cells, cards, np.frombuffer(piles, np.int8)[cards].astype(np.int64))
    return board_at(position)


def board_of_bytes(packed: bytes) -> Board:
    board = object.__new__(Board)
    board._bytes = packed
    return board


def board_at(positions: Array, index: int = 0) -> Board:
    return board_of_bytes(positions[index : index + 1].tobytes())


def checked_board(board: object) -> Board:
    if not isinstance(board, Board):
        raise TypeError(f"expected a Board, not {type(board).__name__}")
    return board


def positions_of(boards: Iterable[Board]) -> Array:
    if isinstance(boards, Board):
        raise TypeError("expected a list of Boards, not one Board")
    return np.frombuffer(bytearray().join(checked_board(b)._bytes for b in boards), POSITION)


def deal_positions(deals: Sequence[int] | Array, free_cells: int, ranks: int = N_RANKS) -> Array:
    positions = np.zeros(len(deals), POSITION)
    deal_many(positions, np.ascontiguousarray(deals, np.int64), free_cells, ranks)
    return positions


def legal_masks(positions: Array, rules: Rules) -> Array:
    """bool (n, 260). Positions have no history, so no move is a repeat."""
    masks = np.empty((len(positions), kernels.N_ACTIONS), np.bool_)
    kernels.legal_masks(positions, rules.switches, masks)
    return masks


def child_positions(positions: Array, rules: Rules) -> tuple[Array, Array, Array]:
    """For each legal action: its position's index, the action, and the position after it."""
    legal = np.flatnonzero(legal_masks(positions, rules))
    parents, actions = np.divmod(legal, kernels.N_ACTIONS)
    count_moves(len(parents))
    after = positions.take(parents)
    kernels.act_many(after, actions, rules.switches)
    return parents, actions, after


def legal_moves(board: Board, rules: Rules) -> list[Move]:
    return [*map(unpack, packed_moves(board, legal_masks(board._position, rules)[0]))]


def packed_moves(board: Board, mask: Array) -> list[int]:
    """The written move of each action in a mask of legal ones."""
    position, pack_action = board._position, _bound(transcript.pack_action, 1)
    return [pack_action(position, action) for action in mask.nonzero()[0].tolist()]


@functools.cache
def _bound(kernel: Callable[..., int], n_ints: int) -> Callable[..., int]:
    """A kernel for a `Board._position` and some ints. Checking their types is most of a call."""
    return for_arguments_like(kernel, np.zeros(1, POSITION), *[0] * n_ints)


def played(board: Board, move: Move, rules: Rules) -> Board:
    """The board after exactly this move, or an IllegalMoveError that says why not."""
    count_moves(1)
    position = board._position
    if not transcript.replay_moves(position, np.array([pack(move)], np.int16), rules.switches):
        card_moved(board, move, rules)
    return board_at(position)


def card_moved(board: Board, move: Move, rules: Rules = STANDARD_RULES) -> Card:
    """The card that a legal move picks up, with any on top of it."""
    position = board._position
    card = _bound(transcript.card_of_move, 1)(position, pack(move))
    if card < 0:
        raise IllegalMoveError(why_no_card(position, move, -card))
    target = int(move.target)
    if _bound(kernels.refusal_of, 3)(position, card, target, rules.switches) != kernels.ALLOWED:
        raise IllegalMoveError(why_refused(position, CARDS[card], target, rules))
    return CARDS[card]


def raw_action(board: Board, move: Move) -> int:
    """The action of a legal move, even of one that the env masks as pointless."""
    card = int(card_moved(board, move))
    return _bound(transcript.action_of_move, 2)(board._position, card, int(move.target))


def automatic_move(board: Board) -> Move | None:
    """The move that autoplay would make next."""
    return next(iter(automatic_moves(board)), None)


def automatic_moves(board: Board) -> list[Move]:
    """The safe moves that can be made now."""
    cards = kernels.automatic_cards_of(board._position)
    return [
        Move(board.pile_of(card), HOME) for card in range(cards.bit_length()) if cards >> card & 1
    ]


def move_of_card(board: Board, card: Card, target: int, rules: Rules = STANDARD_RULES) -> Move:
    """The written move that takes a card, with those on top of it, to a pile."""
    if reason := why_refused(board._position, card, target, rules):
        raise IllegalMoveError(reason)
    return unpack(transcript.pack_move(board._position, int(card), target))
