import socket

import pytest


@pytest.fixture(autouse=True)
def loopback_only(monkeypatch):
    if [name for _, name in socket.if_nameindex()] != ["lo"]:
        pytest.fail("these tests need a network with only loopback: use scripts/test-libraries")
    monkeypatch.setenv("RAY_USAGE_STATS_ENABLED", "0")
