"""The array type of every signature. Shapes are given in docstrings."""

from typing import Any

from numpy.typing import NDArray

Array = NDArray[Any]
