"""The exact cost of a replacement policy, from the renewal equation.

A cycle runs from a new unit to its replacement, and the cost rate is E[cycle cost] / E[cycle length].
If c(s) is the expected cost (or length) of the next interval for a unit at level s, the expectation
over the rest of the cycle solves

    C(s) = c(s) + ∫ p(s' | s) keep(s') C(s') ds',    over s' < H,

where keep(s) is the chance that the reading of a unit at s lies below the threshold. Functions of the
level are taken as piecewise linear, which preserves the mean step however coarse the grid.

An inspection always recognises a failed unit, however noisy its reading. The level is the whole state, so
a hazard that depends on age is taken at the age at which a unit of each rate usually reaches each level.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from helpers.arrays import Array, Numbers
from helpers.degradation import Normal, Transition
from helpers.replacement.cycles import Cycle
from helpers.replacement.problem import Problem

_nodes, _weights = np.polynomial.legendre.leggauss(16)
MOMENTS, MOMENT_WEIGHTS = (_nodes + 1) / 2, _weights / 2  # quadrature over the time within an interval


@dataclass(frozen=True)
class Resolution:
    levels: int = 400
    rates: int = 21  # used only if units differ in rate


@dataclass(frozen=True, eq=False)
class Grid:
    """A model and a problem on a grid of levels, finest near the limit and where the speed changes."""

    transition: Transition
    problem: Problem
    resolution: Resolution = Resolution()

    @cached_property
    def levels(self) -> Array:
        """Evenly spread in a measure of need: the log of the distance from the limit, and of the speed."""
        limit, interval, count = self.problem.limit, self.problem.interval, self.resolution.levels
        last_step = self.transition.increment(limit, interval + self.problem.lead_time)
        large_step = float(last_step.mean + 3 * np.sqrt(last_step.variance))
        reach = min(large_step + 3 * self.transition.noise, limit)

        below_limit = np.geomspace(reach, limit + reach, 500)[1:-1] - reach
        probes = limit - np.union1d(below_limit, np.linspace(0, limit, 500))[::-1]
        speed = self.transition.increment(probes, interval).mean
        log_speed = np.log(np.maximum(speed, 1e-3 * np.abs(speed).max()))
        change_of_speed = np.append(0, np.abs(np.diff(log_speed)).cumsum())
        need = 2 * change_of_speed - np.log(limit + reach - probes)
        from_new = np.interp(np.linspace(need[0], need[-1], count), need, probes)

        if not (depth := deepest_dip(self.transition, self.problem)):
            return from_new
        below_new = -(depth + from_new[1]) * np.linspace(1, 0, count // 8, endpoint=False) ** 2
        return np.concatenate([below_new, from_new])

    @cached_property
    def new(self) -> int:
        """The index of level 0."""
        return int(np.searchsorted(self.levels, 0.0))

    @cached_property
    def rates(self) -> tuple[Array, Array]:
        """Unit rates and their shares of the fleet."""
        return self.transition.rate_nodes(self.resolution.rates)

    def interval(self, dt: float) -> tuple[Array, Array]:
        """What happens between two inspections this far apart, to a unit of each rate at each level.

        The moves, (rate, from, to), are those of units still working at the next inspection. The tallies,
        (rate, from, 4), are the fields of `Cycle`.
        """
        moves, tallies = zip(*(self._interval_at(dt, rate) for rate in self.rates[0]), strict=True)
        return np.array(moves), np.array(tallies)

    def _interval_at(self, dt: float, rate: float) -> tuple[Array, Array]:
        level, gap = self.levels[:, None], self.problem.limit - self.levels[:, None]
        step = self.transition.increment(level, dt, rate)
        shortfall = step.shortfall(self.levels - level)
        moves = np.maximum(linear_weights(self.levels, shortfall, step.cdf(gap)), 0)
        # Below the grid, functions carry on in a straight line. A floor there would shorten every life.
        # But wear that barely drifts needs the floor, or the equations have no stable solution.
        if -4 * self.levels[0] * step.mean[0, 0] > step.variance[0, 0]:
            moves[:, :2] += np.outer(shortfall[:, 0] / (self.levels[1] - self.levels[0]), [1, -1])
        times = dt * np.append(MOMENTS, 1)
        within, hidden = self.transition.increment(level, times, rate), self.problem.detect == "inspection"
        working = within.cdf(gap) if hidden else 1 - within.reaches(gap)
        if hazard := self.transition.hazard:
            age = self.transition.time_to(np.maximum(level, 0), rate) + np.append(0, times[:-1])
            path = level + np.column_stack([0 * level, within.mean])
            slices = hazard.cumulative(age, np.diff(times, prepend=0), path[:, :-1], np.diff(path))
            working = working * np.exp(-slices.cumsum(axis=1))
        if not hidden:
            moves *= 1 - step.reached_on_the_way(gap, gap.T)
        worked, survives, one = dt * working[:, :-1] @ MOMENT_WEIGHTS, working[:, -1], np.ones(len(level))
        moves *= survives[:, None] / np.maximum(moves.sum(axis=1, keepdims=True), 1e-300)
        if hidden:
            return moves, np.column_stack([dt * one, 1 - survives, one, dt - worked])
        return moves, np.column_stack([worked, 1 - survives, survives, 0 * one])

    @cached_property
    def awaiting_swap(self) -> Array:
        """The tallies from the order to the swap, with shape (rates, levels, 4)."""
        if not self.problem.lead_time:
            return np.zeros((len(self.rates[0]), len(self.levels), 4))
        return self.interval(self.problem.lead_time)[1] * [1, 1, 0, 1]  # the swap needs no inspection

    def reads_below(self, thresholds: Array) -> Array:
        """The chance of a reading below each threshold, around each level: shape (thresholds, levels)."""
        limit, noise = self.problem.limit, self.transition.noise
        edges = np.concatenate([self.levels[:1], (self.levels[1:] + self.levels[:-1]) / 2, self.levels[-1:]])
        finite = np.minimum(thresholds, limit + 9 * noise)[:, None]
        # A little blur keeps the cost smooth across cells. Without it the best threshold snaps to an edge.
        cell = np.interp(finite, self.levels, np.diff(edges))
        blur = np.minimum(0.4 * cell, np.minimum(np.abs(finite), np.abs(limit - finite)) / 4)
        error = Normal(np.zeros(1), np.maximum(blur, max(noise, 1e-9 * limit)) ** 2)
        return np.clip(-np.diff(error.shortfall(finite - edges)) / np.diff(edges), 0, 1)

    def cycles(self, thresholds: Array) -> Cycle:
        """Inspect at the problem's interval, and replace on a reading at or above the threshold."""
        moves, tallies = self._usual_interval
        totals = []
        for threshold, keep in zip(thresholds, self.reads_below(thresholds), strict=True):
            own = tallies
            if self.problem.lead_time and threshold < np.inf:
                own = tallies + moves @ ((1 - keep)[:, None] * self.awaiting_swap)
            n = int(np.count_nonzero(keep > 1e-9))  # no unit is kept above this level
            system = np.eye(n) - keep[:n, None] * moves[:, :n, :n]
            ahead = np.linalg.solve(system, keep[:n, None] * own[:, :n])
            from_new = own[:, self.new] + (moves[:, self.new, None, :n] @ ahead)[:, 0]
            totals.append(self.rates[1] @ from_new)
        return Cycle(*np.transpose(totals))

    @cached_property
    def _usual_interval(self) -> tuple[Array, Array]:
        return self.interval(self.problem.interval)


