"""A finished game as frames: shown in a window, or written as a GIF."""

import contextlib
import dataclasses
import io
import time
from collections.abc import Sequence

import pygame
from PIL import Image

from fcgym.game.board import Board
from fcgym.game.move import Move
from fcgym.game.replay import decisions, replay
from fcgym.render.picture import Scene, draw, marks_of, pixels
from fcgym.render.window import Window

_FPS = 30
_GIF_COLOURS = 32
_LAST_FRAME_MS = 2500


def frames_of(start: Board, moves: Sequence[Move], title: str, ending: str) -> list[Scene]:
    """The deal, and then the board after each decision and the automatic moves that follow it."""
    made, end = list(decisions(start, moves)), replay(start, moves)
    afters = [*(board for _, board, _ in made), end]
    frames = [Scene(start, caption=title)]
    if afters[0] != start:
        frames.append(Scene(afters[0], caption=title))
    for number, (_, before, move) in enumerate(made, 1):
        caption = f"{title}: move {number} is {move}"
        frames.append(Scene(afters[number], marks_of(before, move), caption=caption))
    frames[-1] = dataclasses.replace(frames[-1], caption=f"{title}: {ending} in {len(made)} moves")
    return frames


def as_gif(frames: Sequence[Scene], speed: float) -> bytes:
    sample = Image.fromarray(pixels(frames[min(2, len(frames) - 1)]))
    # With one palette for all frames, each stores only what changed.
    palette = sample.quantize(_GIF_COLOURS, Image.Quantize.FASTOCTREE)
    first, *rest = (
        Image.fromarray(pixels(frame)).quantize(palette=palette, dither=Image.Dither.NONE)
        for frame in frames
    )
    file, durations = io.BytesIO(), [round(1000 / speed)] * len(rest) + [_LAST_FRAME_MS]
    first.save(file, "GIF", save_all=True, append_images=rest, duration=durations, loop=0)
    return file.getvalue()


class Projector:
    """Which frame is on show. Space pauses, and the arrow keys step."""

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
            self._step(not self.paused)

    def _step(self, by: int) -> None:
        self.index = min(max(self.index + by, 0), self._last)


def show(frames: Sequence[Scene], speed: float) -> None:
    projector = Projector(len(frames), speed, time.monotonic())
    with contextlib.closing(Window("FreeCell: space pauses, the arrow keys step")) as window:
        while True:
            window.show(draw(frames[projector.index]), _FPS)
            for event in window.events():
                if event.type == pygame.QUIT or getattr(event, "key", None) == pygame.K_ESCAPE:
                    return
                if event.type == pygame.KEYDOWN:
                    projector.press(event.key)
            projector.tick(time.monotonic())
