"""Card faces. Suits are drawn as shapes and text in pygame's font, so no system font is needed."""

import functools
import math

import pygame

from fcgym.game.card import RANKS, SUITS, Card
from fcgym.render.layout import CARD_HEIGHT, CARD_WIDTH

Colour = tuple[int, int, int]

PAPER: Colour = (253, 252, 247)
MARKED_PAPER: Colour = (255, 236, 160)
CORNER_RADIUS = 6
_RED: Colour = (200, 24, 36)
_BLACK: Colour = (22, 22, 28)
_EDGE: Colour = (96, 100, 96)
_FINE = 4
"""The supersampling factor: shapes are drawn larger, and scaled down for smooth edges."""


@functools.lru_cache(256)
def text(words: str, size: int, colour: Colour) -> pygame.Surface:
    """Render text, cached because loading the font is slow. Callers must not draw on the result."""
    pygame.font.init()  # again, in case other code has quit pygame
    printable = "".join(char if char.isprintable() else "?" for char in words)
    return pygame.font.Font(None, size).render(printable, True, colour)


def _heart(scale: float, lift: float) -> list[tuple[float, float]]:
    angles = (math.tau * i / 80 for i in range(80))
    return [
        (
            0.5 + 0.48 * math.sin(t) ** 3,
            lift
            - scale
            * (13 * math.cos(t) - 5 * math.cos(2 * t) - 2 * math.cos(3 * t) - math.cos(4 * t)),
        )
        for t in angles
    ]


@functools.cache
def pip(suit: int, size: int, colour: Colour) -> pygame.Surface:
    side = size * _FINE
    surface = pygame.Surface((side, side), pygame.SRCALPHA)
    surface.fill((*colour, 0))
    stem = [(0.5, 0.45), (0.56, 0.82), (0.7, 1.0), (0.3, 1.0), (0.44, 0.82)]
    outlines = {
        "C": [stem, [(0.5, 0.3), (0.7, 0.6), (0.3, 0.6)]],
        "D": [[(0.5, 0.0), (0.9, 0.5), (0.5, 1.0), (0.1, 0.5)]],
        "H": [_heart(0.033, 0.43)],
        "S": [_heart(-0.028, 0.48), stem],
    }
    for outline in outlines[SUITS[suit]]:
        pygame.draw.polygon(surface, colour, [(x * side, y * side) for x, y in outline])
    if SUITS[suit] == "C":
        for x, y in ((0.5, 0.23), (0.23, 0.6), (0.77, 0.6)):
            pygame.draw.circle(surface, colour, (x * side, y * side), 0.22 * side)
    return pygame.transform.smoothscale(surface, (size, size))


@functools.cache
def face(card: Card, paper: Colour = PAPER) -> pygame.Surface:
    large = pygame.Surface((CARD_WIDTH * _FINE, CARD_HEIGHT * _FINE), pygame.SRCALPHA)
    radius = CORNER_RADIUS * _FINE
    pygame.draw.rect(large, paper, large.get_rect(), border_radius=radius)
    pygame.draw.rect(large, _EDGE, large.get_rect(), _FINE, border_radius=radius)
    surface = pygame.transform.smoothscale(large, (CARD_WIDTH, CARD_HEIGHT))
    ink = _RED if card.is_red else _BLACK
    surface.blit(text(RANKS[card.rank - 1].replace("T", "10"), 28, ink), (6, 2))
    surface.blit(pip(card.suit, 17, ink), (CARD_WIDTH - 23, 3))
    surface.blit(pip(card.suit, 44, ink), ((CARD_WIDTH - 44) // 2, 37))
    return surface
