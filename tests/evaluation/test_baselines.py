"""The rows that ship with fcgym."""

import pytest

from fcgym.evaluation.benchmark.entries import baselines_of
from fcgym_agents import benchmark, load_agent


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
