"""A finished game as HTML, for display in a notebook."""

import html
from collections.abc import Sequence

from fcgym.render.frames import Frame

_STRIP = "display:flex;gap:12px;overflow-x:auto;scroll-snap-type:x proximity"
_FRAME = "flex:none;scroll-snap-align:start"


def as_strip(frames: Sequence[Frame]) -> str:
    """The outcome, above a scrolling row of boards. It needs no JavaScript or optional package."""
    boards = (
        f'<div style="{_FRAME}"><p>{html.escape(caption)}</p>{board._repr_html_()}</div>'
        for board, _, caption in frames
    )
    outcome = html.escape(frames[-1].caption)
    return f'<p><b>{outcome}</b></p><div style="{_STRIP}">{"".join(boards)}</div>'
