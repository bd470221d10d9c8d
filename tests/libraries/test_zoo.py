import re
import shlex
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from tests.samples import ROOT

pytestmark = pytest.mark.libraries


def test_the_manuals_recipe_for_the_zoo_learns(cli):
    manual = (ROOT / "docs/libraries.md").read_text()
    section = manual.partition("## RL Baselines3 Zoo")[2].partition("\n## ")[0]
    blocks = dict(re.findall(r"```(\w+)\n(.*?)```", section, re.DOTALL))
    Path("zoo.py").write_text(blocks["py"])
    Path("freecell.yml").write_text(blocks["yaml"])
    commands = blocks["sh"].replace("\\\n", "").splitlines()
    train, evaluate = (shlex.split(command)[1:] for command in commands)

    trained = subprocess.run([sys.executable, *train], capture_output=True, text=True)
    assert trained.returncode == 0, trained.stderr
    assert "action mask" not in trained.stderr
    assert np.load("logs/ppo/FreeCell-v0_1/evaluations.npz")["successes"].any()
    code, table, _ = cli(*evaluate)
    print(table)
    assert code == 0
    assert float(re.search(r"\.zip\s+([0-9.]+)%", table)[1]) > 90
