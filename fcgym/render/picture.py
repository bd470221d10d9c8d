"""Draws a board with pygame, without needing a display."""

import io
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pygame

from fcgym.arrays import Array
from fcgym.game.board import Board, card_moved
from fcgym.game.card import Card
from fcgym.game.move import PILE_NAMES, Move
from fcgym.kernels.cards import N_SUITS
from fcgym.kernels.position import FIRST_CELL, HOME, N_COLUMNS
from fcgym.render import layout, sprites
from fcgym.render.layout import CARD_HEIGHT, CARD_WIDTH, Point
from fcgym.render.sprites import Colour

FELT: Colour = (24, 108, 66)
PANEL: Colour = (16, 58, 40)
WHITE: Colour = (240, 244, 240)
HINT: Colour = (40, 170, 255)
MISTAKE: Colour = (255, 70, 50)
PROBABILITY: Colour = (126, 70, 200)
CAPTION_HEIGHT = 32
_LEAST_PROBABILITY, _MOST_ARROWS = 0.02, 5
_SLOT: Colour = (72, 148, 106)


class Marks(NamedTuple):
    cards: tuple[Card, ...]
    target: int


def marks_of(board: Board, move: Move) -> Marks:
    """The cards that a move takes from this board, and where to."""
    return Marks(with_riders(board, card_moved(board, move)), move.target)


def with_riders(board: Board, card: Card) -> tuple[Card, ...]:
    pile = board.pile_of(card)
    column = board.columns[pile] if pile < N_COLUMNS else (card,)
    return column[column.index(card) :]


@dataclass(frozen=True)
class Scene:
    board: Board
    last_move: Marks | None = None
    """The move just made, whose cards are tinted."""
    arrows: tuple[tuple[Marks, Colour], ...] = ()
    """Possible next moves, drawn as arrows."""
    outlines: tuple[tuple[Marks, Colour], ...] = ()
    """Possible next moves, drawn only as outlines because an arrow would cover cards."""
    held: tuple[tuple[Card, ...], Point] | None = None
    """Cards that are being dragged, and the first one's corner."""
    caption: str | None = None
    labels: bool = False
    """Whether the piles show their names in the move notation."""
    probabilities: tuple[tuple[Move, float], ...] = ()
    """An agent's move probabilities, shown on arrows."""


def draw(scene: Scene) -> pygame.Surface:
    has_caption = scene.caption is not None
    height = layout.HEIGHT + CAPTION_HEIGHT if has_caption else layout.HEIGHT
    surface = pygame.Surface((layout.WIDTH, height), depth=32)
    surface.fill(FELT)
    for pile in range(FIRST_CELL + scene.board.free_cells):
        _outline(surface, layout.pile_corner(pile), _SLOT, 2)
    for suit in range(N_SUITS):
        x, y = layout.pile_corner(HOME, suit)
        _outline(surface, (x, y), _SLOT, 2)
        surface.blit(sprites.pip(suit, 36, _SLOT), (x + 18, y + 30))

    held, (x, y) = scene.held or ((), (0, 0))
    tinted = scene.last_move.cards if scene.last_move else ()
    for card, _, corner in layout.spots(scene.board):
        if card not in held:
            paper = sprites.MARKED_PAPER if card in tinted else sprites.PAPER
            surface.blit(sprites.face(card, paper), corner)
    for marks, colour in scene.arrows:
        _arrow(surface, scene.board, marks, colour)
    for marks, colour in scene.outlines:
        _outline_move(surface, scene.board, marks, colour)
    if scene.labels:
        _labels(surface, scene.board)
    _probabilities(surface, scene.board, scene.probabilities)
    if scene.caption is not None:
        _caption(surface, scene.caption)
    for place, card in enumerate(held):
        surface.blit(sprites.face(card), (x, y + layout.FAN * place))
    return surface


def _outline(
    surface: pygame.Surface, corner: Point, colour: Colour, width: int, extra: int = 0
) -> None:
    box = (*corner, CARD_WIDTH, CARD_HEIGHT + extra)
    pygame.draw.rect(surface, colour, box, width, border_radius=sprites.CORNER_RADIUS)


