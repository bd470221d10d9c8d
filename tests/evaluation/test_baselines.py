"""The rows that ship with fcgym."""

import json
import re

import numpy as np
import pytest

from fcgym.evaluation import play_games
from fcgym.evaluation.benchmark.entries import baselines_of
from fcgym.evaluation.benchmark.tasks import ENV_IDS, deals_of
from fcgym.evaluation.benchmark.tracks import TRACKS
from fcgym_agents import benchmark, load_agent
from fcgym_agents.loading import SHIPPED, weights_at
from fcgym_agents.storage import checkpoints
from fcgym_agents.training import load_config
from tests.samples import ROOT, configs_of


def test_random_fits_raw_as_it_reads_no_board_and_makes_its_row_again():
    summary = benchmark(agents=["random"], track="open", tasks=["Raw"], out="b").summary
    assert summary["baselines"]["random"]["difference"] == 0


@pytest.mark.parametrize(
    ("track", "name"),
    [("open", "policy"), ("open", "raw"), ("search-100", "search"), ("search-1000", "search")],
)
def test_a_row_is_of_the_shipped_weights(track, name):
    tasks = baselines_of(track)[name].tasks.values()
    checksums = {seed.checksum for task in tasks for seed in task.seeds}
    assert checksums == {load_agent(name).record.checksum}


def documented_rows():
    """The track, the name and the arguments of each row that our trainer makes."""
    page = (ROOT / "docs/the-benchmark.md").read_text()
    table = page.partition("| agent | in | arguments |")[2].partition("\n\n")[0]
    return [
        (track, name, arguments.split())
        for name, tracks, arguments in re.findall(
            r"\| `(.+)` \| (`.+`) \| (?:none|`(.+)`) \|", table
        )
        for track in re.findall(r"`(.+?)`", tracks)
    ]


def test_each_learning_row_has_its_arguments_on_the_page():
    learning = [name for name, track in TRACKS.items() if track.steps]
    shipped = {(track, name) for track in learning for name in baselines_of(track)}
    assert shipped == {(track, name) for track, name, _ in documented_rows()}


@pytest.mark.parametrize(("track", "name", "arguments"), documented_rows())
def test_a_rows_arguments_give_its_config(track, name, arguments):
    file = next((ROOT / word for word in arguments if word.endswith(".yaml")), None)
    overrides = dict(word.split("=") for word in arguments if "=" in word)
    given = configs_of(file, overrides, track, TRACKS[track].tasks)
    stored = {task: result.config for task, result in baselines_of(track)[name].tasks.items()}
    assert stored == json.loads(json.dumps(given))


@pytest.mark.parametrize(("track", "name"), [row[:2] for row in documented_rows()])
def test_a_learning_row_has_its_validation_outcomes_curve_and_minutes(track, name):
    row = baselines_of(track)[name]
    for run in row.runs:
        assert run.won_in_validation
        assert run.curve
        assert run.seconds
    assert {run.curve_on for run in row.tasks["hard"].seeds} == {"FreeCell, deals hard-validation"}


def test_search_plays_with_the_networks_of_the_row_without():
    for name, row in baselines_of("1M-search").items():
        for task, result in row.tasks.items():
            plain = baselines_of("1M")[name].tasks[task]
            assert [run.checksum for run in result.seeds] == [run.checksum for run in plain.seeds]


def documented_networks():
    page = (ROOT / "docs/the-benchmark.md").read_text()
    rows = re.findall(r"(?m)^\| `fcgym:1M/([\w-]+)/TASK` \| (.+) \|$", page)
    return [
        (name, task, float(rate))
        for name, rates in rows
        for task, rate in zip(ENV_IDS, rates.split(" | "), strict=True)
    ]


def test_the_networks_of_three_rows_ship_in_under_4_mb():
    files = list(SHIPPED.glob("1M/*/*"))
    assert len(files) == len(documented_networks()) == 12
    assert sum(file.stat().st_size for file in files) < 4_000_000


@pytest.mark.parametrize(("name", "task", "win_rate"), documented_networks())
def test_a_baselines_network_is_of_its_rows_config_and_as_strong(name, task, win_rate):
    row = baselines_of("1M")[name].tasks[task]
    stored = checkpoints.describe(weights_at(f"fcgym:1M/{name}/{task}")).config
    assert stored == row.config
    deals = list(deals_of(task, "test"))[:200]
    games = play_games(load_agent(f"fcgym:1M/{name}/{task}"), deals, env=ENV_IDS[task])
    assert 100 * np.mean([game.won for game in games]) == pytest.approx(win_rate, abs=11)


def test_a_baselines_network_searches_and_is_a_start_and_a_wrong_name_lists_the_others():
    assert load_agent("search:fcgym:1M/ppo/2Cells").plays_by == "search"
    assert load_config(start_from="fcgym:1M/pqn-large/2Cells").network.mixing_layers == 12
    with pytest.raises(ValueError, match="1M/pqn-large/2Cells"):
        load_agent("fcgym:1M/pqn-large/3Cells")
