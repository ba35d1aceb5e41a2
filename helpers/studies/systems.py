"""The k-out-of-5 benchmark: the planner, the lower bound, and PPO with beliefs and with histories alone."""

import time
from copy import deepcopy
from itertools import product
from typing import Any

import numpy as np
from stable_baselines3 import PPO
from stable_baselines3.common.vec_env import VecEnv, VecNormalize

from helpers.arrays import Array
from helpers.inspection.learner import lean_torch
from helpers.inspection.systems import (
    KOutOfN,
    ReplaceOnFailure,
    SystemEnv,
    lower_bound,
    plan_system,
    simulate_system,
)
from helpers.inspection.systems.environment import VIEWS, View, observe
from helpers.inspection.systems.model import NOTHING
from helpers.inspection.systems.simulator import Episodes, SystemPolicy
from helpers.studies.runner import Runner

SIDE_BY_SIDE = 100  # episodes in one rollout of PPO
CHECKPOINTS = 10
PPO_SETTINGS: dict[str, Any] = {
    "batch_size": 1000,
    "n_epochs": 4,
    "learning_rate": 0.002,
    "gae_lambda": 0.8,
    "ent_coef": 0.003,
    "device": "cpu",
}
VALIDATION_SEED, TEST_SEED = 1001, 2002


def systems(runner: Runner) -> dict[str, Any]:
    """For each k: the planner and its bound at their defaults, and PPO from several seeds."""
    ks = [2] if runner.quick else [1, 2, 3, 4, 5]
    planning: dict[str, Any] = {"beliefs": 180, "passes": 4, "points": 500_000, "tests": 100_000}
    learning, seeds = {"episodes": 10_000, "tests": 20_000}, range(2)
    if runner.quick:
        planning = {"beliefs": 8, "passes": 2, "points": 2000, "tests": 200}
        learning, seeds = {"episodes": 200, "tests": 200}, range(1)
    agents = [
        {"k": k, "observation": observation, "seed": seed, **learning}
        for seed, k, observation in product(seeds, ks, VIEWS)
    ]
    return {
        "settings": {
            "planner": {**planning, "seed": 0},
            "ppo": {**learning, **PPO_SETTINGS, "seeds": len(seeds), "side_by_side": SIDE_BY_SIDE},
            "validation_seed": VALIDATION_SEED,
            "test_seed": TEST_SEED,
        },
        "plans": runner.map(plan_and_bound, [{"k": k, **planning} for k in ks]),
        "agents": runner.map(train_agent, agents),
    }


def plan_and_bound(k: int, beliefs: int, passes: int, points: int, tests: int) -> dict[str, Any]:
    """Plan, bound the optimum, and simulate the controller on episodes that neither has seen."""
    start, system = time.process_time(), KOutOfN.benchmark(k)
    controller = plan_system(system, beliefs=beliefs, passes=passes)
    planned = time.process_time()
    bound = lower_bound(controller, points=points)
    return {
        "k": k,
        "exact": controller.cost,
        "bound": bound,
        "plan_seconds": planned - start,
        "bound_seconds": time.process_time() - planned,
        "all_seen": lower_bound(controller, points=1),
        "simulated": _test(controller, system, tests),
        "on_failure": _test(ReplaceOnFailure(), system, tests),
    }


class SystemBatch(VecEnv):
    """`SystemEnv` for many episodes that start and end together, stepped as one array."""

    render_mode = None

    def __init__(self, system: KOutOfN, observation: View, seed: int) -> None:
        self.system, self.observation, self.rng = system, observation, np.random.default_rng([seed, 1])
        single = SystemEnv(system, observation)
        super().__init__(SIDE_BY_SIDE, single.observation_space, single.action_space)

    def reset(self) -> Array:
        self.world = Episodes(self.system, self.num_envs, self.rng)
        self.view = VIEWS[self.observation](self.system, self.num_envs)
        return observe(self.view, 0)

    def step_async(self, actions: Array) -> None:
        self.actions = actions

    def step_wait(self) -> tuple[Array, Array, Array, list[dict]]:
        costs = self.world.take(self.actions)
        self.view.note(self.actions, self.world.seen)
        finished = self.world.finished
        shown = self.reset() if finished else observe(self.view, self.world.step)
        return shown, -costs, np.full(self.num_envs, finished), [{} for _ in costs]

    def get_attr(self, attr_name: str, indices: Any = None) -> list[Any]:
        return [getattr(self, attr_name) for _ in self._get_indices(indices)]

    def _unused(self, *args: Any, **kwargs: Any) -> Any:
        raise NotImplementedError("PPO does not need this. Use SystemEnv for anything else.")

    close = set_attr = env_method = env_is_wrapped = _unused


class Greedy:
    """A trained agent as a policy for `simulate_system`. It takes its most likely actions."""

    def __init__(self, agent: PPO, scaled: VecNormalize) -> None:
        self.agent, self.scaled = agent, scaled

    def reset(self, n: int) -> None:
        self.view = VIEWS[self.scaled.observation](self.scaled.system, n)
        self.actions = np.full((n, self.scaled.system.size), NOTHING)

    def act(self, step: int, seen: Array) -> Array:
        if step:
            self.view.note(self.actions, seen)
        shown = self.scaled.normalize_obs(observe(self.view, step))
        self.actions = self.agent.predict(shown, deterministic=True)[0]
        return self.actions


def train_agent(k: int, observation: View, seed: int, episodes: int, tests: int) -> dict[str, Any]:
    """Train PPO, keep the checkpoint that validates best, and test it on other episodes."""
    start, system = time.process_time(), KOutOfN.benchmark(k)
    with lean_torch():
        scaled = VecNormalize(SystemBatch(system, observation, seed), gamma=system.discount)
        agent = PPO(
            "MlpPolicy", scaled, n_steps=system.steps, gamma=system.discount, seed=seed, **PPO_SETTINGS
        )
        # Starting mostly idle saves the episodes that it would take to unlearn acting at random.
        agent.policy.state_dict()["action_net.bias"][NOTHING::3] = 2.0
        policy, curve, checkpoints = Greedy(agent, scaled), [], []
        for _ in range(min(CHECKPOINTS, episodes // SIDE_BY_SIDE)):
            agent.learn(episodes * system.steps // CHECKPOINTS, reset_num_timesteps=False)
            curve.append(
                simulate_system(policy, system, episodes=tests // 20, seed=VALIDATION_SEED).cost.mean
            )
            checkpoints.append(deepcopy((agent.policy.state_dict(), scaled.obs_rms)))
        weights, scaled.obs_rms = checkpoints[np.argmin(curve)]
        agent.policy.load_state_dict(weights)
        seconds = time.process_time() - start
        test = _test(policy, system, tests)
    return {"k": k, "observation": observation, "seed": seed, "seconds": seconds, "curve": curve, **test}


def _test(policy: SystemPolicy, system: KOutOfN, episodes: int) -> dict[str, Any]:
    outcome = simulate_system(policy, system, episodes=episodes, seed=TEST_SEED)
    counts = {
        name: getattr(outcome, name).mean(axis=0) for name in ("inspections", "replacements", "outages")
    }
    return {**outcome.cost._asdict(), **counts}
