import re
import subprocess
import sys

import numpy as np
import pytest

import fcgym
from fcgym.env import decode
from tests.samples import INPUTS, ROOT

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


def test_demonstrations_load_back_with_minari(cli):
    import minari

    assert cli("demonstrations", "--deals", "11981-11983", "--out", "demos")[0] == 0
    dataset = minari.MinariDataset("demos/data")
    assert dataset.recover_environment().spec.id == "FreeCell-v0"
    assert dataset.recover_environment().spec.max_episode_steps == 300
    for episode, deal in zip(dataset.iterate_episodes(), (11981, 11983), strict=True):
        board = fcgym.Board.from_deal(deal)
        assert len(episode) == fcgym.solve(board, short=True).length
        assert decode(episode.observations[0]).key() == board.autoplay().key()
        assert decode(episode.observations[-1]).is_won
        assert episode.infos["action_mask"][np.arange(len(episode)), episode.actions].all()
        assert episode.terminations[-1]


def test_a_catalogues_games_export_as_demonstrations(cli):
    import minari

    assert (
        cli("demonstrations", "--moves", INPUTS / "catalogue-40001.moves", "--out", "demos")[0] == 0
    )
    (episode,) = minari.MinariDataset("demos/data").iterate_episodes()
    assert decode(episode.observations[-1]).is_won
    assert episode.infos["action_mask"][np.arange(len(episode)), episode.actions].all()
