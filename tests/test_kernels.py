import importlib
import itertools
import pkgutil

import numpy as np

from fcgym import kernels


def test_no_record_begins_with_another():
    """numba would take one for a subtype of the other, and warn users as it compiles."""
    modules = pkgutil.iter_modules(kernels.__path__, "fcgym.kernels.")
    values = [v for module in modules for v in vars(importlib.import_module(module.name)).values()]
    layouts = {value for value in values if isinstance(value, np.dtype) and value.names}
    assert len(layouts) > 5
    for short, long in itertools.permutations(layouts, 2):
        assert long.descr[: len(short.descr)] != short.descr
