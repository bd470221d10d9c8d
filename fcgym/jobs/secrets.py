"""Results get published, so of requests and settings they keep only what cannot be a secret."""

import re
from collections.abc import Mapping
from typing import Any

SECRET_NAME = re.compile(
    r"key|secret|pass|auth|token(?!s|_id|_budget)|header|cookie|query", re.IGNORECASE
)
_PLAIN_TEXT_FIELDS = {
    "stop", "reasoning_effort", "effort", "verbosity", "service_tier", "tool_choice", "type",
}  # fmt: skip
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


def hide_secrets(settings: Any) -> Any:
    """Plain settings, with whatever has a secret's name hidden, unless it is a small number."""
    if isinstance(settings, list):
        return [*map(hide_secrets, settings)]
    if not isinstance(settings, dict):
        return settings
    return {
        name: _HIDDEN if _is_secret(name, value) else hide_secrets(value)
        for name, value in settings.items()
    }


def _is_secret(name: str, value: Any) -> bool:
    is_small = value is None or (isinstance(value, int | float) and value < _LEAST_SECRET)
    return bool(SECRET_NAME.search(name)) and not is_small


def split_secrets(fields: Mapping[str, Any]) -> tuple[dict[str, Any], list[str]]:
    """The fields whose names are no secret's, at any depth, and the values of the others."""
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
