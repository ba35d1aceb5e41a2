"""Replay a policy on measured paths, with no model of the wear.

A unit whose record stops before the policy would have replaced it is censored. Dropping it would favour
short lives, and ending its cycle there would too. Instead it hands its weight, in equal shares, to the
cycles that lasted longer: the Kaplan-Meier estimate. This assumes that stopping a record says nothing about
how long the unit had left.
"""

from dataclasses import dataclass, replace

import numpy as np

from helpers.arrays import Array, Numbers
from helpers.data import Readings
from helpers.degradation.histories import Histories
from helpers.errors import InputError
from helpers.replacement.cycles import SLACK, Cycle, play
from helpers.replacement.problem import Problem
from helpers.replacement.rules import AgeRule, Rule, ThresholdRule

MOST_UNRESOLVED = 0.25
NEARLY_DUE = 0.25  # a log's last reading stands for an inspection due within this share of a wait after it


@dataclass(frozen=True, eq=False)
class Outcomes:
    """One cycle for each unit. `outcomes[indices]` picks or resamples units."""

    length: Array
    cost: Array  # for a censored unit, the cost if its cycle were to end at its last inspection
    failed: Array
    censored: Array

    def __getitem__(self, units: Array) -> "Outcomes":
        return Outcomes(*(each[units] for each in vars(self).values()))

    @property
    def weights(self) -> Array:
        """Each unit's share of the estimate. Censored units that outlast all others keep theirs."""
        order = np.lexsort((self.censored, self.length))
        hands_on = self.censored[order] & (self.length[order] < self.length.max())
        later = np.maximum(np.arange(len(order))[::-1], 1)
        weights = np.empty(len(order))
        weights[order] = np.where(hands_on, 0, np.cumprod(1 + hands_on / later) / len(order))
        return weights

    @property
    def unresolved(self) -> float:
        """The share of cycles that outlast the records. They are taken to end where the records do."""
        return float(self.weights @ self.censored)

    def cost_rate(self) -> float:
        """The cost per unit of time, or NaN if over a quarter of the cycles outlast the records."""
        return _ratio(self) if self.unresolved <= MOST_UNRESOLVED else np.nan


def replay(
    readings: Readings,
    problem: Problem,
    *,
    threshold: Numbers = np.inf,
    age: Numbers = np.inf,
    rule: Rule | None = None,
) -> Outcomes:
    """Replace each unit when a reading reaches `threshold`, or at `age`, or on failure, whichever is first.

    Give one number for all units or one for each, or else any `rule`. Readings are levels, 0 when new.
    An inspection that is due between two readings, and a failure, are placed by a straight line.
    """
    units = len(readings.names)
    if any(np.shape(each) not in ((), (units,)) or np.isnan(each).any() for each in (threshold, age)):
        raise InputError(f"Give one threshold or age, or one for each of the {units} units.")
    if not len(readings.steps):
        raise InputError("No unit has two readings, so there is nothing to replay.")
    spacing = float(np.median(readings.steps.dt))
    if problem.interval < 0.75 * spacing:
        raise InputError(f"Readings {spacing:g} apart cannot replay inspections every {problem.interval:g}.")

    rules = [rule] if rule else [ThresholdRule(threshold), AgeRule(problem.inspection_from(age))]
    logs = Histories.of(readings, problem.limit)
    logs = replace(logs, failed_at=np.minimum(logs.failed_at, logs.crossing_age(problem.limit)))
    lives = as_inspected(logs, rules[0], problem)
    played = [play(lives, each, problem) for each in rules]
    sooner = played[0].length <= played[-1].length
    cycles = Cycle(*np.where(sooner, played[0].tallies, played[-1].tallies))

    watched = lives.age[lives.last]
    censored = np.isinf(lives.failed_at) & (cycles.length > watched * (1 + SLACK))
    must_fail = np.all([np.isinf(each.setting) * np.ones(units, dtype=bool) for each in rules], axis=0)
    so_far = problem.cycle_cost(must_fail, (lives.last - lives.first) * rules[0].inspects)
    with np.errstate(invalid="ignore"):  # the cost of an endless cycle is not used
        cost = np.where(censored, so_far, cycles.cost(problem))
    return Outcomes(np.where(censored, watched, cycles.length), cost, cycles.failure_chance > 0, censored)


def as_inspected(logs: Histories, rule: Rule, problem: Problem) -> Histories:
    """What the rule's inspections would have read of each unit, while it worked and was on record."""
    unit, age, reading = np.arange(logs.count), np.zeros(logs.count), logs.value[logs.first]
    rows = []
    while len(unit):
        rows.append((unit, age, reading))
        wait = rule.wait(age, reading, problem)
        age = age + wait
        on_record = np.isfinite(logs.failed_at[unit]) | (age <= logs.age[logs.last[unit]] + NEARLY_DUE * wait)
        going = on_record & (age < logs.failed_at[unit] * (1 - SLACK))
        unit, age = unit[going], age[going]
        reading = logs.reading_at(unit, age)
    return logs.with_rows(rows)


def cost_rate_interval(
    outcomes: Outcomes,
    baseline: Outcomes | None = None,
    *,
    groups: Array | None = None,
    resamples: int = 1_000,
    seed: int = 0,
) -> tuple[float, float]:
    """A 90% bootstrap interval for the cost rate, or for its excess over a baseline on the same units.

    Units with the same label in `groups` are resampled together.
    """
    compared = [outcomes] if baseline is None else [outcomes, baseline]
    if any(np.isnan(each.cost_rate()) for each in compared):
        return np.nan, np.nan
    labels = np.arange(len(outcomes.length)) if groups is None else np.asarray(groups)
    members = [np.flatnonzero(labels == label) for label in np.unique(labels)]
    estimates = []
    for drawn in np.random.default_rng(seed).integers(len(members), size=(resamples, len(members))):
        units = np.concatenate([members[i] for i in drawn])
        estimates.append(_ratio(outcomes[units]) - (0 if baseline is None else _ratio(baseline[units])))
    low, high = np.nanquantile(estimates, [0.05, 0.95])
    return float(low), float(high)


def _ratio(outcomes: Outcomes) -> float:
    weights = outcomes.weights
    length = weights @ outcomes.length
    return float(weights @ outcomes.cost / length) if length else np.nan
