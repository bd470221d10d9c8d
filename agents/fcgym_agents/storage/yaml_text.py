"""YAML as people type and paste it, for configs and for --set. It needs no torch."""

import re
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.error import MarkedYAMLError, YAMLError
from ruamel.yaml.events import AliasEvent, CollectionEndEvent, CollectionStartEvent

MAX_DEPTH = 20
_MOST_ALIASES = 10


def parse_yaml(text: str, source: object) -> Any:
    text = re.sub("(?m)^```", "#", text.replace("\xa0", " "))  # pasted from a page
    text = _indented_with_spaces(text)
    try:
        depth = aliases = 0
        for event in YAML(typ="safe", pure=True).parse(text):  # lazily, to stop in time
            depth += isinstance(event, CollectionStartEvent) - isinstance(event, CollectionEndEvent)
            aliases += isinstance(event, AliasEvent)
            if depth > MAX_DEPTH or aliases > _MOST_ALIASES:
                raise ValueError(f"it may nest {MAX_DEPTH} deep, and have {_MOST_ALIASES} aliases")
        return YAML(typ="safe", pure=True).load(text)
    except (YAMLError, ValueError, TypeError) as error:
        cause = " ".join(str(error).split())
        if isinstance(error, MarkedYAMLError) and error.problem_mark:
            cause = f"line {error.problem_mark.line + 1}: {error.problem}"
        raise ValueError(f"{source} is not valid YAML: {cause}") from None


def _indented_with_spaces(text: str) -> str:
    """Replace leading tabs, which YAML refuses, unless lines are also indented with spaces."""
    if re.search(r"(?m)^ +[^\s#]", text):
        return text
    return re.sub(r"(?m)^\t+", lambda tabs: tabs[0].expandtabs(2), text)
