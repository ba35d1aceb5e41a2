"""Several wearing components that share a set-up cost.

Each component has its own wear model, and the normal shocks behind their steps are correlated. Replacing any
of them costs one set-up, however many are replaced, so it can pay to take a part early along with another.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, reduce
from itertools import product
from typing import Any

import numpy as np
from scipy import special

from helpers.arrays import Array
from helpers.checks import NonNegative, checked
from helpers.data import Readings
from helpers.degradation import Transition
from helpers.degradation.gp import fit_gp
from helpers.errors import InputError
from helpers.replacement.gprl import Action, System
from helpers.replacement.problem import Problem
from helpers.replacement.sampling import normal_draws, sampled_moves
from helpers.replacement.single import Unit
from helpers.replacement.support import Axis, packed_axis

DRAWS = 64  # next states from each support point; a power of 2


@checked
@dataclass(frozen=True, eq=False)
class Components(System):
    """Component i wears by `transitions[i]`. Its limit and its own costs are in `problems[i]`."""

    transitions: Sequence[Transition]
    problems: Sequence[Problem]
    correlation: Array
    setup_cost: NonNegative

    def __post_init__(self) -> None:
        count = len(self.transitions)
        if len(self.problems) != count or np.shape(self.correlation) != (count, count):
            raise InputError("Each component needs a wear model, a problem and a row of the correlation.")
        if len({problem.interval for problem in self.problems}) != 1:
            raise InputError("The components must share one inspection interval.")
        matrix = np.asarray(self.correlation)
        proper = np.allclose(matrix, matrix.T) and np.allclose(matrix.diagonal(), 1)
        if not proper or np.linalg.eigvalsh(matrix)[0] <= 0:
            raise InputError("The correlation must be symmetric and positive definite, with a diagonal of 1.")
        if not all(hasattr(unit.transition.increment(0.0), "at_score") for unit in self.units):
            raise InputError("Correlated components must each wear by a GP or a Wiener process.")

    @cached_property
    def units(self) -> list[Unit]:
        return [Unit(*pair) for pair in zip(self.transitions, self.problems, strict=True)]

    @cached_property
    def actions(self) -> Sequence[Action]:
        choices = product((False, True), repeat=len(self.units))
        return [Action(renews, float(self.action_cost(np.array(renews)))) for renews in choices]

    def action_cost(self, renews: Array) -> Array:
        parts = np.array([problem.replace_cost for problem in self.problems])
        return renews @ parts + self.setup_cost * renews.any(axis=-1)

    def running_cost(self, state: Sequence[Array]) -> Array:
        return reduce(np.add, [unit.running_cost([s]) for unit, s in zip(self.units, state, strict=True)])

    def step(self, levels: Array, shocks: Array) -> Array:
        """The next levels, from independent standard normal shocks. The last axis counts components."""
        shocks = shocks @ np.linalg.cholesky(self.correlation).T
        moved = []
        for i, unit in enumerate(self.units):
            wear: Any = unit.transition.increment(levels[..., i], unit.problem.interval)
            moved.append(levels[..., i] + wear.at_score(shocks[..., i]))
        return np.stack(moved, axis=-1)

    def moves(self, axes: Sequence[Axis]) -> Any:
        return sampled_moves(axes, self.step, normal_draws(DRAWS, len(axes)))

    def axes(self, points: int = 10, fine: int = 3) -> list[Axis]:
        """Support points that are a little closer together near the limit."""
        ends = [(unit.bottom, unit.problem.limit) for unit in self.units]
        return [packed_axis(low, top, points, fine, focus=0.8 * top, width=0.5 * top) for low, top in ends]


def fit_components(readings: Sequence[Readings]) -> tuple[list[Transition], Array]:
    """A GP for each component, and the correlation of their shocks. All must be read at the same times."""
    first = readings[0]
    if not all(np.array_equal(r.time, first.time) and np.array_equal(r.unit, first.unit) for r in readings):
        raise InputError("Every component must be read on the same units at the same times.")
    transitions: list[Transition] = [fit_gp(each) for each in readings]
    shocks = []
    for transition, each in zip(transitions, readings, strict=True):
        rank = transition.increment(each.steps.level, each.steps.dt).cdf(each.steps.change)
        shocks.append(special.ndtri(np.clip(rank, 0.5 / len(rank), 1 - 0.5 / len(rank))))
    return transitions, np.atleast_2d(np.corrcoef(shocks))


def simulate_components(
    system: Components,
    policy: Callable[[Array], Array],
    *,
    pairs: int = 250,
    steps: int = 400,
    warm_up: int = 100,
    seed: int = 0,
) -> Array:
    """The cost per unit of time of each of several independent pairs of machines, after a warm-up.

    `policy` maps levels of shape (machines, components) to which of them to replace. Failed parts are
    replaced whatever it says. Two things cut the noise and keep the mean: the machines of a pair get
    opposite shocks, and failures are charged by their chance.
    """
    rng = np.random.default_rng(seed)
    limits = np.array([problem.limit for problem in system.problems])
    levels, total = limits * rng.random((2 * pairs, len(limits))), np.zeros(2 * pairs)
    for step in range(-warm_up, steps):
        renews = policy(levels) | (levels >= limits)
        levels = np.where(renews, 0.0, levels)
        if step >= 0:
            total += system.action_cost(renews) + system.running_cost(list(levels.T))
        shocks = rng.standard_normal((pairs, len(limits)))
        levels = system.step(levels, np.vstack([shocks, -shocks]))
    return total.reshape(2, pairs).mean(axis=0) / (steps * system.problems[0].interval)
