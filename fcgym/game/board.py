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
    """An immutable, hashable FreeCell position, including the game's number of free cells.

    Methods that move cards return a new board, and no card moves automatically unless you call
    `autoplay`. `==` compares pile by pile, and `str` gives text that `parse` reads.

    Args:
        columns: eight lists of cards, each from its base (the covered end) to its top.
        cells: a card or None for each of the game's free cells, of which there are 0 to 4.
        foundations: the top ranks of the foundations of clubs, diamonds, hearts and spades; 0 for
            an empty one.

    Raises:
        InvalidBoardError: if the piles do not hold each of the 52 cards once, or cannot form a
            FreeCell position.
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
        """Return the starting position of one of Microsoft's numbered deals.

        Args:
            deal: the deal number, from 1 to `2**33 - 1`.
            free_cells: the number of free cells, 0 to 4.
            ranks: how many of the highest ranks are dealt, 1 to 13. The lower ranks start on the
                foundations.
        """
        ranks = checked_ranks(ranks)
        return board_at(deal_positions([checked_deal(deal)], checked_cells(free_cells), ranks))

    @classmethod
    def parse(cls, text: str | bytes, free_cells: int = 4, *, layout: str | None = None) -> "Board":
        """Read a board from text in any of the formats that docs/formats.md lists.

        Args:
            text: the board, as a string or as a file's bytes.
            free_cells: the number of free cells, 0 to 4, which is never taken from the text.
            layout: "rows" or "columns", to say what each line of cards is. By default the layout is
                inferred.

        Raises:
            InvalidBoardError: if the text is not a board, or is ambiguous.
        """
        return board_at(parse_board(text, checked_cells(free_cells), layout))

    @property
    def _position(self) -> Array:
        """A writable copy of the packed position, as an array of length 1."""
        return np.frombuffer(bytearray(self._bytes), POSITION)

    @property
    def _piles(self) -> Piles:
        return _piles_of(self._bytes)

    def _field(self, name: str) -> Any:
        return np.frombuffer(self._bytes, POSITION)[name][0].tolist()

    @property
    def columns(self) -> tuple[tuple[Card, ...], ...]:
        """The cards of the eight columns, each from its base (the covered end) to its top."""
        return cast(tuple[tuple[Card, ...], ...], self._piles.columns)

    @property
    def cells(self) -> tuple[Card | None, ...]:
        """The card in each free cell, or None for an empty cell."""
        return cast(tuple[Card | None, ...], self._piles.cells)

    @property
    def foundations(self) -> tuple[int, ...]:
        """The top ranks of the foundations of clubs, diamonds, hearts and spades; 0 if empty."""
        return tuple(self._piles.foundations)

    @property
    def free_cells(self) -> int:
        """The number of free cells in the game, whether occupied or empty."""
        return int(self._field("n_cells"))

    @property
    def cards_home(self) -> int:
        """The number of cards on the foundations, 0 to 52."""
        return int(self._field("home").bit_count())

    @property
    def is_won(self) -> bool:
        """Whether all cards are on the foundations."""
        return bool(self._field("home") == DECK)

    def pile_of(self, card: int) -> int:
        """Return a card's pile: 0-7 for the columns, 8-11 for the cells, 12 for the foundations."""
        return int(self._field("pile")[Card(card)])

    def key(self) -> bytes:
        """Return bytes that identify the position up to the order of its columns and cells."""
        return bytes([*self._field("under"), self.free_cells])

    def legal_moves(self, take_back: bool = True) -> list[Move]:
        """Return each distinct legal move once, in the order of the env's action numbers.

        Only the first empty cell and the first empty column are used as targets. Moves from a
        foundation back to a column are included if `take_back` is true.
        """
        return legal_moves(self, board_rules(take_back))

    def play(self, move: Move | str, take_back: bool = True) -> "Board":
        """Return the board after one move, with no automatic moves after it.

        Args:
            move: a `Move`, or its notation such as "3a".
            take_back: whether a card may move from a foundation back to a column.

        Raises:
            IllegalMoveError: if the rules forbid the move. The message says why.
        """
        return played(self, as_move(move), board_rules(take_back))

    def autoplay(self) -> "Board":
        """Return the board after every safe card has moved to the foundations.

        A card is safe if no later move can need it.
        """
        position = self._position
        kernels.autoplay_many(position)
        return board_at(position)

    def action(self, move: Move | str) -> int:
        """Return the env's action number, 0 to 259, for a legal move on this board.

        Raises:
            IllegalMoveError: if the move is illegal, or has no action because it changes nothing,
                as from one cell to another.
        """
        action = raw_action(self, as_move(move))
        self.move(action)
        return action

    def move(self, action: int) -> Move:
        """Return the move that an action number of the env, 0 to 259, makes on this board.

        Raises:
            IllegalMoveError: if the action is not legal on this board.
        """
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
    """Cached, because callers ask for a board's columns, cells and foundations in turn."""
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
    """The action masks, bool (n, 260). Positions have no history, so no repeat is masked."""
    masks = np.empty((len(positions), kernels.N_ACTIONS), np.bool_)
    kernels.legal_masks(positions, rules.switches, masks)
    return masks


def child_positions(positions: Array, rules: Rules) -> tuple[Array, Array, Array]:
    """Three arrays with a row per legal action: the parent's index, the action and the child."""
    legal = np.flatnonzero(legal_masks(positions, rules))
    parents, actions = np.divmod(legal, kernels.N_ACTIONS)
    count_moves(len(parents))
    after = positions.take(parents)
    kernels.act_many(after, actions, rules.switches)
    return parents, actions, after


def legal_moves(board: Board, rules: Rules) -> list[Move]:
    return [*map(unpack, packed_moves(board, legal_masks(board._position, rules)[0]))]


def packed_moves(board: Board, mask: Array) -> list[int]:
    """The packed move of each action in a mask of legal actions."""
    position, pack_action = board._position, _bound(transcript.pack_action, 1)
    return [pack_action(position, action) for action in mask.nonzero()[0].tolist()]


@functools.cache
def _bound(kernel: Callable[..., int], n_ints: int) -> Callable[..., int]:
    """Specialise a kernel to a position and `n_ints` ints, to skip numba's slow type dispatch."""
    return for_arguments_like(kernel, np.zeros(1, POSITION), *[0] * n_ints)


def played(board: Board, move: Move, rules: Rules) -> Board:
    """The board after exactly this move, or an IllegalMoveError that says why not."""
    count_moves(1)
    position = board._position
    if not transcript.replay_moves(position, np.array([pack(move)], np.int16), rules.switches):
        card_moved(board, move, rules)
    return board_at(position)


def card_moved(board: Board, move: Move, rules: Rules = STANDARD_RULES) -> Card:
    """The card that a legal move picks up: of a run, the deepest card that moves."""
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
    """The written move that takes a card, and the cards on top of it, to a pile."""
    if reason := why_refused(board._position, card, target, rules):
        raise IllegalMoveError(reason)
    return unpack(transcript.pack_move(board._position, int(card), target))
