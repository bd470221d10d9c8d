import re
import subprocess
import sys

import pytest

from tests.samples import ROOT

pytestmark = pytest.mark.libraries


@pytest.mark.parametrize("example", ["torchrl_ppo", "tianshou_dqn", "rllib_ppo"])
def test_the_example_learns(example, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))  # RLlib logs there
    output = subprocess.check_output(
        [sys.executable, ROOT / f"docs/examples/{example}.py"], text=True
    )
    before, after = map(float, re.findall(r"(?m)^(?:before|after): (.*)%", output))
    print(example, before, after)
    assert after > max(before + 20, 60)
