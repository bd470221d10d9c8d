"""A finished game as pictures, and as a GIF."""

import io
from collections.abc import Sequence

from PIL import Image

from fcgym.render.frames import Frame
from fcgym.render.picture import Scene, marks_of, pixels

_GIF_COLOURS = 32
_LAST_FRAME_MS = 2500


def scenes_of(frames: Sequence[Frame]) -> list[Scene]:
    return [
        Scene(board, marks_of(*last) if last else None, caption=caption, labels=True)
        for board, last, caption in frames
    ]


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
