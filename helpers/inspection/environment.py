"""The problem as a Gymnasium environment, `Inspection-v0`. The reward is minus the cost.

It follows one episode in plain Python numbers, since NumPy's overhead on arrays of one would be most of a
step. The simulator's `Fleet` follows many as arrays, and the tests hold the two to the same answers.
"""

import math
from array import array
from bisect import bisect_left
from collections.abc import Sequence
from typing import Any, Literal

import gymnasium
import numpy as np
from gymnasium import spaces

from helpers.arrays import Array
from helpers.checks import Count, checked
from helpers.errors import InputError
from helpers.inspection.model import INSPECT, PAPER_MODEL, REPAIR, Model
from helpers.inspection.observations import Feature, Log, Observation, evaluate, features_of

UNBOUNDED = -1e38, 1e38  # for a user's own feature; the checkers object to infinity
ACTIONS = {action: action for action in range(4)}  # a look-up is the quickest check
FLOAT32 = np.dtype(np.float32)


class InspectionEnv(gymnasium.Env):
    """One episode at a time. The agent acts in one step, and then `period - 1` steps pass.

    The horizon is a termination, since no cost lies beyond it. `info` holds what the agent must not see: the
    `damage`, the `scale` and the `age` in steps, whether the unit `failed` since the last decision, and the
    `failures` so far. A new `model` takes effect at the next reset.
    """

    metadata = {"render_modes": ["ansi", "rgb_array"], "render_fps": 30}

    @checked
    def __init__(
        self,
        observation: Observation = "Z3",
        model: Model = PAPER_MODEL,
        period: Count = 1,
        render_mode: Literal[None, "ansi", "rgb_array"] = None,
    ) -> None:
        self.features, self.model, self.period = features_of(observation), model, period
        self.render_mode = render_mode
        self.action_space = spaces.Discrete(4)
        self.observation_space = spaces.Box(*_bounds(self.features, model))
        self._start(steps=0)  # so that a step before the first reset is refused

    @property
    def decisions(self) -> int:
        """How many have been taken in this episode."""
        return math.ceil(self._log.step / self.period)

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Array, dict]:
        super().reset(seed=seed)
        model = self.model
        self._start(model.steps)
        self.scale = model.scale_median * math.exp(model.scale_log_sd * self.np_random.standard_normal())
        self._install_unit(0)
        return self._observe(), self._info(failed=False)

    def step(self, action: Any) -> tuple[Array, float, bool, bool, dict]:
        try:
            action = ACTIONS[action if isinstance(action, int) else np.asarray(action).item()]
        except (KeyError, TypeError, ValueError):
            raise InputError(f"An action is 0, 1, 2 or 3, not {action!r}.") from None
        log, model, failures = self._log, self._model, self.failures
        step = log.step + 1
        if step > self._steps:
            raise gymnasium.error.ResetNeeded("No episode is running. Call reset().")

        cost, log.current = 0.0, -1.0
        damage = self._wear_until(step)
        if action & REPAIR:
            self._removed += (1 - model.repair_effect) * damage
            damage *= model.repair_effect
            cost += model.repair_cost
            log.note_repair(step)
        if action & INSPECT:
            error = model.reading_sd and model.reading_sd * self.np_random.standard_normal()
            cost += model.inspection_cost
            log.note_reading(step, damage + error)
        if self.period > 1:
            step = min(log.step + self.period, self._steps)
            damage = self._wear_until(step)

        cost += model.failure_cost * (self.failures - failures)
        self.cost += cost
        log.step, self.damage = step, damage
        return self._observe(), 0.0 - cost, step == self._steps, False, self._info(self.failures > failures)

    def render(self) -> Any:
        """The hidden damage: a line of text, or a bar that is full at the limit."""
        limit = self._model.limit
        if self.render_mode == "ansi":
            return f"step {self._log.step}: damage {self.damage:.2f} of {limit:g}, cost {self.cost:g}"
        if self.render_mode == "rgb_array":
            frame = np.full((32, 256, 3), 230, dtype=np.uint8)
            frame[:, : round(256 * self.damage / limit)] = 213, 94, 0
            return frame
        return None

    def _start(self, steps: int) -> None:
        self._model, self._steps, self._log = self.model, steps, Log()
        self.damage = 0.0
        self.cost: float = 0.0
        self.failures: int = 0

    def _observe(self) -> Array:
        return np.array(evaluate(self.features, self._log), FLOAT32)

    def _info(self, failed: bool) -> dict[str, Any]:
        age, failures = self._log.step - self._log.renewed_at, self.failures
        return {
            "damage": self.damage,
            "scale": self.scale,
            "age": age,
            "failed": failed,
            "failures": failures,
        }

    def _install_unit(self, step: int) -> None:
        """Draw all the wear of a unit that is new at this step. One large draw is far quicker than many."""
        path = self._model.draw_paths(np.array([self.scale]), [self.np_random])
        self._worn, self._removed = array("d", bytes(8 * step) + path.tobytes()), 0.0

    def _wear_until(self, step: int) -> float:
        """Replace each unit that has failed by this step, and return the damage then."""
        limit = self._model.limit
        while self._worn[step] - self._removed >= limit:  # a long period can see several failures
            failed_at = bisect_left(self._worn, limit, key=lambda worn: worn - self._removed)
            self.failures += 1
            self._log.note_failure(failed_at)
            self._install_unit(failed_at)
        return self._worn[step] - self._removed


def _bounds(features: Sequence[Feature], model: Model) -> Array:
    """The lowest and the highest value of each feature."""
    error = 10 * model.reading_sd
    reading, steepest = (-1 - error, model.limit + error), model.limit + 2 * error
    ranges = dict.fromkeys(["current_reading", "last_reading", "second_reading", "third_reading"], reading)
    ranges["slope"] = -steepest, steepest
    ranges["projected"] = -steepest * model.steps, steepest * model.steps
    bounds = [ranges.get(each, (0, model.steps)) if isinstance(each, str) else UNBOUNDED for each in features]
    return np.array(bounds, dtype=np.float32).T