def _tag(surface: pygame.Surface, words: str, colour: Colour, centre: tuple[float, float]) -> None:
    text = sprites.text(words, 20, WHITE)
    box = text.get_rect(center=centre).clamp(surface.get_rect())
    pygame.draw.rect(surface, colour, box.inflate(10, 2), border_radius=6)
    surface.blit(text, box)


def _labels(surface: pygame.Surface, board: Board) -> None:
    piles = [(pile, 0) for pile in range(FIRST_CELL + board.free_cells)]
    for pile, suit in (*piles, *((HOME, suit) for suit in range(N_SUITS))):
        x, y = layout.pile_corner(pile, suit)
        _tag(surface, PILE_NAMES[pile], PANEL, (x + CARD_WIDTH / 2, y - 6))


def _probabilities(
    surface: pygame.Surface, board: Board, probabilities: tuple[tuple[Move, float], ...]
) -> None:
    """Draw the likeliest few moves as arrows, each labelled with its probability."""
    likeliest_last = sorted(probabilities, key=lambda each: each[1])[-_MOST_ARROWS:]
    likely = [
        (move, probability)
        for move, probability in likeliest_last
        if probability >= _LEAST_PROBABILITY
    ]
    ends = [_arrow(surface, board, marks_of(board, move), PROBABILITY) for move, _ in likely]
    for (move, probability), (tail, tip) in zip(likely, ends, strict=True):
        x, y = tail.lerp(tip, 0.5)
        _tag(surface, f"{move} {probability:.0%}", PROBABILITY, (x, y))


def _outline_move(
    surface: pygame.Surface, board: Board, marks: Marks, colour: Colour
) -> tuple[Point, Point]:
    """Frame the cards that move and their target, and return the two corners."""
    corners = {spot.card: spot.corner for spot in layout.spots(board)}
    source, target = corners[marks.cards[0]], layout.pile_corner(marks.target, marks.cards[0].suit)
    if marks.target < N_COLUMNS and board.columns[marks.target]:
        target = corners[board.columns[marks.target][-1]]
    _outline(surface, source, colour, 4, extra=corners[marks.cards[-1]][1] - source[1])
    _outline(surface, target, colour, 4)
    return source, target


def _arrow(
    surface: pygame.Surface, board: Board, marks: Marks, colour: Colour
) -> tuple[pygame.Vector2, pygame.Vector2]:
    source, target = _outline_move(surface, board, marks, colour)
    tail, tip = (
        pygame.Vector2(x + CARD_WIDTH / 2, y + CARD_HEIGHT / 2) for x, y in (source, target)
    )
    back = (tail - tip).normalize()
    side = back.rotate(90)
    half = [tail + 2 * side, tip + 20 * back + 2 * side, tip + 20 * back + 10 * side]
    other_half = [point - 2 * (point - tip).dot(side) * side for point in reversed(half)]
    pygame.draw.polygon(surface, colour, [*half, tip, *other_half])
    return tail, tip


def _caption(surface: pygame.Surface, caption: str) -> None:
    surface.fill(PANEL, (0, layout.HEIGHT, layout.WIDTH, CAPTION_HEIGHT))
    words = sprites.text(caption[:200], 24, WHITE)
    words = pygame.transform.smoothscale_by(
        words, min((layout.WIDTH - 28) / max(words.get_width(), 1), 1)
    )
    surface.blit(words, words.get_rect(midleft=(14, layout.HEIGHT + CAPTION_HEIGHT // 2)))


def pixels(scene: Scene) -> Array:
    """The scene as RGB, uint8 (height, width, 3)."""
    surface = draw(scene)
    data = bytearray(pygame.image.tobytes(surface, "RGB"))
    return np.frombuffer(data, np.uint8).reshape(surface.get_height(), surface.get_width(), 3)


def png(scene: Scene) -> bytes:
    file = io.BytesIO()
    pygame.image.save(draw(scene), file, "png")
    return file.getvalue()
