"""Shows an animation in a window."""

import contextlib
import time
from collections.abc import Sequence

import pygame

from fcgym.render.picture import Scene, draw
from fcgym.render.window import Window

_FPS = 30


class Player:
    """Tracks which frame is shown. Space pauses, and the arrow keys step."""

    def __init__(self, n_frames: int, speed: float, now: float) -> None:
        self.index, self.paused = 0, False
        self._last, self._interval, self._shown_at = n_frames - 1, 1 / speed, now

    def press(self, key: int) -> None:
        if key == pygame.K_SPACE:
            self.paused = not self.paused
        elif key in (pygame.K_LEFT, pygame.K_RIGHT):
            self.paused = True
            self._step(1 if key == pygame.K_RIGHT else -1)

    def tick(self, now: float) -> None:
        if now - self._shown_at >= self._interval:
            self._shown_at = now
            if not self.paused:
                self._step(1)

    def _step(self, by: int) -> None:
        self.index = min(max(self.index + by, 0), self._last)


def show(frames: Sequence[Scene], speed: float) -> None:
    player = Player(len(frames), speed, time.monotonic())
    with contextlib.closing(Window("FreeCell: space pauses, the arrow keys step")) as window:
        while True:
            window.show(draw(frames[player.index]), _FPS)
            for event in window.events():
                if event.type == pygame.QUIT or getattr(event, "key", None) == pygame.K_ESCAPE:
                    return
                if event.type == pygame.KEYDOWN:
                    player.press(event.key)
            player.tick(time.monotonic())
