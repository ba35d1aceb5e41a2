"""The six ways in which a component can come out of a step, and sums over the ways of all components.

It may survive idle, survive a replacement, give one of three readings, or fail. The action only changes the
chances of these, and components are independent, so a sum over joint outcomes goes one component at a time.
"""

from collections.abc import Iterable
from functools import reduce

import numpy as np

from helpers.arrays import Array
from helpers.inspection.systems.model import FAILED, INSPECT, NOTHING, REPLACE, Component, KOutOfN, bayes

WAY_ACTIONS = [NOTHING, REPLACE, INSPECT, INSPECT, INSPECT, NOTHING]
WAY_SIGNALS = [0, 0, 0, 1, 2, FAILED]
WAY_OF = np.array([[0, 0, 0, 5], [1, 1, 1, 5], [2, 3, 4, 5]])  # (action, signal)


def ways(component: Component, beliefs: Array) -> tuple[Array, Array]:
    """The chance of each way, (belief, action, way), and the belief after it, (belief, way, state)."""
    predicted, signals = np.einsum("bs,ast->bat", beliefs, component.moves), component.signals
    chances = np.einsum("bao,aow->baw", np.einsum("bat,ato->bao", predicted, signals), np.eye(6)[WAY_OF])
    return chances, bayes(predicted[:, WAY_ACTIONS], signals[WAY_ACTIONS, :, WAY_SIGNALS])


def outages(system: KOutOfN, grids: Iterable[Array]) -> Array:
    """The outage cost of every combination of the components' beliefs, each sure whether it has failed."""
    return system.outage(reduce(np.add.outer, [grid[:, FAILED] for grid in grids])).ravel()
