"""The best setting of a rule, and the best interval.

Regular wear gives the cost several local minima, so each search scans the whole range and then zooms in.
"""

from dataclasses import dataclass, replace
from functools import cache

import numpy as np

from helpers.arrays import Array
from helpers.degradation import Transition
from helpers.replacement.cycles import Cycle
from helpers.replacement.problem import Problem
from helpers.replacement.renewal import Grid, Resolution
from helpers.replacement.rules import Rule, ThresholdRule

COARSE = Resolution(levels=56, rates=9)


@dataclass(frozen=True, eq=False)
class Priced:
    """A rule and its mean cycle. The cost rate is infinite if the rule is not allowed."""

    rule: Rule
    cycle: Cycle
    cost_rate: float

    @property
    def failure_chance(self) -> float:
        return min(float(self.cycle.failure_chance), 1)  # a grid's may be a little over


@dataclass(frozen=True, eq=False)
class Menu:
    """The mean cycle of one rule at each of some rising settings. It serves for any costs."""

    rule: Rule
    settings: Array
    cycles: Cycle
    allowed: Array

    def best(self, problem: Problem) -> Priced:
        """The cheapest that is allowed, or failing that the safest."""
        costs = np.where(self.allowed, self.cycles.cost_rate(problem), np.inf)
        best = int(np.argmin(costs))
        return Priced(replace(self.rule, setting=float(self.settings[best])), self.cycles[best], costs[best])

    def within(self, share: float, problem: Problem) -> tuple[float, float]:
        """The range of allowed settings around the best that cost at most `share` more."""
        best = self.best(problem)
        at = best.rule.setting
        fine = np.union1d(np.linspace(self.settings[0], self.settings[-1], 4001), [at])
        # Near its minimum the cost is a parabola, whose root is straight.
        root = np.sqrt(np.maximum(self.cycles.cost_rate(problem) / best.cost_rate - 1, 0))
        bad = np.interp(fine, self.settings, root) ** 2 > share
        bad |= np.interp(fine, self.settings, self.allowed) < 1
        run = np.cumsum(bad)
        near = fine[(~bad & (run == run[np.searchsorted(fine, at)])) | (fine == at)]
        return float(near[0]), float(near[-1])


def threshold_menu(
    grid: Grid, max_failure_chance: float = 1.0, thresholds: Array | None = None, *, points: int = 18
) -> Menu:
    """Thresholds priced by the renewal equation: those given, or else closest together around the best."""
    levels, cap = grid.levels[grid.new :], max_failure_chance + 1e-9
    scan = np.interp(np.linspace(0, len(levels) - 1, points), np.arange(len(levels)), levels)
    scan[0] = grid.problem.limit / 100  # at 0, a brand-new unit would be due
    settings = np.unique(scan if thresholds is None else thresholds).astype(float)
    cycles = grid.cycles(settings)
    for _ in range(5 if thresholds is None else 0):
        costs = np.where(cycles.failure_chance <= cap, cycles.cost_rate(grid.problem), np.inf)
        finer = _beside_cheapest(settings, costs)
        places = np.searchsorted(settings, finer)
        settings = np.insert(settings, places, finer)
        cycles = Cycle(*np.insert(cycles.tallies, places, grid.cycles(finer).tallies, axis=1))
    return Menu(ThresholdRule(np.inf), settings, cycles, cycles.failure_chance <= cap)


def best_interval(
    transition: Transition,
    problem: Problem,
    shortest: float,
    longest: float,
    max_failure_chance: float = 1.0,
    thresholds: Array | None = None,
) -> tuple[float, dict[float, float]]:
    """The round interval whose best threshold is cheapest, and the cost of each interval tried."""

    @cache
    def cost(interval: float) -> float:
        grid = Grid(transition, replace(problem, interval=interval), COARSE)
        return threshold_menu(grid, max_failure_chance, thresholds, points=16).best(grid.problem).cost_rate

    def rounded(near: Array) -> list[float]:
        return np.where(near < longest, round_down(near), longest).tolist()

    points = np.geomspace(shortest, longest, 36)
    for _ in range(3):
        points = np.union1d(points, _beside_cheapest(points, [*map(cost, rounded(points))]))
    tried = {interval: cost(interval) for interval in rounded(points)}
    return min(tried, key=cost), tried


def round_down(times: Array, figures: int = 2) -> Array:
    """To figures that a person can keep to. Down, so that a cap still holds."""
    step = 10 ** (np.floor(np.log10(times)) + 1 - figures)
    return np.array([float(f"{each:.{figures}g}") for each in np.floor(times / step + 1e-9) * step])


def _beside_cheapest(points: Array, costs: Array | list[float]) -> Array:
    """Half way from the cheapest of some rising points to each of its neighbours."""
    best = int(np.argmin(costs))
    around = points[max(best - 1, 0) : best + 2]
    return around[:-1] + np.diff(around) / 2