def deepest_dip(transition: Transition, problem: Problem) -> float:
    """How far below 0 a new unit is ever likely to go. It dips x with chance exp(-2 drift x / variance)."""
    first, limit = transition.increment(0.0, problem.interval), problem.limit
    depth = 8 * float(first.variance / max(first.mean, 1e-12 * limit))
    return 0 if first.monotone else min(depth, 20 * limit)


def linear_weights(nodes: Array, shortfall: Array, survives: Array) -> Array:
    """Weights that give the exact expectation, up to the last node, of a function linear between nodes."""
    return np.diff(np.diff(shortfall) / np.diff(nodes), prepend=0, append=survives)


def renewal_cycle(
    transition: Transition, problem: Problem, thresholds: Numbers, *, levels: int = 400
) -> Cycle:
    """The cycle under each threshold; infinity means run to failure. A single threshold gives scalars."""
    cycles = Grid(transition, problem, Resolution(levels)).cycles(np.atleast_1d(thresholds))
    return cycles if np.ndim(thresholds) else cycles[0]


def renewal_cost(
    transition: Transition, problem: Problem, thresholds: Numbers, *, levels: int = 400
) -> Array:
    """The long-run cost per unit of time of each threshold."""
    return renewal_cycle(transition, problem, thresholds, levels=levels).cost_rate(problem)
