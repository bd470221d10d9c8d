"""Removes possible secrets from requests and settings, since results get published."""

import re
import zlib
from collections.abc import Mapping
from typing import Any

SECRET_NAME = re.compile(
    r"key|secret|pass|pwd|credential|auth|token(?!s|_id|_budget)|header|cookie|query", re.IGNORECASE
)
_PLAIN_TEXT_FIELDS = {
    "stop", "reasoning_effort", "effort", "verbosity", "service_tier", "tool_choice", "type",
}  # fmt: skip
_SECRET_IN_TEXT = re.compile(rf"://\S*@|(?:{SECRET_NAME.pattern})\w*=(?!None)", re.IGNORECASE)
"""Matches a URL's user or query, or a secret field in an object's `repr`."""
_HIDDEN = "(not stored)"
_LEAST_SECRET = 10_000
"""A smaller number is a setting, as in key_width=64."""


def without_secrets(about: Mapping[str, Any]) -> dict[str, Any]:
    return {key: _kept("", value) if key == "request" else value for key, value in about.items()}


def _kept(name: str, value: Any) -> Any:
    if SECRET_NAME.search(name):
        return _HIDDEN
    if isinstance(value, dict):
        return {key: _kept(key, inner) for key, inner in value.items()}
    if isinstance(value, list):
        return [_kept(name, each) for each in value]
    return _HIDDEN if isinstance(value, str) and name not in _PLAIN_TEXT_FIELDS else value


def hide_secrets(settings: Any, hidden: list[Any] | None = None, name: str = "") -> Any:
    """The settings with each possible secret masked. The masked values are added to `hidden`."""
    is_small = settings is None or (isinstance(settings, int | float) and settings < _LEAST_SECRET)
    holds_one = isinstance(settings, str) and _SECRET_IN_TEXT.search(settings)
    if holds_one or (SECRET_NAME.search(name) and not is_small):
        if hidden is not None:
            hidden.append(settings)
        return _HIDDEN
    if isinstance(settings, dict):
        return {key: hide_secrets(value, hidden, key) for key, value in settings.items()}
    return [hide_secrets(s, hidden) for s in settings] if isinstance(settings, list) else settings


def checksum_of_secrets(settings: Any) -> str:
    """A checksum that shows a change in a hidden value, but is too short to reveal the value."""
    hidden: list[Any] = []
    hide_secrets(settings, hidden)
    return f"{zlib.crc32(str(sorted(set(map(repr, hidden)))).encode()) % 4096:03x}"


def split_secrets(fields: Mapping[str, Any]) -> tuple[dict[str, Any], list[str]]:
    """Split the fields by name, at any depth, into the harmless fields and the secret values."""
    plain = {}
    secrets: list[str] = []
    for name, value in fields.items():
        if SECRET_NAME.search(str(name)):
            secrets += map(str, value.values() if isinstance(value, dict) else [value])
        elif isinstance(value, dict):
            plain[name], inner = split_secrets(value)
            secrets += inner
        else:
            plain[name] = value
    return plain, secrets
