import threading

import pytest

from tests.llm.server import KEY, Server, some_legal_move


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setattr("fcgym_agents.agents.chat._SECONDS_BETWEEN_TRIES", (0.001,) * 8)
    with Server() as server:
        monkeypatch.setenv("OPENAI_BASE_URL", server.url)
        monkeypatch.setenv("OPENAI_API_KEY", KEY)
        monkeypatch.setenv("NO_PROXY", "127.0.0.1")
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        # It gives up after a few turns, so that no game goes round to the time limit.
        server.answer = lambda messages: some_legal_move(messages) if len(messages) < 9 else None
        yield server
        server.shutdown()
