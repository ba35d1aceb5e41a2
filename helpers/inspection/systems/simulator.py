"""Run a policy on many systems at once. The same seed gives every policy the same random numbers."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from helpers.arrays import Array, Rng
from helpers.checks import Count, Whole, checked
from helpers.errors import InputError
from helpers.inspection.simulator import Estimate
from helpers.inspection.systems.model import FAILED, INSPECT, NOTHING, REPLACE, UNSEEN, KOutOfN


class SystemPolicy(Protocol):
    """What the simulator drives."""

    def reset(self, n: int) -> None:
        """Start `n` episodes side by side."""

    def act(self, step: int, seen: Array) -> Array:
        """An action for each (episode, component), given what the previous step showed of each."""


class ReplaceOnFailure:
    """Replace what has failed, and never inspect."""

    def reset(self, n: int) -> None:
        """There is nothing to remember."""

    def act(self, step: int, seen: Array) -> Array:
        return np.where(seen == FAILED, REPLACE, NOTHING)


@checked
class Episodes:
    """Copies of a system, stepped together. `states` is hidden from a policy, and `seen` is not."""

    def __init__(self, system: KOutOfN, episodes: Count, rng: Rng) -> None:
        self.system, self.step, self._rng = system, 0, rng
        self.states = np.zeros((episodes, system.size), dtype=int)
        self.seen = np.full((episodes, system.size), UNSEEN)
        self.costs = np.zeros(episodes)  # discounted, so far

    @property
    def finished(self) -> bool:
        return self.step == self.system.steps

    def take(self, actions: Array) -> Array:
        """Take one step, and return its cost in each episode before discounting."""
        system, actions, each = self.system, np.asarray(actions), np.arange(self.system.size)
        if self.finished:
            raise InputError(f"The episode ended after {system.steps} steps. Start another.")
        require_codes("actions", actions, self.states.shape, NOTHING, INSPECT)
        cost = system.prices[each, actions].sum(axis=1) + system.outage((self.states == FAILED).sum(axis=1))
        self.states = draw(system.moves[each, actions, self.states], self._rng)
        signals = draw(system.signals[each, actions, self.states], self._rng)
        self.seen = np.where((actions == INSPECT) | (signals == FAILED), signals, UNSEEN)
        self.costs += system.discount**self.step * cost
        self.step += 1
        return cost


@dataclass(frozen=True, eq=False)
class SystemOutcome:
    """What happened in each episode under one policy."""

    costs: Array  # discounted
    inspections: Array  # (episode, component)
    replacements: Array  # (episode, component)
    outages: Array  # steps that started with too few working

    @property
    def cost(self) -> Estimate:
        """The mean discounted cost."""
        return Estimate.of(self.costs)


@checked
def simulate_system(
    policy: SystemPolicy, system: KOutOfN, *, episodes: int = 10_000, seed: Whole = 0
) -> SystemOutcome:
    """Run a policy that is told nothing but the step and `seen`."""
    world = Episodes(system, episodes, np.random.default_rng(seed))
    inspections, replacements = np.zeros_like(world.states), np.zeros_like(world.states)
    outages = np.zeros(episodes, dtype=int)
    policy.reset(episodes)
    while not world.finished:
        outages += (world.states != FAILED).sum(axis=1) < system.k
        actions = np.asarray(policy.act(world.step, world.seen))
        world.take(actions)
        inspections += actions == INSPECT
        replacements += actions == REPLACE
    return SystemOutcome(world.costs, inspections, replacements, outages)


def draw(chances: Array, rng: Rng) -> Array:
    """One index for each row of chances along the last axis."""
    return (rng.random((*chances.shape[:-1], 1)) >= chances[..., :-1].cumsum(axis=-1)).sum(axis=-1)


def require_codes(name: str, codes: Array, shape: tuple[int, ...], least: int, most: int) -> None:
    """Refuse anything but an array of this shape, of integers from `least` to `most`."""
    if codes.shape != shape or codes.dtype.kind not in "iu" or codes.min() < least or codes.max() > most:
        raise InputError(
            f"{name} must be integers from {least} to {most}, of shape {shape} (episodes, components), "
            f"not {codes.dtype} of shape {codes.shape}: {np.unique(codes)[:8].tolist()}."
        )
