"""How cycles end under a rule. Simulated units and logged ones are played in the same way."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from helpers.arrays import Array, Numbers
from helpers.degradation.histories import Histories
from helpers.replacement.problem import Problem
from helpers.replacement.rules import AgeRule, Rule

SLACK = 1e-9  # so that rounding cannot move an event past the inspection at which it happens


@dataclass(frozen=True, eq=False)
class Cycle:
    """From a new unit to its replacement: expectations for each policy, or what happened to each unit."""

    length: Array
    failure_chance: Array
    inspections: Array
    downtime: Array

    def cost(self, problem: Problem) -> Array:
        return problem.cycle_cost(self.failure_chance, self.inspections, self.downtime)

    def cost_rate(self, problem: Problem) -> Array:
        return self.cost(problem) / self.length

    @property
    def tallies(self) -> Array:
        """The fields along a new first axis, so that `Cycle(*tallies)` is this cycle."""
        return np.array([*vars(self).values()])

    def __getitem__(self, index: Any) -> "Cycle":
        return Cycle(*(each[index] for each in vars(self).values()))

    def mean(self) -> "Cycle":
        """Over the units, which lie along the first axis."""
        return Cycle(*(each.mean(axis=0) for each in vars(self).values()))

    def influence(self, problem: Problem) -> Array:
        """Each unit's part in the relative error of the cost rate, which is the mean of these."""
        cost = self.cost(problem)
        return cost / cost.mean(axis=0) - self.length / self.length.mean(axis=0)


def play(
    lives: Histories, rule: Rule, problem: Problem, settings: Array | None = None, *, since: Numbers = 0.0
) -> Cycle:
    """Each unit's cycle. With `settings` to try in place of the rule's own, each field has a column for each.

    `lives` holds the readings that the rule's inspections would take of a unit left in place, for as long as
    it works. A cycle that would outlast the record of a unit not seen to fail has infinite length.
    Inspections count from the age `since`.
    """
    tried = np.reshape(rule.setting, (-1, 1)) if settings is None else settings[None]
    ordered, failed_at = rule.order_ages(lives, problem, tried, since), lives.failed_at[:, None]
    swap = ordered + problem.lead_time
    inspected_until = swap if isinstance(rule, AgeRule) else ordered
    failed = np.isfinite(failed_at) & (failed_at <= swap * (1 + SLACK))

    if problem.detect == "immediate":
        end = np.minimum(swap, failed_at)
        inspected_until = np.minimum(inspected_until, failed_at * (1 - 10 * SLACK))
    elif rule.inspects:
        found = _next_inspection(lives, rule, problem, since)[:, None]
        end = np.where(found <= inspected_until * (1 + SLACK), found, swap)
        inspected_until = np.minimum(inspected_until, found)
    else:
        end = swap
    with np.errstate(invalid="ignore"):  # in a record that never ends
        downtime = np.where(failed, np.maximum(end - failed_at, 0), 0)

    if not rule.inspects:
        # With nobody looking, the time after a failure must not pass for service.
        cycles = Cycle(end - downtime, 1.0 * failed, np.zeros(end.shape), downtime)
    elif rule.schedule is None:
        cycles = Cycle(end, 1.0 * failed, np.floor(inspected_until / problem.interval + SLACK), downtime)
    else:
        units = np.arange(lives.count)[:, None]
        row = lives.row_at(units, np.minimum(inspected_until, 1e300))
        finding = failed & (inspected_until > failed_at * (1 - SLACK))
        cycles = Cycle(end, 1.0 * failed, 1.0 * (row - lives.first[units] + finding), downtime)
    return cycles[:, 0] if settings is None else cycles


def _next_inspection(lives: Histories, rule: Rule, problem: Problem, since: Numbers) -> Array:
    """The age at the first inspection after each unit's failure."""
    if rule.schedule is None:
        return since + problem.inspection_from(lives.failed_at - since)
    age, reading = lives.age[lives.last], lives.value[lives.last]
    return np.where(np.isfinite(lives.failed_at), age + rule.wait(age, reading, problem), np.inf)
