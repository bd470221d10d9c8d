"""A finished game as pictures, and as a GIF."""

from collections.abc import Sequence

import numpy as np
from PIL import GifImagePlugin, Image
from pygame import surfarray

from fcgym.arrays import Array
from fcgym.render.frames import Frame
from fcgym.render.layout import Point
from fcgym.render.picture import Scene, draw, marks_of, pixels

_GIF_COLOURS = 32
_TRANSPARENT = _GIF_COLOURS
"""The palette index after the last colour."""
_LAST_FRAME_MS = 2500
_TRAILER = b";"


def scenes_of(frames: Sequence[Frame]) -> list[Scene]:
    return [
        Scene(board, marks_of(*last) if last else None, caption=caption, labels=True)
        for board, last, caption in frames
    ]


def as_gif(scenes: Sequence[Scene], speed: float) -> bytes:
    """Encode only each frame's changes. Pillow's `save` takes ten times as long to find them."""
    sample = Image.fromarray(pixels(scenes[min(2, len(scenes) - 1)]))
    palette = sample.quantize(_GIF_COLOURS, Image.Quantize.FASTOCTREE)
    screen = palette.copy()
    screen.putpalette(bytes(palette.getpalette() or ()).ljust(3 * (_TRANSPARENT + 1), b"\0"))
    parts, _ = GifImagePlugin.getheader(screen, info={"loop": 0})

    durations = [round(1000 / speed)] * (len(scenes) - 1) + [_LAST_FRAME_MS]
    before = None
    for scene, duration in zip(scenes, durations, strict=True):
        now = surfarray.pixels2d(draw(scene)).T
        changed = np.full(now.shape, True) if before is None else now != before
        if not changed.any():
            changed[0, 0] = True  # Pillow 10.1 refuses an image with no pixels
        patch, corner = _patch(now, changed, palette)
        parts += GifImagePlugin.getdata(patch, corner, duration=duration, transparency=_TRANSPARENT)
        before = now
    return b"".join([*parts, _TRAILER])


def _patch(picture: Array, changed: Array, palette: Image.Image) -> tuple[Image.Image, Point]:
    """Crop to the changed pixels, with the rest transparent. Return the patch and its corner."""
    rows, columns = _span(changed, axis=1), _span(changed, axis=0)
    shown = changed[rows, columns]
    colours = picture[rows, columns][shown].astype("<u4")  # each is 0xRRGGBB
    strip = Image.frombytes("RGB", (len(colours), 1), colours.tobytes(), "raw", "BGRX")
    box = np.full(shown.shape, _TRANSPARENT, np.uint8)
    box[shown] = np.asarray(strip.quantize(palette=palette, dither=Image.Dither.NONE))[0]
    return Image.fromarray(box), (columns.start, rows.start)


def _span(changed: Array, axis: int) -> slice:
    """The slice from the first changed line to the last."""
    flags = np.asarray(changed.any(axis))
    return slice(int(flags.argmax()), len(flags) - int(flags[::-1].argmax()))
