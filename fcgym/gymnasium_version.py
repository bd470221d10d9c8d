"""Raises on import if Gymnasium is too old, as it may be when another library pins it."""

import gymnasium

_MAJOR, _MINOR = map(int, gymnasium.__version__.split(".")[:2])
if (_MAJOR, _MINOR) < (1, 1):
    raise ImportError(
        f"fcgym needs Gymnasium 1.1 or later, but {gymnasium.__version__} is installed: "
        'run pip install "gymnasium>=1.1"'
    )
