"""A system as a Gymnasium environment, and the two things that an agent may be shown of it."""

from typing import Any, Literal

import gymnasium
import numpy as np

from helpers.arrays import Array
from helpers.checks import checked
from helpers.inspection.systems.model import FAILED, INSPECT, REPLACE, KOutOfN
from helpers.inspection.systems.simulator import Episodes


class Beliefs:
    """The chance of each state of each component. Working it out takes the model."""

    def __init__(self, system: KOutOfN, n: int) -> None:
        self.system, self.values = system, system.new_beliefs(n)

    def note(self, actions: Array, seen: Array) -> None:
        self.values = self.system.update(self.values, actions, seen)


class History:
    """What a log shows of each component, with no model.

    Whether it has failed; the time since it was replaced; its last reading since then, as three flags; and
    the time since that reading or replacement. Times are shares of the horizon.
    """

    def __init__(self, system: KOutOfN, n: int) -> None:
        self.system, self.values = system, np.zeros((n, system.size, 6))

    def note(self, actions: Array, seen: Array) -> None:
        log, read = self.values, actions == INSPECT
        log[actions == REPLACE] = 0
        log[..., 0] = seen == FAILED
        log[..., [1, 5]] += 1 / self.system.steps
        log[read, 2:5] = seen[read, None] == np.arange(3)
        log[read, 5] = 0


View = Literal["beliefs", "history"]
VIEWS: dict[View, type[Beliefs] | type[History]] = {"beliefs": Beliefs, "history": History}


def observe(view: Beliefs | History, step: int) -> Array:
    """A row for each episode: the share of the horizon gone, then each component's values in turn."""
    clock = np.full(len(view.values), step / view.system.steps)
    return np.column_stack([clock, view.values.reshape(len(clock), -1)]).astype(np.float32)


class SystemEnv(gymnasium.Env):
    """One episode. The reward is minus a step's cost, so give the learner `gamma=system.discount`."""

    metadata: dict[str, Any] = {"render_modes": []}

    @checked
    def __init__(
        self, system: KOutOfN, observation: View = "beliefs", render_mode: str | None = None
    ) -> None:
        self.system, self.observation, self.render_mode = system, observation, render_mode
        self._view = VIEWS[observation](system, 1)
        self._world: Episodes | None = None
        self.observation_space = gymnasium.spaces.Box(0, 1, observe(self._view, 0).shape[1:], np.float32)
        self.action_space = gymnasium.spaces.MultiDiscrete([3] * system.size)

    def reset(self, *, seed: int | None = None, options: dict | None = None) -> tuple[Array, dict]:
        super().reset(seed=seed)
        self._world = Episodes(self.system, 1, self.np_random)
        self._view = VIEWS[self.observation](self.system, 1)
        return observe(self._view, 0)[0], _info(self._world)

    def step(self, action: Array) -> tuple[Array, float, bool, bool, dict]:
        if self._world is None:
            raise gymnasium.error.ResetNeeded("Call reset before step.")
        world, actions = self._world, np.atleast_2d(action)
        cost = world.take(actions)
        self._view.note(actions, world.seen)
        return observe(self._view, world.step)[0], -float(cost[0]), world.finished, False, _info(world)


def _info(world: Episodes) -> dict[str, Any]:
    return {"seen": world.seen[0], "states": world.states[0], "discounted_cost": float(world.costs[0])}
