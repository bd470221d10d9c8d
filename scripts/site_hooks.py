"""Adds the README, the tutorial and the changelog to the manual's site, and fills the reference."""

import re
from pathlib import Path
from typing import Any

import nbformat
from mkdocs.structure.files import File, Files

_TABLE_OF_NAMES = re.compile(r"(?m)^## `([\w.]+)`\n\n(?:\|.*\n)+")
_LINKS_ON_THE_SITE = {
    "](docs/": "](",
    "](../README.md": "](index.md",
    "](CHANGELOG.md": "](changelog.md",
    "](tutorial.ipynb": "](tutorial.md",
    "[MIT licence](LICENSE)": "MIT licence",
}


def on_files(files: Files, config: Any) -> Files:
    root = Path(config.config_file_path).parent
    pages = {
        "index.md": (root / "README.md").read_text(encoding="utf-8"),
        "changelog.md": (root / "CHANGELOG.md").read_text(encoding="utf-8"),
        "tutorial.md": _as_markdown(root / "docs" / "tutorial.ipynb"),
    }
    for name, text in pages.items():
        files.append(File.generated(config, name, content=text))
    return files


def _as_markdown(notebook: Path) -> str:
    cells = nbformat.read(notebook, as_version=4).cells
    parts = [
        cell.source if cell.cell_type == "markdown" else f"```python\n{cell.source}\n```"
        for cell in cells
    ]
    return "\n\n".join([*parts, f"You can also [download the notebook](./{notebook.name})."])


def on_page_markdown(markdown: str, page: Any, **_: Any) -> str:
    if page.file.name == "reference":
        markdown = _TABLE_OF_NAMES.sub(r"::: \1\n", markdown)
    for link, on_the_site in _LINKS_ON_THE_SITE.items():
        markdown = markdown.replace(link, on_the_site)
    return markdown
