"""A chat model behind an OpenAI-compatible endpoint."""

import functools
import hashlib
import json
import os
import random
import re
import time
import warnings
from typing import Any
from urllib.parse import parse_qsl, unquote, urlsplit

from fcgym.evaluation import AgentRecord
from fcgym.jobs.secrets import split_secrets
from fcgym.llm import Reply
from fcgym_agents.agents.in_flight import InFlight
from fcgym_agents.storage import migrations

PREFIX = "openai:"
_SECONDS_BETWEEN_TRIES = (0.5, 1, 2, 4, 8, 16, 32, 60)
"""These waits add up to more than a per-minute rate limit lasts."""
_SECONDS_WORTH_A_WARNING = 2
_NO_KEY = "none"
"""The client insists on a key, though a local server takes any."""
_TRANSIENT_STATUSES = (408, 409, 429)
_REFUSALS = (400, 413, 422)
"""Statuses that blame the request. An overloaded server's error may mention the context too."""
_FAULTS = ("error", "insufficient_system_resource", "abort", "aborted")
_MALFORMED_CALL = re.compile(
    r"pars\w+ tool.call|tool_use_failed"  # Ollama's words, and others'
    r"|does not match the expected \S+ format|failed to parse input at pos",  # llama.cpp's
    re.IGNORECASE,
)
_CONTEXT_FULL = re.compile(
    r"context.{0,20}(length|window|size)|maximum context|(prompt|input) is too long"
    r"|input token count|max_model_len|maximum (model|prompt) length",
    re.IGNORECASE,
)
_NEW_NAME = re.compile(r"use .?max_completion_tokens", re.IGNORECASE)
"""The error with which OpenAI's reasoning models reject `max_tokens`."""
_TOOL = {
    "type": "function",
    "function": {
        "name": "play",
        "description": "Make one move.",
        "parameters": {
            "type": "object",
            "properties": {"move": {"type": "string", "description": "Its source and its target."}},
            "required": ["move"],
        },
    },
}


class EndpointError(Exception):
    """A failure of the endpoint. The message is one sentence, and never holds a secret."""


class _TransientError(Exception):
    """A fault of the server that is worth a retry."""


