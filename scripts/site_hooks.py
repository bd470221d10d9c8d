"""Adds the README and the changelog to the manual's site, and fills in the reference."""

import re
from pathlib import Path
from typing import Any

from mkdocs.structure.files import File, Files

_TABLE_OF_NAMES = re.compile(r"(?m)^## `([\w.]+)`\n\n(?:\|.*\n)+")


def on_files(files: Files, config: Any) -> Files:
    for source, page in (("README.md", "index.md"), ("CHANGELOG.md", "changelog.md")):
        text = Path(config.config_file_path).with_name(source).read_text(encoding="utf-8")
        text = text.replace("](docs/", "](").replace("](CHANGELOG.md", "](changelog.md")
        text = text.replace("[MIT licence](LICENSE)", "MIT licence")
        files.append(File.generated(config, page, content=text))
    return files


def on_page_markdown(markdown: str, page: Any, **_: Any) -> str:
    if page.file.name == "reference":
        return _TABLE_OF_NAMES.sub(r"::: \1\n", markdown)
    return markdown.replace("](../README.md", "](index.md")
