"""The paper's three baselines, and the grid search that tunes the periodic rule."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from helpers.arrays import Array
from helpers.checks import Count, NonNegative, Several, checked
from helpers.errors import InputError
from helpers.inspection.model import (
    INSPECT,
    PAPER_MODEL,
    REPAIR,
    Fleet,
    Model,
    Wear,
)
from helpers.inspection.simulator import Outcome, batches, simulate


class Corrective:
    """Do nothing, and pay for each failure."""

    def reset(self, n: int) -> None:
        """It has nothing to remember."""

    def act(self, step: int, reading: Array, failed: Array) -> Array:
        return np.zeros(len(reading), dtype=int)


@checked
@dataclass(frozen=True)
class Periodic:
    """Inspect in every `interval`-th step. Repair in the step after a reading of `threshold` or more."""

    interval: Count  # in steps, not in time
    threshold: NonNegative

    def reset(self, n: int) -> None:
        """It has nothing to remember."""

    def act(self, step: int, reading: Array, failed: Array) -> Array:
        return REPAIR * (np.asarray(reading) >= self.threshold) + INSPECT * ((step + 1) % self.interval == 0)


def free_inspection(
    threshold: float = 24.0, model: Model = PAPER_MODEL, *, episodes: int = 10_000, seed: int = 0
) -> Outcome:
    """Read the true damage in every step at no charge. A yardstick, but not a proved lower bound."""
    free = replace(model, inspection_cost=0.0, reading_sd=0.0)
    return simulate(Periodic(1, threshold), free, episodes=episodes, seed=seed)


@dataclass(frozen=True, eq=False)
class CostSurface:
    """The periodic rule's mean cost, with a row for each interval and a column for each threshold."""

    model: Model
    intervals: Array
    thresholds: Array
    costs: Array
    standard_errors: Array

    @property
    def best(self) -> Periodic:
        """The cheapest rule. Its cost here is flattered by the search, so test it on another seed."""
        row, column = np.unravel_index(self.costs.argmin(), self.costs.shape)
        return Periodic(int(self.intervals[row]), float(self.thresholds[column]))


@checked
def search_periodic(
    intervals: Iterable[int],
    thresholds: Iterable[float],
    model: Model = PAPER_MODEL,
    *,
    episodes: Several = 2000,
    seed: int = 0,
) -> CostSurface:
    """Try every pair on the same episodes. Each cost equals that from `simulate` with this seed."""
    rows, columns = list(intervals), list(thresholds)
    rules = [Periodic(interval, threshold) for interval in rows for threshold in columns]
    if not rules:
        raise InputError("The search needs at least one interval and one threshold.")
    moments = np.zeros((2, len(rules)))
    for batch in batches(model, episodes):
        wear = Wear(model, batch, seed, reuse=True)
        for index, rule in enumerate(rules):
            costs = _costs(rule, Fleet(wear))
            moments[:, index] += costs.sum(), costs @ costs
    mean, square = moments.reshape(2, len(rows), len(columns)) / episodes
    errors = np.sqrt((square - mean**2).clip(0) / (episodes - 1))
    return CostSurface(model, np.array(rows), np.array(columns), mean, errors)


def simple_rules(model: Model, *, episodes: int, seed: int) -> dict[str, Corrective | Periodic]:
    """What anything cleverer has to beat on this model: doing nothing, and a tuned periodic rule."""
    search = partial(search_periodic, model=model, episodes=episodes, seed=seed)

    def whole(intervals: Array) -> list[int]:
        return sorted({max(1, round(each)) for each in intervals})

    intervals = whole(model.steps * np.geomspace(0.01, 0.5, 10))
    rough = search(intervals, model.limit * np.linspace(0.15, 0.9, 6)).best
    intervals = whole(rough.interval * np.geomspace(0.7, 1 / 0.7, 13))
    tuned = search(intervals, rough.threshold + model.limit * np.linspace(-0.12, 0.12, 7)).best
    return {"doing nothing": Corrective(), "a tuned periodic rule": tuned}


def _costs(rule: Periodic, fleet: Fleet) -> Array:
    """Visit only the steps where the rule can act: each inspection and the step after it."""
    steps = fleet.model.steps
    reading, failed = np.full(fleet.size, np.nan), np.zeros(fleet.size, dtype=bool)
    inspections = range(rule.interval - 1, steps, rule.interval)
    for step in sorted({*inspections, *range(rule.interval, steps, rule.interval)}):
        fleet.wait(step - fleet.step)
        reading, failed = fleet.act(rule.act(step, reading, failed))
    fleet.wait(steps - fleet.step)
    return fleet.cost