class ChatAgent:
    """A chat model. Its address and key stay in environment variables, and are never stored."""

    observation = "text"
    batches = False

    def __init__(self, model: str, timeout: float = 600, **fields: Any) -> None:
        if not model:
            raise ValueError(f"name the model, as in {PREFIX}MODEL")
        for name in ("model", "messages", "stream", "api_key", "base_url"):
            if name in fields:
                raise ValueError(f"{name} is not for a request to set")
        if not timeout > 0:
            raise ValueError(f"the timeout is a number of seconds above 0, not {timeout!r}")
        self._model = model
        self._timeout = timeout
        has_tool = fields.get("tools") is True
        tool = {"tools": [_TOOL], "parallel_tool_calls": fields.get("parallel_tool_calls", False)}
        self._fields = fields | tool if has_tool else fields
        self._in_flight = InFlight()
        self.about = {"model": model, "request": fields}
        plain, self._secrets = split_secrets(fields)
        self.former_version = f"{model} {_digest(migrations.formerly_versioned(fields))}"
        """An older form of the version, with which a stopped job may also resume."""
        self.record = AgentRecord(
            version=f"{model} {_digest(plain)}",
            recipe=f"{model} {_digest(plain | {'seed': None})}",
            source=PREFIX + model,
            calls_tools=has_tool,
        )
        _client(*_endpoint())

    def act(self, prompts: list[Any]) -> list[Reply]:
        return [self._ask_with_retries(prompt) for prompt in prompts]

    def _ask_with_retries(self, prompt: Any) -> Reply:
        messages = [{"role": "user", "content": prompt}] if isinstance(prompt, str) else prompt
        for n_faults, seconds in enumerate([0, *_SECONDS_BETWEEN_TRIES]):
            # Workers that overloaded a server together must not come back together.
            time.sleep(seconds * random.Random().uniform(0.5, 1.5))
            try:
                with self._in_flight.request() as width:
                    return self._ask(messages)
            except _TransientError as error:
                fault = str(error)
            if n_faults and width > 1:
                self._in_flight.lower_to(width // 2)
                warnings.warn(f"{fault}; going on with {width // 2} in flight", stacklevel=1)
            elif seconds >= _SECONDS_WORTH_A_WARNING:
                warnings.warn(f"{fault}; asking again, for two minutes", stacklevel=1)
        raise EndpointError(fault)

    def _ask(self, messages: list[Any]) -> Reply:
        import openai

        address, key = _endpoint()
        body = dict(self._fields)
        extras = {name: body.pop(name) for name in ("extra_headers", "extra_query") if name in body}
        try:
            answer = _client(address, key).chat.completions.with_raw_response.create(
                model=self._model,
                messages=messages,
                extra_body=body,
                timeout=self._timeout,
                **extras,
            )
        except openai.APITimeoutError:
            problem = f"gave no reply in {self._timeout:g} s; --timeout sets that"
            raise _TransientError(f"{_server()} {problem}") from None
        except openai.APIConnectionError:
            advice = "check OPENAI_BASE_URL, and that the server runs"
            raise _TransientError(f"cannot reach {_server()}: {advice}") from None
        except openai.APIStatusError as error:
            status, said = error.status_code, error.body
        else:
            return self._reply_in(answer.text)
        # Outside the `except`, no traceback shows the client's error, which may quote the key.
        if "max_tokens" in body and _NEW_NAME.search(str(said)):
            renamed = {"max_tokens": "max_completion_tokens"}
            self._fields = {renamed.get(name, name): v for name, v in self._fields.items()}
            return self._ask(messages)
        if "parallel_tool_calls" in body and "parallel_tool_calls" in str(said):
            self._fields = {n: v for n, v in self._fields.items() if n != "parallel_tool_calls"}
            return self._ask(messages)
        return self._after_error(status, said)

    def _reply_in(self, text: str) -> Reply:
        """Some servers put an error in a body of status 200, or send only blank lines."""
        if not text.strip():
            raise _TransientError(f"{_server()} answers with an empty body")
        try:
            response = json.loads(text)
            choice = (response.get("choices") or [{}])[0]
            error = response.get("error") or choice.get("error")
            if not error and choice.get("finish_reason") not in _FAULTS:
                return self._reply(response, choice)
        except (ValueError, LookupError, TypeError, AttributeError):
            raise EndpointError(f"{_server()} answers, but not with a chat completion") from None
        code = str(error.get("code")) if isinstance(error, dict) else ""
        by_name = 400 if "context" in code else 500  # as in context_length_exceeded
        status = int(code) if code.isdecimal() else by_name
        return self._after_error(status, error or choice["finish_reason"])

    def _after_error(self, status: int, body: object) -> Reply:
        said = self._fit_to_print(
            str(body.get("message", body) if isinstance(body, dict) else body)
        )
        if "tools" in self._fields and status in (400, 500) and _MALFORMED_CALL.search(str(body)):
            return Reply(None, server_said=said)
        if status in _REFUSALS and _CONTEXT_FULL.search(str(body)):
            return Reply(None, context_full=True, server_said=said)
        problem = f"{_server()} answers with the error {status}: {said}"
        if status >= 500 or status in _TRANSIENT_STATUSES:
            raise _TransientError(problem)
        if status == 401:
            raise EndpointError(f"{_server()} refuses the key: check OPENAI_API_KEY")
        if status == 404:
            raise EndpointError(
                f"{_server()} has no model {self._model!r}, or is the wrong address: "
                "check the name, and that OPENAI_BASE_URL ends as the server says, often in /v1"
            )
        raise EndpointError(problem)

    def _fit_to_print(self, said: str) -> str:
        """Remove secrets and control characters from a server's message, and shorten it."""
        address, key = _endpoint()
        url = urlsplit(address)
        secrets = [key, url.username, url.password, *(value for _, value in parse_qsl(url.query))]
        secrets += [part for part in url.path.split("/") if not _is_plain(part)]
        for secret in filter(None, [*secrets, *self._secrets]):
            if secret != _NO_KEY:
                said = said.replace(secret, "...").replace(unquote(secret), "...")
        return "".join(filter(str.isprintable, " ".join(said.split())))[:300]

    def _reply(self, response: dict[str, Any], choice: dict[str, Any]) -> Reply:
        message, usage = choice["message"], response.get("usage") or {}
        text = message.get("content")
        reasoning = message.get("reasoning_content") or message.get("reasoning")
        if isinstance(text, list):
            thoughts = [part["thinking"] for part in text if part.get("type") == "thinking"]
            reasoning = reasoning or "".join(map(_text_of, thoughts)) or None
            text = _text_of(text)
        said = message.get("refusal") or choice.get("finish_reason") or ""
        if calls := [call["function"] for call in message.get("tool_calls") or ()]:
            reasoning = "\n".join(filter(None, [reasoning, text])) or None
            text, said = self._arguments_of(calls), f"tool calls: {json.dumps(calls)}"
        cut_off = choice.get("finish_reason") in ("length", "content_filter")
        return Reply(
            text,
            usage.get("prompt_tokens") or 0,
            usage.get("completion_tokens") or 0,
            reasoning if isinstance(reasoning, str) else None,
            cut_off,
            model=response.get("model") or None,
            server_said=self._fit_to_print(said) if cut_off or not text else None,
        )

    def _arguments_of(self, calls: list[dict[str, Any]]) -> str | None:
        """Return the call's arguments as JSON, or None unless it is one call of an offered tool."""
        offered = [tool["function"]["name"] for tool in self._fields.get("tools") or ()]
        if len(calls) > 1 or calls[0].get("name") not in offered:
            return None
        given = calls[0].get("arguments")
        return given if isinstance(given, str | None) else json.dumps(given)


def _text_of(content: str | list[dict[str, Any]]) -> str:
    if isinstance(content, str):
        return content
    return "".join(part["text"] for part in content if part.get("type") == "text")


def _digest(fields: dict[str, Any]) -> str:
    return hashlib.sha256(json.dumps(fields, sort_keys=True).encode()).hexdigest()[:8]


def _endpoint() -> tuple[str, str]:
    address = os.environ.get("OPENAI_BASE_URL", "")
    try:
        url = urlsplit(address)
        is_sound = url.scheme in ("http", "https") and url.hostname and url.port != 0
    except ValueError:  # whose message would repeat the address
        is_sound = False
    if not is_sound:
        raise ValueError("set OPENAI_BASE_URL to the endpoint, such as http://127.0.0.1:8000/v1")
    return address, os.environ.get("OPENAI_API_KEY", "").strip() or _NO_KEY


def _is_plain(part: str) -> bool:
    return bool(re.fullmatch(r"v[0-9]\w{0,5}|api|openai|", part))


def _server() -> str:
    """Return the server's address, without any part that could be a password or a key."""
    url = urlsplit(_endpoint()[0])
    path = "/".join(part if _is_plain(part) else "..." for part in url.path.split("/"))
    return f"{url.scheme}://{url.netloc.rpartition('@')[2]}{path}"


@functools.cache
def _client(address: str, key: str) -> Any:
    """Return a client with retries off, since its own would miss faults sent with status 200."""
    try:
        import openai
    except ModuleNotFoundError as error:
        error.add_note(f'an {PREFIX} agent needs: pip install ".[llm]", in a clone of fcgym')
        raise
    return openai.OpenAI(base_url=address, api_key=key, max_retries=0)
