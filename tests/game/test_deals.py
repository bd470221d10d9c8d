import itertools

import pytest

from fcgym.game.deals import SPLITS, Deals


@pytest.mark.parametrize(
    ("spec", "deals"),
    [
        ("5, 9,100-102", [5, 9, 100, 101, 102]),
        ("3-5,1-6,4", [3, 4, 5, 1, 2, 6]),
        ([7, 2, 7], [7, 2]),
        (range(1, 6, 2), [1, 3, 5]),
        (617, [617]),
    ],
)
def test_each_listed_deal_comes_once_in_order(spec, deals):
    assert list(Deals.parse(spec)) == list(Deals.parse(str(Deals.parse(spec)))) == deals


@pytest.mark.parametrize(
    ("spec", "cause"),
    [("", "empty"), ("9-5", "backwards"), ("0-5", "from 1"), ("1-x", "'1-x'"), ([1.5], "1.5")],
)
def test_bad_lists_name_the_cause(spec, cause):
    with pytest.raises(ValueError, match=cause):
        Deals.parse(spec)


def test_all_deals_are_never_built_as_a_list():
    deals = Deals.parse(f"1-{2**33 - 1}")
    assert len(deals) == 2**33 - 1
    assert next(deals.shards(3)).tolist() == [1, 2, 3]
    assert [shard.tolist() for shard in deals.shards(3, 2**33 - 3)] == [[2**33 - 2, 2**33 - 1]]


def test_the_splits_are_disjoint():
    assert {name: (deals[0], deals[-1]) for name, deals in SPLITS.items()} == {
        "test": (1, 32_000),
        "validation": (32_001, 64_000),
        "train": (1_000_001, 2**31 - 1),
    }
    for one, other in itertools.combinations(SPLITS, 2):
        assert not Deals.parse(one).overlaps(SPLITS[other])
