r"""A cost that no policy can beat, from a planner who is told a little more than any policy knows.

After each step, an informant moves the belief $b$ about each component to a point $g_j$ of a small grid, with
chances $w_j$ such that $\sum_j w_j g_j = b$. That is an extra observation, which cannot raise the best cost.
The informed problem has finitely many beliefs, so dynamic programming solves it exactly. This is the bound of
Lovejoy (1991), with a grid for each component and step. A grid of corners alone reveals the state.

Any grids give a valid bound. A tight one needs points where good policies go, so a controller guides them.
"""

import math
from typing import Annotated

import numpy as np
from pydantic import Field, InstanceOf
from scipy.interpolate import LinearNDInterpolator

from helpers.arrays import Array, Rng, along_axes
from helpers.checks import Count, Whole, checked
from helpers.inspection.systems.model import FAILED, INSPECT, NOTHING, REPLACE
from helpers.inspection.systems.planner import Controller
from helpers.inspection.systems.simulator import draw
from helpers.inspection.systems.ways import outages, ways

Guide = Annotated[InstanceOf[Controller], "a result of plan_system"]
Points = Annotated[Count, Field(le=10_000_000), "a whole number from 1 to 10 million"]

MOST_EACH = 40  # points in one component's grid
PATHS = 1000
# The informed planner need not act like the guide, so every action and every point gets some weight.
OTHER_ACTIONS, OTHER_POINTS = 0.1, 0.01
# Beliefs as places in a flat triangle: how worn a component is matters more than how sure that is.
PLANE = np.array([[0, 0], [0.5, 0.2], [1, 0], [0, 0]])


@checked
def lower_bound(guide: Guide, *, points: Points = 500_000, seed: Whole = 0) -> float:
    """No policy for `guide.system` has a lower expected cost.

    `points` limits the joint beliefs of a step, and the time grows in proportion. The corners are always
    kept, so `points=1` gives the optimum when every state is seen.
    """
    system, steps = guide.system, _lay_grids(guide, points, np.random.default_rng(seed))
    prices = system.prices.astype(np.float32)
    values = np.zeros(math.prod(each.shape[2] for each in steps[-1][1]), dtype=np.float32)
    roundings = 0
    for grids, moves in reversed(steps):
        first, *others = (each.astype(np.float32) for each in moves)
        later = float(system.discount) * values.reshape(first.shape[2], -1)
        # One point of the first component at a time, so that the tables stay in the processor's cache.
        best = [_cheapest(later, [first[:, [point]], *others], prices) for point in range(len(grids[0]))]
        values = np.concatenate(best) + outages(system, grids).astype(np.float32)
        roundings += sum(each.shape[2] + 4 for each in moves)
    # Nothing was subtracted, so this covers the most that single precision can have added.
    return float(values[0]) * (1 - roundings * 2.0**-24)


def split(beliefs: Array, grid: Array) -> Array:
    """Chances, (belief, point), that average nearby points to each belief. `grid` starts with the corners."""
    working = grid[:, FAILED] == 0
    nearby = LinearNDInterpolator(grid[working] @ PLANE, np.eye(len(grid))[working])(beliefs @ PLANE).clip(0)
    # The bound rests on this average. Corners serve for a failure, and for a triangle too thin to solve.
    exact = np.abs(nearby @ grid - beliefs).max(axis=1, keepdims=True) < 1e-10
    return np.where(exact, nearby, beliefs @ np.eye(4, len(grid)))


def _cheapest(table: Array, moves: list[Array], prices: Array) -> Array:
    """The least, over all joint actions, of their price and the expectation of `table`."""
    if not moves:
        return table
    best = _cheapest(along_axes([moves[0][NOTHING]], table), moves[1:], prices[1:])
    for action in (REPLACE, INSPECT):
        other = _cheapest(along_axes([moves[0][action]], table), moves[1:], prices[1:])
        other += prices[0, action]
        np.minimum(best, other, out=best)
    return best


def _lay_grids(guide: Controller, points: int, rng: Rng) -> list[tuple[list[Array], list[Array]]]:
    """For each step, every component's grid and its moves to the next: (action, point, next point)."""
    components, steps = guide.system.components, []
    grids = [np.eye(4)[:1] for _ in components]
    paths = [np.zeros(PATHS, dtype=int) for _ in components]  # the point that each has reached
    for nodes in guide.nodes:
        beliefs = np.stack([grid[at] for grid, at in zip(grids, paths, strict=True)], axis=1)
        actions = nodes.actions[nodes.best(beliefs)].T
        chances, targets, weights = [], [], []
        for component, grid, at, action in zip(components, grids, paths, actions, strict=True):
            chance, target = ways(component, grid)
            use = np.bincount(3 * at + action, minlength=3 * len(grid)).reshape(-1, 3) / PATHS
            use += OTHER_ACTIONS * use.sum(axis=1, keepdims=True) + OTHER_POINTS
            chances.append(chance)
            targets.append(target.reshape(-1, 4))
            weights.append(np.einsum("ga,gaw->gw", use, chance).ravel())
        later = _choose_points(targets, weights, points)
        moves = [
            np.einsum("gaw,gwh->agh", chance, split(target, grid).reshape(-1, 6, len(grid)))
            for chance, target, grid in zip(chances, targets, later, strict=True)
        ]
        steps.append((grids, moves))
        grids = later
        paths = [draw(move[action, at], rng) for move, action, at in zip(moves, actions, paths, strict=True)]
    return steps


def _choose_points(beliefs: list[Array], weights: list[Array], points: int) -> list[Array]:
    """A grid for each component's weighted beliefs, grown wherever the informant gives most away."""
    grids = [np.eye(4) for _ in beliefs]
    leaks = [weight * _spread(belief, np.eye(4)) for belief, weight in zip(beliefs, weights, strict=True)]
    while True:
        sizes = np.array([len(grid) for grid in grids])
        room = (sizes < MOST_EACH) & (sizes.prod() // sizes * (sizes + 1) <= points)
        totals = room * [leak.sum() for leak in leaks]
        worst = totals.argmax()
        if totals[worst] < 1e-9:
            return grids
        grids[worst] = np.vstack([grids[worst], beliefs[worst][leaks[worst].argmax()]])
        leaks[worst] = weights[worst] * _spread(beliefs[worst], grids[worst])


def _spread(beliefs: Array, grid: Array) -> Array:
    """The mean squared distance by which the informant moves each belief."""
    return split(beliefs, grid) @ ((grid @ PLANE) ** 2).sum(axis=1) - ((beliefs @ PLANE) ** 2).sum(axis=1)
