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
    """JSON that is safe inside a script element. The script shows users' text only as text."""
    return json.dumps(data, separators=(",", ":")).replace("<", r"\u003c")


def games_page(
    games: Mapping[int, Mapping[str, Any]],
    report: str | None = None,
    absent: Sequence[tuple[str, str]] = (),
) -> bytes:
    """The HTML page of `games`, which are keyed by deal. The URL's fragment selects the deal.

    `report` is a link back. `absent` pairs lists of deals with the reason that they are not shown.
    """
    script = "".join((_FOLDER / name).read_text("utf-8") for name in ("moves.js", "page.js"))
    page = string.Template((_FOLDER / "page.html").read_text("utf-8")).substitute(
        style=(_FOLDER / "page.css").read_text("utf-8"),
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        data=as_json({"games": games, "report": report, "absent": absent}),
    )
    return page.encode(errors="replace")
