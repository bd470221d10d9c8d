import importlib
import itertools
import pkgutil
import runpy

import numba
import numpy as np
import pytest

from fcgym import Card, Rules, kernels
from fcgym.kernels import cards, jit
from fcgym.solver.batch import best_first
from tests import oracle
from tests.samples import ROOT


def test_no_record_begins_with_another():
    """numba would take one for a subtype of the other, and warn users as it compiles."""
    modules = pkgutil.iter_modules(kernels.__path__, "fcgym.kernels.")
    values = [v for module in modules for v in vars(importlib.import_module(module.name)).values()]
    layouts = {value for value in values if isinstance(value, np.dtype) and value.names}
    assert len(layouts) > 5
    for short, long in itertools.permutations(layouts, 2):
        assert long.descr[: len(short.descr)] != short.descr


def test_the_table_of_fits_and_its_bit_forms_agree_with_the_oracle():
    @numba.njit
    def in_bits(card):
        return cards.minor_hosts(1 << card) | cards.major_hosts(1 << card), cards.guests(1 << card)

    for card in map(Card, range(52)):
        hosts = [host for host in range(52) if oracle.fits(card, host)]
        guests = [guest for guest in range(52) if oracle.fits(guest, card)]
        assert list(card.hosts) == hosts
        assert in_bits(int(card)) == tuple(sum(1 << c for c in some) for some in (hosts, guests))


@pytest.mark.slow
def test_tuning_the_solver_from_a_first_guess_shortens_its_searches():
    tune = runpy.run_path(str(ROOT / "scripts" / "tune_solver.py"))
    rng, weights = np.random.default_rng(0), tune["first_guess"]()
    check = tune["training_roots"](rng, 100)

    def effort():
        return np.median(
            best_first(check, Rules(take_back=False), 2000, tune["quantised"](weights)).nodes
        )

    before = effort()
    games = tune["solutions"](tune["training_roots"](rng, 200), weights, 64)
    tune["improve"](weights, games, depth_cost=0.3, detours=3, rate=0.05)
    assert effort() < before * 0.8


def test_the_size_of_a_tile_is_in_the_key_of_the_cache(monkeypatch):
    here = jit._source_digest()
    monkeypatch.setattr(jit, "TILE_COLUMNS", 48 - jit.TILE_COLUMNS)  # the other kind of processor's
    assert jit._source_digest() != here
