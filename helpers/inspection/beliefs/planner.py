"""The policy that filters what it has seen and plans on the belief."""

import numpy as np

from helpers.arrays import Array
from helpers.inspection.beliefs.filter import Belief, Tracker
from helpers.inspection.beliefs.values import NextAction, solve
from helpers.inspection.model import NOTHING, PAPER_MODEL, REPAIR, Model


class Planner:
    """Plans for `model`, whatever world it is then run in. It plans again after each action and failure."""

    def __init__(self, model: Model = PAPER_MODEL) -> None:
        self.model, self.values = model, solve(model)
        self._first = self.decide(Belief.prior(model), 0, np.zeros(1))
        self.reset(1)

    def reset(self, n: int) -> None:
        self.tracker = Tracker(self.model, n)
        self._due, self._action = self._first.wait.repeat(n), self._first.action.repeat(n)

    def decide(self, belief: Belief, step: int, renewed: Array) -> NextAction:
        """For units that were new at the times `renewed`."""
        age = np.maximum(step - np.rint(renewed / self.model.time_step).astype(int), 0)
        return self.values.decide(belief.moments(), age, np.full_like(age, self.model.steps - step))

    def act(self, step: int, reading: Array, failed: Array) -> Array:
        model, tracker = self.model, self.tracker
        reading, failed = np.asarray(reading, dtype=float), np.asarray(failed, dtype=bool)
        acted = self._due == step
        units = np.flatnonzero(acted | failed | np.isfinite(reading))
        if units.size and step < model.steps:
            repaired = acted[units] & (self._action[units] == REPAIR)
            time = step * model.time_step
            tracker.observe(units, time, reading=reading[units], repaired=repaired, failed=failed[units])
            plan = self.decide(tracker.belief[units], step, tracker.renewed[units])
            self._due[units], self._action[units] = step + plan.wait, plan.action
        return np.where(self._due == step + 1, self._action, NOTHING)
