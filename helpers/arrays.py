"""Array types for annotations, and the one operation that NumPy lacks."""

from collections.abc import Iterable
from typing import Any

from numpy.random import Generator
from numpy.typing import NDArray

Array = NDArray[Any]
Numbers = Array | float
Rng = Generator


def along_axes(matrices: Iterable[Array], table: Array) -> Array:
    """Apply one matrix along each leading axis: their Kronecker product, without forming it.

    The result is flat, and any further axes of `table` come first in it.
    """
    for matrix in matrices:
        table = table.reshape(matrix.shape[1], -1).T @ matrix.T
    return table.ravel()
