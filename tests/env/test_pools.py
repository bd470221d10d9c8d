"""The cell tasks' pools, and the split `hard`."""

import gymnasium as gym
import numpy as np
import pytest

from fcgym import Deals, GameBatch
from fcgym.env import TASKS
from tests.samples import ROOT

NAMES = {3: "FreeCell-3Cells", 2: "FreeCell-2Cells", 1: "FreeCell-1Cell"}
FIRST_DRAWS = {
    "FreeCell-3Cells-v1": [[1134136, 1073323, 1092662], [1130818, 1196710, 1077230]],
    "FreeCell-2Cells-v1": [[1163000, 1211842, 1012213], [1071486, 1000505, 1131253]],
    "FreeCell-1Cell-v1": [[1210580, 1985943, 1270577], [1700071, 1967290, 1393558]],
}


def wins(deals, cells):
    won = np.zeros(len(deals), bool)
    for search in ({"max_nodes": 20_000}, {"beam_width": 128}, {"beam_width": 1024}):
        games = GameBatch.from_deals(deals[~won], free_cells=cells, take_back=False)
        won[~won] = games.solve(**search).solvable
    return won


@pytest.mark.parametrize("cells", NAMES)
def test_a_pool_is_the_training_deals_that_the_solver_wins(cells):
    pool = np.fromiter(TASKS[f"{NAMES[cells]}-v1"].deals("train"), int)
    assert len(pool) >= 200_000
    assert pool[0] >= 1_000_001
    sample = np.random.default_rng(cells).integers(pool[0], pool[-1], 300)
    assert wins(sample, cells).tolist() == np.isin(sample, pool).tolist()


def test_the_lists_are_small():
    assert sum(path.stat().st_size for path in ROOT.glob("fcgym/game/splits/*")) < 1_000_000


@pytest.mark.parametrize("name", NAMES.values())
def test_a_cell_task_never_runs_the_solver_and_its_old_id_names_the_new(name, monkeypatch):
    with pytest.raises(gym.error.DeprecatedEnv, match=f"{name}-v1"):
        gym.make(f"{name}-v0")
    new = TASKS[f"{name}-v1"]
    monkeypatch.setattr("fcgym.kernels.search.search_many", None)
    drawn = gym.make_vec(new.id, 500).reset(seed=0)[1]["deal"]
    assert np.isin(drawn, list(new.deals("train"))).all()
    assert len(set(drawn)) > 490


@pytest.mark.parametrize("name", FIRST_DRAWS)
def test_a_seed_draws_the_deals_that_it_always_has(name):
    envs = gym.make_vec(name, 3)
    assert [
        envs.reset(seed=0)[1]["deal"].tolist(),
        envs.reset()[1]["deal"].tolist(),
    ] == FIRST_DRAWS[name]


def test_hard_is_the_first_deals_that_need_the_fourth_cell():
    hard = np.fromiter(Deals.parse("hard"), int)
    assert (len(hard), hard.sum()) == (2000, 429494789)
    sample = np.random.default_rng(0).choice(hard, 20)
    assert wins(sample, 4).all()
    assert GameBatch.from_deals(sample, free_cells=3, take_back=False).solve().unsolvable.all()
    first = np.arange(64_001, 64_601)
    assert first[~wins(first, 3)].tolist() == hard[hard <= first[-1]].tolist()


def test_lists_of_overlapping_ranges_keep_each_deal_where_it_first_stands():
    rng = np.random.default_rng(0)
    for _ in range(300):
        starts = rng.integers(1, 60, rng.integers(1, 9))
        ranges = [range(start, start + rng.choice([1, 1, 2, 7, 30])) for start in starts.tolist()]
        deals, plain = Deals.of(ranges), list(dict.fromkeys(d for each in ranges for d in each))
        assert list(deals) == plain
        assert Deals.parse(str(deals)) == deals
        assert [d for shard in deals.shards(4, skip=1) for d in shard] == plain[1:]
        assert deals.overlaps(range(20, 23)) == bool({20, 21, 22} & set(plain))
