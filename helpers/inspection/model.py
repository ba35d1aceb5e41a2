r"""The inspection problem of Hettegger et al. (2023): its parameters and its dynamics.

In a step of length $\Delta t$, a unit of age $t$ gains damage

$$\Delta D \sim \mathrm{Gamma}\big(a \lambda ((t + \Delta t)^b - t^b),\ \text{rate } \lambda\big),$$

so without repairs its mean damage is $a t^b$. The scale $a$ is lognormal, hidden, and fixed for an episode.
The order in a step is: wear; fail and renew if $D \ge d_{crit}$; repair, $D \to r_e D$; inspect.
A failure resets the damage and the age. A repair leaves the age alone.
"""

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np

from helpers.arrays import Array, Rng
from helpers.checks import NonNegative, Positive, Share, Whole, checked
from helpers.errors import InputError

NOTHING, INSPECT, REPAIR, REPAIR_AND_INSPECT = range(4)  # bit 0 inspects, bit 1 repairs


@checked
@dataclass(frozen=True, kw_only=True)
class Model:
    """Table 1 of the paper. The default prior on `a` is the one in the authors' code."""

    scale_median: Positive = 0.002 / math.sqrt(1.25)  # of a
    scale_log_sd: NonNegative = math.log(1.25)  # standard deviation of ln a
    exponent: Positive = 2.0  # b
    rate: Positive = 10.0  # lambda
    limit: Positive = 25.0  # d_crit
    repair_effect: Share = 0.5  # r_e, the share of the damage that a repair leaves
    horizon: Positive = 200.0  # T
    time_step: Positive = 0.1
    inspection_cost: NonNegative = 5.0
    repair_cost: NonNegative = 50.0
    failure_cost: NonNegative = 1500.0
    reading_sd: NonNegative = 0.0  # Gaussian error of an inspection; the paper has none

    def __post_init__(self) -> None:
        if self.exponent * math.log10(self.horizon) > 100:
            raise InputError(f"exponent ({self.exponent}) is too large: the wear would overflow.")
        if not math.isclose(self.steps * self.time_step, self.horizon):
            raise InputError(f"horizon ({self.horizon}) must be a whole number of steps of {self.time_step}.")

    @property
    def steps(self) -> int:
        """The number of steps in an episode."""
        return round(self.horizon / self.time_step)

    def draw_paths(self, scales: Array, streams: Iterable[Rng]) -> Array:
        """The damage of units that are never repaired: a row for each, at ages 0 to `steps`."""
        paths = np.outer(scales, _shapes(self))
        for row, rng in zip(paths, streams, strict=True):
            rng.standard_gamma(row, out=row)  # in place, since a simulation is mostly this
        return np.divide(paths.cumsum(axis=1, out=paths), self.rate, out=paths)

    @checked
    def with_prior(self, *, mean: Positive, sd: NonNegative) -> "Model":
        """The same model, where `a` itself has this mean and standard deviation."""
        ratio = 1 + (sd / mean) ** 2
        return replace(self, scale_median=mean / math.sqrt(ratio), scale_log_sd=math.sqrt(math.log(ratio)))


@lru_cache(maxsize=8)
def _shapes(model: Model) -> Array:
    """The gamma shape of the step that ends at each age, for a scale of 1."""
    ages = model.time_step * np.arange(model.steps + 1)
    return model.rate * np.diff(ages**model.exponent, prepend=0.0)


@checked
class Wear:
    """Everything random in some numbered episodes, fixed by the seed before any policy acts.

    Each unit of each episode has its own random stream. So the second unit of episode 7 wears in the same way
    under every policy, whenever the first one failed and whatever happened in other episodes.
    """

    def __init__(self, model: Model, episodes: range, seed: Whole, *, reuse: bool = False) -> None:
        self.model, self.episodes, self.seed = model, episodes, seed
        self.scale = model.scale_median * np.exp(model.scale_log_sd * self._normals(1))
        self._kept: dict[tuple[range, int], Array] = {}
        self._room = 3 * len(episodes) if reuse else 0

    def paths(self, indices: range, unit: int) -> Array:
        """Damage at ages 0 to `steps`, were this unit of each of these `episodes` never repaired."""
        if (indices, unit) in self._kept:
            return self._kept[indices, unit].copy("F")
        streams = (np.random.default_rng([self.seed, 2, self.episodes[index], unit]) for index in indices)
        # By columns, since a fleet reads all its episodes at one step.
        paths = np.asfortranarray(self.model.draw_paths(self.scale[indices], streams))
        if len(self._kept) < self._room:
            self._kept[indices, unit] = paths.copy("F")
        return paths

    def reading_errors(self, step: int) -> Array:
        """What an inspection in this step would add to the damage, in each episode."""
        return self.model.reading_sd * self._normals(3, step)

    def _normals(self, *stream: int) -> Array:
        rng = np.random.default_rng([self.seed, *stream])
        return rng.standard_normal(self.episodes.stop)[self.episodes.start :]


class Fleet:
    """The hidden state of episodes that run side by side. `step` counts the steps already taken."""

    def __init__(self, wear: Wear) -> None:
        self.wear, self.model, self.step = wear, wear.model, 0
        self.size = len(wear.episodes)
        self.inspections, self.repairs, self.failures = np.zeros((3, self.size), dtype=int)
        self.renewed = np.zeros(self.size, dtype=int)  # the value of `step` when the unit was new
        self._removed = np.zeros(self.size)  # by repairs to the present unit
        self._worn = wear.paths(range(self.size), unit=0)  # by the present unit, at each step

    @property
    def damage(self) -> Array:
        return self._worn[:, self.step] - self._removed

    @property
    def cost(self) -> Array:
        """The cost of each episode so far."""
        model = self.model
        planned = model.inspection_cost * self.inspections + model.repair_cost * self.repairs
        return planned + model.failure_cost * self.failures

    def wait(self, steps: int) -> Array:
        """Let some steps pass with no action, and return which episodes had a failure."""
        self.step += steps
        failed = self.damage >= self.model.limit
        for index in np.flatnonzero(failed).tolist():
            self._renew(index)
        return failed

    def act(self, actions: Array) -> tuple[Array, Array]:
        """Take one step. Returns the readings (NaN without an inspection) and which episodes failed."""
        failed = self.wait(1)
        reading = np.full(self.size, np.nan)
        if np.count_nonzero(actions):
            acting = actions.nonzero()[0]
            repaired, inspected = acting[actions[acting] >= REPAIR], acting[actions[acting] != REPAIR]
            damage = self.damage
            self._removed[repaired] += (1 - self.model.repair_effect) * damage[repaired]
            damage[repaired] *= self.model.repair_effect
            if self.model.reading_sd:
                damage += self.wear.reading_errors(self.step)
            reading[inspected] = damage[inspected]
            self.repairs[repaired] += 1
            self.inspections[inspected] += 1
        return reading, failed

    def _renew(self, index: int) -> None:
        worn, limit = self._worn[index], self.model.limit
        while worn[self.step] - self._removed[index] >= limit:  # a long wait can see several failures
            since = self.renewed[index]
            step = since + np.argmax(worn[since : self.step + 1] - self._removed[index] >= limit)
            self.failures[index] += 1
            self.renewed[index], self._removed[index] = step, 0.0
            worn[step:] = self.wear.paths(range(index, index + 1), self.failures[index])[
                0, : worn.size - step
            ]


PAPER_MODEL = Model()
