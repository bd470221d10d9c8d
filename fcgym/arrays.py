"""The type alias for NumPy arrays. Docstrings give each public array's shape and dtype."""

from typing import Any, TypeAlias

from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
