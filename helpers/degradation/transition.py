"""The one interface between wear models and solvers.

The level is 0 for a new unit and rises with wear. A model says how much it grows in a time `dt`.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import wraps
from typing import ClassVar

import numpy as np

from helpers.arrays import Array, Numbers, Rng
from helpers.degradation.hazard import Hazard

HERMITE = {count: np.polynomial.hermite_e.hermegauss(count) for count in (3, 5)}  # nodes and weights


@dataclass(frozen=True, eq=False)
class Increment(ABC):
    """The distribution of the wear added over one step. Fields and arguments broadcast together."""

    mean: Array
    variance: Array
    monotone: ClassVar[bool] = True  # wear never heals

    @abstractmethod
    def logpdf(self, x: Numbers) -> Array: ...

    @abstractmethod
    def cdf(self, x: Numbers) -> Array: ...

    @abstractmethod
    def shortfall(self, x: Numbers) -> Array:
        """E[max(x - increment, 0)], the integral of the cdf. It gives exact weights on a grid."""

    @abstractmethod
    def sample(self, rng: Rng) -> Array: ...

    def reaches(self, gap: Numbers) -> Array:
        """The chance of being `gap` above the start at any moment of the step."""
        return 1 - self.cdf(gap)

    def reached_on_the_way(self, gap: Numbers, gap_after: Numbers) -> Numbers:
        """The chance that a step which starts `gap` and ends `gap_after` below a limit touched it."""
        return 0.0

    def blurred_logpdf(self, x: Array, blur: Numbers) -> Array:
        """The log density of the step plus a normal error of variance `blur`.

        The integral over the step is taken in its logarithm, about where it would peak for a gamma step.
        """
        shape, pull = self.mean**2 / self.variance, x - blur * self.mean / self.variance
        root = np.sqrt(pull**2 + 4 * shape * blur)
        peak = np.where(pull > 0, (pull + root) / 2, 2 * shape * blur / (root + np.abs(pull)))
        width = np.minimum((shape + peak**2 / blur) ** -0.5, 10)
        log_steps = np.log(peak) + np.multiply.outer(HERMITE[5][0], width)
        steps = np.exp(log_steps)
        terms = self.logpdf(steps) + log_steps - (x - steps) ** 2 / (2 * blur)
        return log_integral(terms) + np.log(width / np.sqrt(2 * np.pi * blur))

    def blurred_reaches(self, gap: Numbers, blur: Numbers) -> Array:
        """The same as `reaches`, if the gap has a normal error of variance `blur`.

        The sum is taken as a shifted step of the same family, with the same first three moments.
        """
        variance = self.variance + blur
        nearly_normal = np.maximum(self.mean, 100 * np.sqrt(variance))
        mean = np.minimum(self.mean * (variance / self.variance) ** 2, nearly_normal)
        return type(self)(mean, variance).reaches(gap + mean - self.mean)


def log_integral(log_terms: Array) -> Array:
    """log ∫ f, for a bell-shaped f whose log is given at the HERMITE nodes, along the first axis."""
    (nodes, weights), top = HERMITE[len(log_terms)], log_terms.max(axis=0)
    return top + np.log(np.tensordot(weights * np.exp(nodes**2 / 2), np.exp(log_terms - top), axes=1))


class Transition(ABC):
    """A wear model. Each unit has its own lognormal rate, which multiplies the model's speed."""

    noise: float = 0.0  # the standard deviation of a reading about the true level
    rate_spread: float = 0.0  # the standard deviation of the log of a unit's rate
    start_spread: float = 0.0  # the standard deviation of the level of a new unit
    own_start: bool = False  # whether the speed follows the wear since a unit's own start, or its level
    hazard: Hazard | None = None  # the chance of failing before the limit

    def __init_subclass__(cls) -> None:
        if "increment" in vars(cls) and not cls.__module__.startswith("helpers."):  # ours broadcast already
            cls.increment = _shaped(cls.increment)  # type: ignore[method-assign]

    @abstractmethod
    def increment(self, level: Numbers, dt: Numbers = 1.0, rate: Numbers = 1.0) -> Increment:
        """The wear that a unit at `level` adds in `dt`, if it wears `rate` times as fast as is usual."""

    @property
    def rate_classes(self) -> tuple[Array, Array]:
        """The mean rate of each kind of unit, and its share of the fleet."""
        return np.ones(1), np.ones(1)

    def rate_nodes(self, count: int) -> tuple[Array, Array]:
        """Rates that stand for the fleet, and their shares of it."""
        z, weights = normal_nodes(count if self.rate_spread else 1)
        means, shares = self.rate_classes
        return np.outer(means, lognormal(self.rate_spread, z)).ravel(), np.outer(shares, weights).ravel()

    def sample_rates(self, units: int, rng: Rng) -> Array:
        means, shares = self.rate_classes
        rates = lognormal(self.rate_spread, rng.standard_normal(units))
        return rates * rng.choice(means, units, p=shares) if len(means) > 1 else rates

    def time_to(self, level: Numbers, rate: float = 1.0) -> Array:
        """When the mean path from new reaches `level`."""
        times = np.geomspace(1e-12, 1e15, 1400)
        return np.asarray(np.interp(level, self.increment(0.0, times, rate).mean, times))

    def sample_paths(self, units: int, steps: int, *, dt: float = 1.0, seed: int | Rng = 0) -> Array:
        """True levels, with shape (units, steps + 1)."""
        rng = np.random.default_rng(seed)
        rate = self.sample_rates(units, rng)
        levels = np.zeros((steps + 1, units))
        for step in range(steps):
            levels[step + 1] = levels[step] + self.increment(levels[step], dt, rate).sample(rng)
        return levels.T


def lognormal(spread: Numbers, z: Numbers) -> Array:
    """The value `z` deviations from the middle of a lognormal with mean 1."""
    return np.exp(spread * z - spread**2 / 2)


def normal_nodes(count: int) -> tuple[Array, Array]:
    """Evenly spaced points of a standard normal, and their weights."""
    z = np.linspace(-1, 1, count) * min(4.5, 1.2 * np.sqrt(count)) * (count > 1)
    weights = np.exp(-(z**2) / 2)
    return z, weights / weights.sum()


def _shaped(increment: Callable[..., Increment]) -> Callable[..., Increment]:
    """Let a user's `increment` take a flat array of levels, and answer with a flat array or a column."""

    @wraps(increment)
    def shaped(self: Transition, level: Numbers, dt: Numbers = 1.0, rate: Numbers = 1.0) -> Increment:
        levels, *others = (np.ravel(each) for each in np.broadcast_arrays(level, dt, rate))
        # GPy predicts columns, and a column times a flat `dt` would be a square. So ask which it is.
        column = np.ndim(increment(self, np.zeros(1), 1.0, 1.0).mean) == 2
        step = increment(self, levels.astype(float), *(each[:, None] if column else each for each in others))

        flat = (np.broadcast_to(np.ravel(each), levels.shape) for each in (step.mean, step.variance))
        mean, variance = (each.reshape(np.broadcast(level, dt, rate).shape) for each in flat)
        return replace(step, mean=mean, variance=variance)

    return shaped
