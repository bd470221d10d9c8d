"""A chat model behind an OpenAI-compatible endpoint."""

import functools
import hashlib
import json
import os
from typing import Any
from urllib.parse import urlsplit

from fcgym.llm import Reply

PREFIX = "openai:"
_RETRIES = 5
_NO_KEY = "none"
"""The client insists on a key, though a local server takes any."""


class EndpointError(Exception):
    """In one sentence, which never holds the key."""


class ChatAgent:
    """The address and the key stay in the environment, so they are never stored or pickled."""

    observation = "text"
    batches = False

    def __init__(self, model: str, **fields: Any) -> None:
        if not model:
            raise ValueError(f"name the model, as in {PREFIX}MODEL")
        for name in ("model", "messages", "stream", "api_key", "base_url"):
            if name in fields:
                raise ValueError(f"{name} is not for a request to set")
        self._model = model
        self._fields = fields
        self.about = {"model": model, "request": fields}
        digest = hashlib.sha256(json.dumps(fields, sort_keys=True).encode()).hexdigest()
        self.version = f"{model} {digest[:8]}"
        _client(*_endpoint())

    def act(self, prompts: list[Any]) -> list[Reply]:
        return [self._ask(prompt) for prompt in prompts]

    def _ask(self, prompt: Any) -> Reply:
        import openai

        address, key = _endpoint()
        messages = [{"role": "user", "content": prompt}] if isinstance(prompt, str) else prompt
        try:
            response = _client(address, key).chat.completions.create(
                model=self._model, messages=messages, extra_body=self._fields
            )
        except openai.APIError as error:
            problem = self._describe(error, address)
            raise EndpointError(
                problem if key == _NO_KEY else problem.replace(key, "...")
            ) from None
        if not getattr(response, "choices", None):
            raise EndpointError(f"{_shown(address)} answers, but not with a chat completion")
        message, usage = response.choices[0].message, response.usage
        return Reply(
            message.content,
            (usage and usage.prompt_tokens) or 0,
            (usage and usage.completion_tokens) or 0,
            getattr(message, "reasoning_content", None) or getattr(message, "reasoning", None),
        )

    def _describe(self, error: Any, address: str) -> str:
        server = _shown(address)
        status = getattr(error, "status_code", None)
        if status is None:
            return f"cannot reach {server}: check OPENAI_BASE_URL, and that the server runs"
        if status in (401, 403):
            return f"{server} refuses the key: check OPENAI_API_KEY"
        if status == 404:
            return (
                f"{server} has no model {self._model!r}, or is the wrong address: "
                "check the name, and that OPENAI_BASE_URL ends as the server says, often in /v1"
            )
        said = error.body.get("message", error.body) if isinstance(error.body, dict) else error.body
        said = " ".join(str(said).replace(_endpoint()[1], "...").split())
        return f"{server} answers with the error {status}: {said:.300}"


def _endpoint() -> tuple[str, str]:
    address = os.environ.get("OPENAI_BASE_URL", "")
    if urlsplit(address).scheme not in ("http", "https") or not urlsplit(address).hostname:
        raise ValueError("set OPENAI_BASE_URL to the endpoint, such as http://127.0.0.1:8000/v1")
    return address, os.environ.get("OPENAI_API_KEY", "").strip() or _NO_KEY


def _shown(address: str) -> str:
    """Without any password or query."""
    parts = urlsplit(address)
    return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path}"


@functools.cache
def _client(address: str, key: str) -> Any:
    try:
        import openai
    except ModuleNotFoundError as error:
        error.add_note(f'an {PREFIX} agent needs: pip install ".[llm]", in a clone of fcgym')
        raise
    return openai.OpenAI(base_url=address, api_key=key, max_retries=_RETRIES)
