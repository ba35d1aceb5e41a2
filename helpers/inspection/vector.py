"""Many environments for stable-baselines3. Importing this needs the `train` extra."""

import time
from functools import partial
from typing import Any

import numpy as np
from stable_baselines3.common.monitor import Monitor
from stable_baselines3.common.vec_env import DummyVecEnv

from helpers.arrays import Array
from helpers.checks import Count, checked
from helpers.errors import InputError
from helpers.inspection.environment import InspectionEnv
from helpers.inspection.model import PAPER_MODEL, Model
from helpers.inspection.observations import Observation


class InspectionVecEnv(DummyVecEnv):
    """`n` copies of `Inspection-v0`, seeded with `seed`, `seed + 1` and so on.

    It behaves as `make_vec_env` would, episode statistics included, but steps without that function's
    wrappers and deep copies, which would take most of the time.
    """

    @checked
    def __init__(
        self,
        n: Count,
        observation: Observation = "Z3",
        model: Model = PAPER_MODEL,
        *,
        period: int = 1,
        seed: int = 0,
        render_mode: Any = None,
    ) -> None:
        super().__init__([partial(InspectionEnv, observation, model, period, render_mode)] * n)
        self.costs: list[float] = []  # of every finished episode
        self._began = time.time()
        self.seed(seed)

    @property
    def mean_costs(self) -> list[float]:
        """The mean cost of each `n` finished episodes."""
        whole = len(self.costs) - len(self.costs) % self.num_envs
        return np.reshape(self.costs[:whole], (-1, self.num_envs)).mean(axis=1).tolist()

    def step_async(self, actions: Array) -> None:
        actions = np.asarray(actions)
        fits = actions.shape in [(self.num_envs,), (self.num_envs, 1)]
        if not fits or not set(actions.ravel().tolist()) <= {0, 1, 2, 3}:
            raise InputError(f"Give {self.num_envs} actions, each 0, 1, 2 or 3, not {actions}.")
        self.actions = actions.ravel()

    def step_wait(self) -> tuple[Array, Array, Array, list[dict]]:
        steps = [env.step(action) for env, action in zip(self.envs, self.actions.tolist(), strict=True)]
        observations, rewards, finished, _, infos = map(list, zip(*steps, strict=True))
        for info in infos:
            info["TimeLimit.truncated"] = False
        for index in np.flatnonzero(finished):
            env: Any = self.envs[index]
            seconds = round(time.time() - self._began, 6)
            infos[index]["episode"] = {"r": -env.cost, "l": env.decisions, "t": seconds}
            infos[index]["terminal_observation"] = observations[index]
            self.costs.append(env.cost)
            observations[index], self.reset_infos[index] = env.reset()
        return np.array(observations), np.array(rewards, dtype=np.float32), np.array(finished), infos

    def env_is_wrapped(self, wrapper_class: type, indices: Any = None) -> list[bool]:
        """This class does the work of `Monitor`, and `evaluate_policy` should use its statistics."""
        return [wrapper_class is Monitor for _ in self._get_indices(indices)]
