"""Whatever the rule, `keep` must be earned.

A unit is kept only if its chance of failing before the next look is acceptable. If its last steps were too
fast for the model, it is judged at their rate, and must have room for two more like them. Chance
makes such steps too, and each false alarm wastes life. So less evidence is asked for at levels that few
logged units reached, where nothing is known, than at those that they passed without speeding up.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from helpers.arrays import Array, Numbers
from helpers.degradation.fleet.belief import UnitBelief, beliefs
from helpers.degradation.fleet.life import expected_after, failure_chance
from helpers.degradation.fleet.process import WearProcess
from helpers.degradation.histories import Histories
from helpers.replacement.problem import Problem
from helpers.replacement.rules import AgeRule, Rule, at_usual_limit

WINDOWS = np.array([[1], [2], [4]])  # the last so many steps of a unit are tested together
UNSEEN, SEEN = 0.02, 0.001  # steps this unlikely count near the limit, beyond the logs and within them
PLAIN = 1e-4  # and these are no accident, however far the limit is
STEPS_IN_HAND = 2
SLOWER = 5  # times, than the slowest unit: the gauge is stuck, or counts in another unit of measure
MARGIN = 5  # a rule is overruled at so many times the chance at which waiting breaks even
LIKELY = 0.5  # or at this chance


class Verdict(NamedTuple):
    due: Array  # a replacement is ordered
    overruled: Array  # though the bare rule would keep the unit
    wait: Array  # until the next inspection
    belief: UnitBelief  # at the recent rate, for a unit that has sped up
    sped_up_at: Array  # the row from which it has, or -1


@dataclass(frozen=True, eq=False)
class Guard:
    rule: Rule
    process: WearProcess
    problem: Problem
    cost_rate: float  # of the rule, which is what a unit of time in service is worth
    well_seen: float  # the wear that several logged units reached
    cap: float = 1.0  # on the share of units that fail

    def verdict(self, histories: Histories, known: UnitBelief, rows: Array, elapsed: Numbers = 0) -> Verdict:
        """`elapsed` after each of these readings. `known` has an entry for every reading."""
        rule, usual = self.rule, known[rows]
        surprise, rate, since = _recent_wear(self.process, histories, known, rows)
        suspect = surprise < np.where(usual.reading > self.well_seen, UNSEEN, SEEN)

        def at_recent_rate(units: Array) -> UnitBelief:
            level = np.where(units, np.maximum(usual.level, usual.reading), usual.level)
            return replace(usual, level=level, rate=np.maximum(usual.rate, rate * units))

        def hurried(wait: Numbers) -> Array:
            time = STEPS_IN_HAND * wait + self.problem.lead_time
            return suspect & (
                expected_after(self.process, at_recent_rate(suspect), time).level >= usual.limit
            )

        # Each unit gets the longest wait that it has earned, and is due if there is none. Were the planned
        # wait the only one, a worse reading could be kept for being in a band with a shorter wait.
        planned = rule.wait(usual.age, at_usual_limit(usual, self.problem), self.problem)
        belief, wait = at_recent_rate(surprise < PLAIN), planned.copy()
        aged = replace(belief, age=belief.age + elapsed * (rule.kind == "age"))
        allowed, earned = np.zeros((2, len(rows)), bool)
        for each in np.union1d(planned, rule.schedule.waits if rule.schedule else []):
            signal = replace(rule, schedule=None).signal(aged, replace(self.problem, interval=each))
            keeps = (each <= planned) & (signal < rule.setting)
            allowed |= keeps
            if rule.inspects and rule.kind != "run-to-failure":  # the others accept their failures
                keeps &= ~hurried(each) & self._is_safe(belief, self.span(belief, each, elapsed))
            earned, wait[keeps] = earned | keeps, each
        sped_up = (surprise < PLAIN) | hurried(planned)
        return Verdict(
            ~earned, allowed & ~earned, wait, at_recent_rate(sped_up), np.where(sped_up, since, -1)
        )

    def as_rule(self, lives: Histories) -> Rule:
        """For playing on these lives: it replaces wherever advice would."""
        verdict = self.verdict(lives, beliefs(self.process, lives), np.arange(len(lives)))
        return _Flagged(1, verdict.due, schedule=self.rule.schedule, inspects=self.rule.inspects)

    def span(self, belief: UnitBelief, wait: Numbers, elapsed: Numbers) -> Numbers:
        """For how long a unit that is left in place must last."""
        rule, lead_time = self.rule, self.problem.lead_time
        if not isinstance(rule, AgeRule):
            return wait + lead_time
        swap_in = rule.setting * rule.share_of_age(belief.limit, self.problem) - belief.age
        soonest = np.minimum(swap_in, wait + lead_time) if rule.inspects else swap_in
        return np.where(swap_in > elapsed + lead_time, soonest, wait + lead_time)

    def _is_safe(self, belief: UnitBelief, span: Numbers) -> Array:
        penalty = np.maximum(self.problem.running_cost(1, 0, span / 2), 1e-12 * self.problem.replace_cost)
        break_even = np.minimum(self.cost_rate * span / penalty, self.cap)
        acceptable = np.minimum(MARGIN * break_even, np.maximum(break_even, LIKELY))
        return failure_chance(self.process, belief, span) <= acceptable


@dataclass(frozen=True, eq=False)
class _Flagged(Rule):
    flags: Array  # one for each reading
    kind = "history"

    def signal(self, belief: UnitBelief, problem: Problem) -> Array:
        return self.flags


def is_stuck(process: WearProcess, histories: Histories, known: UnitBelief, step: float) -> Array:
    """Whether a unit's last three readings or more, or all of them, show far less wear than any unit would.

    `step` is the gauge's.
    """
    moves = np.union1d(histories.first, np.flatnonzero(np.diff(histories.value)) + 1)
    last_move = moves[np.searchsorted(moves, histories.last, side="right") - 1]
    since = np.array([last_move, histories.first])
    before, now, enough = known[since], known[histories.last], histories.last - since >= 2
    surely = before.reading + SLOWER * (now.reading - before.reading).clip(0) + step
    chance = _chance_of_reading(process, before, surely, np.where(enough, now.age - before.age, 1))
    return (enough & (chance > 1 - SEEN)).any(axis=0)


def _chance_of_reading(process: WearProcess, before: UnitBelief, reading: Array, time: Array) -> Array:
    """Or a worse one, after this time. To wear so far is to "fail" at that limit."""
    target = replace(before, limit=reading, level_variance=before.level_variance + process.noise**2)
    return failure_chance(replace(process, hazard=None), target, time)


def _recent_wear(
    process: WearProcess, histories: Histories, known: UnitBelief, rows: Array
) -> tuple[Array, Array, Array]:
    """The chance of last steps as fast as a unit's, their rate against the model's, and their first row."""
    start = np.maximum(rows - WINDOWS, histories.first[histories.unit[rows]])
    before, now = known[start], known[rows]
    time = np.where(start < rows, now.age - before.age, 1)
    chance = np.where(start < rows, _chance_of_reading(process, before, now.reading, time), 1)
    since = np.maximum(before.level, before.reading) + process.noise / 2  # some of a large step is noise
    usual = process.time_to(now.reading - now.origin) - process.time_to(since - now.origin)
    rate = np.where(chance < UNSEEN, usual.clip(0) / time, -1)
    return chance.min(axis=0), rate.max(axis=0), rate.argmax(axis=0).choose(start)
