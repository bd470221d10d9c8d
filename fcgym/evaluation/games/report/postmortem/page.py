"""Puts the analyses of games, the script and the styles into one file."""

import base64
import hashlib
import json
import string
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

_FOLDER = Path(__file__).parent


def as_json(data: object) -> str:
    """Users' text goes in as JSON, which the script only ever shows as text."""
    return json.dumps(data, separators=(",", ":")).replace("<", r"\u003c")


def games_page(
    games: Mapping[int, Mapping[str, Any]],
    report: str | None = None,
    absent: Sequence[tuple[str, str]] = (),
) -> bytes:
    """`games` are by deal, of which the address chooses one. `report` is a link back.

    `absent` has lists of deals, each with the reason that the page has no game of them.
    """
    script = "".join((_FOLDER / name).read_text("utf-8") for name in ("moves.js", "page.js"))
    page = string.Template((_FOLDER / "page.html").read_text("utf-8")).substitute(
        style=(_FOLDER / "page.css").read_text("utf-8"),
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        data=as_json({"games": games, "report": report, "absent": absent}),
    )
    return page.encode(errors="replace")
