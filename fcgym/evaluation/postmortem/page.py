"""Puts a game's analysis, the script and the styles into one file."""

import base64
import hashlib
import html
import json
import string
from collections.abc import Mapping
from pathlib import Path
from typing import Any

_FOLDER = Path(__file__).parent


def game_page(analysis: Mapping[str, Any]) -> bytes:
    """Users' text goes in as JSON, which the script only ever shows as text."""
    script = (_FOLDER / "page.js").read_text("utf-8")
    page = string.Template((_FOLDER / "page.html").read_text("utf-8")).substitute(
        title=html.escape(analysis["title"]),
        style=(_FOLDER / "page.css").read_text("utf-8"),
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        data=json.dumps(analysis, separators=(",", ":")).replace("<", r"\u003c"),
    )
    return page.encode(errors="replace")
