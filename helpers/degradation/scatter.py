"""How steps scatter about their mean: more widely at some levels than at others, and lopsidedly.

The logarithm of the scatter is a polynomial in the level. It is fitted to the residuals' absolute values,
which a long tail disturbs less than their squares. What is left has the shape of a shifted gamma (Pearson
III) with the residuals' own skewness. Each term must be shown by the data. Its standard error is the larger
of that for normal steps and that which the residuals themselves give. One wild step shows nothing.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import scipy
from scipy import special

from helpers.arrays import Array, Numbers, Rng
from helpers.degradation.transition import Increment
from helpers.degradation.wiener import Normal

EVIDENCE = 2.5  # standard errors, which chance passes about once in eighty
FEWEST_STEPS = 30  # for each term
LEAST_SKEW = 0.05  # less changes no decision


@dataclass(frozen=True, eq=False)
class Skewed(Increment):
    """A gamma variable, shifted and scaled to this mean, variance and skewness. The last is not 0."""

    skew: Numbers = 1.0
    monotone = False

    @property
    def shape(self) -> Numbers:
        return 4 / self.skew**2

    @property
    def scale(self) -> Array:
        """Negative if the long tail is on the left."""
        return np.sqrt(self.variance) * self.skew / 2

    def _gamma(self, x: Numbers) -> Array:
        return np.maximum(self.shape + (x - self.mean) / self.scale, 0)

    def logpdf(self, x: Numbers) -> Array:
        return scipy.stats.pearson3.logpdf(x, self.skew, self.mean, np.sqrt(self.variance))

    def cdf(self, x: Numbers) -> Array:
        below = special.gammainc(self.shape, self._gamma(x))
        return np.where(self.scale > 0, below, 1 - below)

    def shortfall(self, x: Numbers) -> Array:
        g = self._gamma(x)
        density = np.exp(special.xlogy(self.shape, g) - g - special.gammaln(self.shape))
        return (x - self.mean) * self.cdf(x) + np.abs(self.scale) * density

    def at_score(self, z: Array) -> Array:
        """The step that is as rare as the standard normal number z."""
        g = special.gammaincinv(self.shape, special.ndtr(z * np.sign(self.skew)))
        return self.mean + self.scale * (g - self.shape)

    def sample(self, rng: Rng) -> Array:
        return self.mean + self.scale * (rng.gamma(self.shape, size=np.shape(self.scale)) - self.shape)

    @property
    def _wandering(self) -> Normal:
        """The share of the scatter that can cross a level and come back: none, if no step is negative."""
        return Normal(self.mean, self.variance * np.clip(1 - self.mean * self.scale / self.variance, 1e-9, 1))

    def reaches(self, gap: Numbers) -> Array:
        came_back = self._wandering.reaches(gap) - (1 - self._wandering.cdf(gap))
        return np.minimum(1 - self.cdf(gap) + came_back, 1)

    def reached_on_the_way(self, gap: Numbers, gap_after: Numbers) -> Array:
        return self._wandering.reached_on_the_way(gap, gap_after)


def scatter_curve(level: Array, residual: Array, at: Array) -> Array:
    """The residuals' usual size at the levels `at`, as a share of their overall size."""
    sizes, (low, high) = np.abs(residual) / np.abs(residual).mean(), np.quantile(level, [0.005, 0.995])
    if low == high:
        return np.ones(len(at))
    x, new = (np.interp(each, [low, high], [-1, 1]) for each in (level, at))
    for degree in range(min(2, len(level) // FEWEST_STEPS, len(np.unique(x)) - 1), 0, -1):
        # A score test: does the highest power explain what the lower ones leave?
        surprise = sizes / _log_polynomial(x, sizes, degree - 1)(x) - 1
        weights = np.linalg.pinv(np.vander(x, degree + 1))[0]
        error = max(np.linalg.norm(weights * surprise), np.linalg.norm(weights) * np.sqrt(np.pi / 2 - 1))
        if abs(weights @ surprise) > EVIDENCE * error:
            size = _log_polynomial(x, sizes, degree)
            # Beyond the data, a scatter that has been growing goes on in a straight line.
            return size(new) + np.maximum((size(1) - size(-1)) * (at - at.clip(low, high)) / (high - low), 0)
    return np.ones(len(at))


def _log_polynomial(x: Array, sizes: Array, degree: int) -> Callable[[Numbers], Array]:
    """The curve that a gamma regression with a log link fits."""

    def deviance(coefficients: Array) -> float:
        logs = np.polyval(coefficients, x)
        return np.mean(sizes * np.exp(-logs) + logs)

    best = scipy.optimize.minimize(deviance, np.zeros(degree + 1)).x
    return lambda at: np.exp(np.polyval(best, at))


def skewness(residual: Array, dt: Array) -> float:
    """That of a step over one unit of time, or 0. Over a time dt it is smaller, by the root of dt."""
    z = scipy.stats.zscore(residual)
    tame = scipy.stats.zscore(np.delete(z, np.abs(z).argmax()))
    shown = np.mean(tame**3)
    error = np.sqrt(max(np.var(tame**3 - 3 * tame - 1.5 * shown * (tame**2 - 1)), 6) / len(z))
    if len(z) < FEWEST_STEPS or not abs(shown) > max(EVIDENCE * error, LEAST_SKEW):
        return 0.0
    # A long left tail puts a ceiling on the step, which must stay above the largest one that was seen.
    return float(max(np.mean(z**3), -1.8 / z.max()) / np.mean(dt**-0.5))
