"""The expectation over a step of several coordinates, as an average over a fixed set of shocks."""

from collections.abc import Callable, Sequence
from itertools import product
from typing import Any

import numpy as np
import scipy

from helpers.arrays import Array
from helpers.errors import InputError
from helpers.replacement.support import Axis

MOST_ENTRIES = 60_000_000  # in the matrix of moves, before repeats are merged: about 2 GB at the peak


def normal_draws(count: int, dimensions: int) -> Array:
    """Evenly spread standard normal points, in opposite pairs so that their mean is exactly zero."""
    half = scipy.stats.norm.ppf(scipy.stats.qmc.Sobol(dimensions, seed=0).random(count // 2))
    return np.vstack([half, -half])


def sampled_moves(axes: Sequence[Axis], step: Callable[[Array, Array], Array], shocks: Array) -> Any:
    """`System.moves`, where `step(states, shocks)` gives the next states. The last axis counts coordinates.

    Each next state is shared among the nodes around it in the way that keeps its mean, as linear splines do.
    """
    if np.prod([len(axis.support) * 2.0 for axis in axes]) * len(shocks) > MOST_ENTRIES:
        raise InputError("This lattice would not fit in memory. Use fewer points.")
    support = np.array(list(product(*(axis.support for axis in axes))))
    following = step(support[:, None], shocks).reshape(-1, len(axes))
    for axis, level in zip(axes, following.T, strict=True):
        level[:] = np.where(axis.fails & (level >= axis.top), len(axis.nodes), axis.index(level))
    shape = [len(axis.nodes) + axis.fails for axis in axes]
    knots = tuple(np.arange(-1.0, count + 1) for count in shape)
    shares = scipy.interpolate.NdBSpline.design_matrix(following, knots, 1)
    entries = shares.data / len(shocks), shares.indices, shares.indptr[:: len(shocks)]
    moves = scipy.sparse.csr_array(entries, shape=(len(support), np.prod(shape)))
    moves.sum_duplicates()
    moves.eliminate_zeros()
    return moves
