"""The frame and the parts of a report's page."""

import base64
from collections.abc import Iterable
from html import escape
from pathlib import Path

from fcgym.evaluation.results.formats import as_html
from fcgym.evaluation.results.tables import Chart, Table
from fcgym.jobs.storage import write_atomically
from fcgym.version import __version__

_HEAD = """<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy"
      content="default-src 'none'; img-src data:; style-src 'unsafe-inline'">"""


def write_page(path: Path, title: str, parts: Iterable[str]) -> None:
    style = Path(__file__).with_name("page.css").read_text("utf-8")
    head = [_HEAD, f"<title>{title}</title>", f"<style>\n{style}</style>", f"<h1>{title}</h1>"]
    foot = f"<footer>fcgym {__version__}</footer>\n</html>\n"
    write_atomically(path, "\n".join([*head, *parts, foot]).encode(errors="replace"))


def answer(headline: str, tables: Iterable[Table], notes: Iterable[str]) -> list[str]:
    """The HTML that opens a report: the headline, the main tables and the notes."""
    return [
        f'<p class="headline">{escape(headline)}</p>',
        *(f'<section class="answer">{as_html(table)}</section>' for table in tables),
        *(f'<p class="note">{escape(note)}</p>' for note in notes),
    ]


def figure(caption: str, png: bytes) -> str:
    source = "data:image/png;base64," + base64.b64encode(png).decode()
    return (
        f"<figure><figcaption>{escape(caption)}</figcaption>"
        f'<img alt="{escape(caption)}" src="{source}"></figure>'
    )


def figures(charts: Iterable[Chart]) -> str:
    return f'<div class="figures">{"".join(figure(title, png) for _, title, png in charts)}</div>'
