"""The paper's three baselines, a fairer one that follows the wear, and the grid search that tunes them."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from typing import Any

import numpy as np

from helpers.arrays import Array
from helpers.checks import Count, NonNegative, Positive, checked
from helpers.errors import InputError
from helpers.inspection.model import INSPECT, PAPER_MODEL, REPAIR, Fleet, Model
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

    def inspections_by(self, steps: Any) -> Any:
        """How many have fallen due in so many steps: a number, or an array of them."""
        return steps // self.interval

    def act(self, step: int, reading: Array, failed: Array) -> Array:
        due = self.inspections_by(step + 1) > self.inspections_by(step)
        return REPAIR * (np.asarray(reading) >= self.threshold) + INSPECT * due


@checked
@dataclass(frozen=True)
class Spaced(Periodic):
    """The same rule, with inspection k in step `interval * k ** (1 / exponent)`, rounded up.

    With the model's exponent, the first unit wears equally, on average, between any two inspections.
    """

    exponent: Positive = 2.0

    def inspections_by(self, steps: Any) -> Any:
        return (steps / self.interval) ** self.exponent // 1


def free_inspection(
    threshold: float = 24.0, model: Model = PAPER_MODEL, *, episodes: int = 10_000, seed: int = 0
) -> Outcome:
    """Read the true damage in every step at no charge. A yardstick, but not a proved lower bound."""
    free = replace(model, inspection_cost=0.0, reading_sd=0.0)
    return simulate(Periodic(1, threshold), free, episodes=episodes, seed=seed)


@dataclass(frozen=True, eq=False)
class CostSurface:
    """A rule's mean cost, with a row for each interval and a column for each threshold."""

    costs: Array
    best: Periodic  # its cost here is flattered by the search, so test it on another seed


def search_periodic(
    intervals: Iterable[int],
    thresholds: Iterable[float],
    model: Model = PAPER_MODEL,
    *,
    rule: Callable[[int, float], Periodic] = Periodic,
    episodes: int = 2000,
    seed: int = 0,
) -> CostSurface:
    """Try every pair on the same episodes. Each cost equals that from `simulate` with this seed."""
    rows, columns = list(intervals), list(thresholds)
    rules = [rule(interval, threshold) for interval in rows for threshold in columns]
    if not rules:
        raise InputError("The search needs at least one interval and one threshold.")
    totals = np.zeros(len(rules))
    for wear in batches(model, episodes, seed, reuse=True):
        totals += [_costs(each, Fleet(wear)).sum() for each in rules]
    costs = totals.reshape(len(rows), len(columns)) / episodes
    return CostSurface(costs, rules[costs.argmin()])


@lru_cache(maxsize=8)
def simple_rules(model: Model, *, episodes: int, seed: int) -> Mapping[str, Corrective | Periodic]:
    """What anything cleverer has to beat on this model: doing nothing, and the two rules, tuned."""
    search = partial(search_periodic, model=model, episodes=episodes, seed=seed)

    def tuned(rule: Callable[[int, float], Periodic], exponent: float) -> Periodic:
        def intervals(gaps: Array) -> list[int]:
            """An inspection just before the horizon is wasted, so let the last gap end just after it."""
            return sorted({int(model.steps * max(1, round(each)) ** (-1 / exponent)) + 1 for each in gaps})

        levels = model.limit * np.linspace(0.15, 0.9, 6)
        rough = search(intervals(np.geomspace(2, 100, 10)), levels, rule=rule).best
        gaps = (rough.inspections_by(model.steps) + 1) * np.geomspace(0.7, 1 / 0.7, 13)
        levels = rough.threshold + model.limit * np.linspace(-0.12, 0.12, 7)
        return search(intervals(gaps), levels.tolist(), rule=rule).best

    return {
        "doing nothing": Corrective(),
        "a tuned periodic rule": tuned(Periodic, 1),
        "a tuned spaced rule": tuned(partial(Spaced, exponent=model.exponent), model.exponent),
    }


def _costs(rule: Periodic, fleet: Fleet) -> Array:
    """Visit only the steps where the rule can act: each inspection and the step after it."""
    steps = fleet.model.steps
    reading, failed = np.full(fleet.size, np.nan), np.zeros(fleet.size, dtype=bool)
    inspections = np.flatnonzero(np.diff(rule.inspections_by(np.arange(steps + 1)))).tolist()
    for step in sorted({*inspections, *(step + 1 for step in inspections)} - {steps}):
        fleet.wait(step - fleet.step)
        reading, failed = fleet.act(rule.act(step, reading, failed))
    fleet.wait(steps - fleet.step)
    return fleet.cost
