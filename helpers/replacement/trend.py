"""GPRL on the state (level, recent rate), for units whose past wear says something about their future.

The recent rate is an exponential average of the wear per interval,

    rate' = (rate + change) / 2,

and a GP learns the next change from both coordinates. The state holds the rate less the fleet's mean first
step, so a new unit is at (0, 0).
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from helpers.arrays import Array
from helpers.data import Readings
from helpers.degradation import Normal
from helpers.errors import InputError
from helpers.replacement.gprl import Action, System
from helpers.replacement.problem import Problem
from helpers.replacement.sampling import normal_draws, sampled_moves
from helpers.replacement.support import Axis, packed_axis

SMOOTHING = 0.5  # the weight of the latest change in the recent rate


@dataclass(frozen=True, eq=False)
class Trend(System):
    problem: Problem
    model: Any  # GPy's: the next change, on the state
    first_step: float

    def __post_init__(self) -> None:
        if self.problem.detect != "inspection" or self.problem.downtime_cost or self.problem.lead_time:
            raise InputError("The recent rate says nothing of what happens between two inspections.")

    @property
    def actions(self) -> Sequence[Action]:
        return Action((False, False), 0.0), Action((True, True), self.problem.replace_cost)

    def states(self, readings: Readings) -> Array:
        """The state at each reading, with shape (readings, 2)."""
        return _states(readings, self.problem.interval, self.first_step)

    def increment(self, state: Sequence[Array]) -> Normal:
        """The next interval's wear. Outside the data it is that of the nearest edge."""
        inputs = np.stack(np.broadcast_arrays(*state), axis=-1)
        inside = np.clip(inputs.reshape(-1, 2), self.model.X.min(axis=0), self.model.X.max(axis=0))
        return Normal(*(each.reshape(inputs.shape[:-1]) for each in self.model.predict(inside)))

    def running_cost(self, state: Sequence[Array]) -> Array:
        fails = 1 - self.increment(state).cdf(self.problem.limit - state[0])
        return self.problem.running_cost(fails, 1)

    def step(self, states: Array, shocks: Array) -> Array:
        """The next states, from standard normal shocks."""
        level, rate = states[..., 0], states[..., 1]
        change = self.increment([level, rate]).at_score(shocks[..., 0])
        return np.stack([level + change, rate + SMOOTHING * (change - self.first_step - rate)], axis=-1)

    def moves(self, axes: Sequence[Axis]) -> Any:
        return sampled_moves(axes, self.step, normal_draws(128, 1))

    def axes(self, points: int = 24, fine: int = 4) -> list[Axis]:
        limit, reach = self.problem.limit, float(np.abs(self.model.X[:, 1]).max())
        return [
            packed_axis(-limit / 10, limit, points, fine, focus=0.9 * limit, width=0.3 * limit),
            packed_axis(-reach, reach, points // 4, fine, focus=0, width=reach, fails=False),
        ]


def fit_trend(readings: Readings, problem: Problem) -> Trend:
    """Fit to readings that are levels, usually one interval apart. Each unit is new at its first."""
    from helpers.degradation.regression import check_convergence, regress  # imports GPy

    steps = readings.steps
    if not len(steps) or not np.isclose(np.median(steps.dt), problem.interval, rtol=0.05, atol=0):
        raise InputError("The readings must usually be one inspection interval apart.")
    spans = steps.dt / problem.interval
    first_step = float((steps.change / spans)[np.diff(steps.unit, prepend=-1) > 0].mean())
    states = np.delete(_states(readings, problem.interval, first_step), readings.last, axis=0)
    model, _ = regress(states, steps.change / spans, weight=spans)
    check_convergence(model)
    return Trend(problem, model, first_step)


def _states(readings: Readings, interval: float, first_step: float) -> Array:
    rate = np.zeros(len(readings))
    for row in np.flatnonzero(np.diff(readings.unit) == 0):
        span = (readings.time[row + 1] - readings.time[row]) / interval
        change = (readings.value[row + 1] - readings.value[row]) / span
        rate[row + 1] = rate[row] + (1 - (1 - SMOOTHING) ** span) * (change - first_step - rate[row])
    return np.column_stack([readings.value, rate])
