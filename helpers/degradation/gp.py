"""Wear learnt by a Gaussian process (Peng and Feng, 2021, Eqs. 2 to 7).

Over the data's usual spacing Δt, a unit at level s gains

    N(μ(s) Δt, σ² Δt + v(s) Δt²),

where μ and v are the GP's posterior mean and variance of the wear rate. A longer step is a chain of
usual ones. Beyond the data the rate is never taken to slow down, so a unit cannot stall or heal there.
"""

import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np

from helpers.arrays import Array, Numbers, Rng
from helpers.data import Readings, Steps
from helpers.degradation.transition import Transition
from helpers.degradation.wiener import Normal
from helpers.errors import InputError

MOST_LINKS = 16  # in the chain that makes a long step
FLAT = 0.01  # a slope of the log likelihood below which a search that stopped early had finished


@dataclass(frozen=True, eq=False)
class GPTransition(Transition):
    """The GP's posterior, tabulated finely enough to interpolate."""

    levels: Array
    drift: Array  # μ
    drift_variance: Array  # v
    sigma: float
    spacing: float = 1.0
    log_likelihood: float = np.nan  # of the changes that were fitted
    model: Any = None  # GPy's. `model.predict(levels[:, None])` is the increment over one unit of time
    converged: bool = True

    def increment(self, level: Numbers, dt: Numbers = 1.0, rate: Numbers = 1.0) -> Normal:
        link = np.maximum(self.spacing, np.asarray(dt) / MOST_LINKS)
        span = np.minimum(dt, link)
        mean = rate * span * np.interp(level, self.levels, self.drift)
        scatter = self.sigma**2 * span
        doubt = rate * span * np.sqrt(np.interp(level, self.levels, self.drift_variance))
        for done in range(1, int(np.ceil(np.max(dt / link, initial=1) - 1e-9))):
            span, here = np.clip(dt - done * link, 0, link), level + mean
            # Where the rate climbs with the level, a unit that is ahead pulls further ahead.
            stretch = 1 + rate * span * np.interp(here, self.levels, np.gradient(self.drift, self.levels))
            mean = mean + rate * span * np.interp(here, self.levels, self.drift)
            scatter = stretch**2 * scatter + self.sigma**2 * span
            doubt = stretch * doubt + rate * span * np.sqrt(np.interp(here, self.levels, self.drift_variance))
        return Normal(mean, scatter + doubt**2)

    def draw_drifts(self, levels: Array, count: int, rng: Rng) -> Array:
        """Wear rates that the data allow: joint draws from the posterior, of shape (count, len(levels))."""
        if self.model is None:
            raise InputError("This wear rate was not fitted, so it has no posterior to draw from.")
        table = _table(self.model)[::4]
        mean, covariance = self.model.predict_noiseless(table[:, None], full_cov=True)
        variances, directions = np.linalg.eigh(covariance.reshape(len(table), -1))
        shocks = rng.standard_normal((count, len(table))) * np.sqrt(np.maximum(variances, 0))
        draws = mean[:, 0] + shocks @ directions.T
        safe = [np.interp(levels, table, _extrapolated(self.model, table, draw)) for draw in draws]
        return np.reshape(safe, (count, len(levels)))


def fit_gp(
    readings: Readings | Steps,
    *,
    mean: str = "linear",
    kernel: Any = "squared-exponential",
    max_iters: int = 500,
) -> GPTransition:
    """Fit the wear rate against the level. A step counts in proportion to the time it covers.

    `mean` is "zero", "constant" or "linear". `kernel` is "squared-exponential", "matern-3/2", "matern-5/2"
    or any GPy kernel of one input, the level. The fit works on a copy, which is `.model.kern`.
    """
    from helpers.degradation.regression import regress  # imports GPy

    steps = readings.steps if isinstance(readings, Readings) else readings
    if not len(steps):
        raise InputError("No unit has two readings, so there are no transitions to learn from.")
    spacing = float(np.median(steps.dt))
    usual_rate = steps.change.sum() / steps.dt.sum()
    # A step across missed readings shows the rate further along than where it began.
    level = steps.level + usual_rate * np.maximum(steps.dt - spacing, 0) / 2
    rate = steps.change / steps.dt
    model, of_rates = regress(level, rate, weight=steps.dt, mean=mean, kernel=kernel, max_iters=max_iters)
    return _tabulated(model, spacing, of_rates - float(np.log(steps.dt).sum()))


def from_gpy(model: Any) -> GPTransition:
    """The wear model of your own GPy regression: the increment over one unit of time, on the level."""
    import GPy

    if not isinstance(model, GPy.core.GP):
        raise InputError(f"Give a GPy model, such as GPy.models.GPRegression, not {type(model).__name__}.")
    if (model.input_dim, model.output_dim) != (1, 1):
        raise InputError("The model must have one input, the level, and one output, the increment.")
    normal = type(model.likelihood) is GPy.likelihoods.Gaussian and not isinstance(model, GPy.models.WarpedGP)
    if not normal:
        raise InputError("The model's noise must be normal, with one variance, as in GPy's GPRegression.")
    scale = model.normalizer.inverse_variance(np.ones(1)).item() ** 0.5 if model.normalizer else 1.0
    return _tabulated(model, 1.0, np.asarray(model.log_likelihood()).item() - model.num_data * np.log(scale))


def check_convergence(model: Any) -> bool:
    """Whether the model's last search, if it had one, reached a maximum. Warns if it did not."""
    status = str(model.optimization_runs[-1].status) if model.optimization_runs else "converged"
    # The line search often gives up at the maximum itself, where rounding hides any further gain.
    if "converged" in status.lower() or np.abs(model._grads(model.optimizer_array)).max() < FLAT:
        return True
    warnings.warn(
        f"The Gaussian process did not converge ({status}). Allow more iterations, or try a simpler kernel.",
        RuntimeWarning,
        stacklevel=2,
    )
    return False


def _tabulated(model: Any, spacing: float, log_likelihood: float) -> GPTransition:
    converged, levels = check_convergence(model), _table(model)
    drift, variance = (np.asarray(each)[:, 0] for each in model.predict_noiseless(levels[:, None]))
    noise = model.likelihood.variance.values
    sigma = np.sqrt(model.normalizer.inverse_variance(noise) if model.normalizer else noise).item()
    # Behind the data the rate is held at its first value, and so is the doubt about it.
    first, last = _ends(model)
    variance[(levels - first) * (last - first) < 0] = np.interp(first, levels, variance)
    drift, variance = _extrapolated(model, levels, drift), np.maximum(variance, 0)
    return GPTransition(levels, drift, variance, sigma, spacing, log_likelihood, model, converged)


def _ends(model: Any) -> tuple[float, float]:
    """The least and the most worn level in the data. Readings may fall with wear, as a capacity does."""
    low, high, rises = float(model.X.min()), float(model.X.max()), np.mean(model.Y) >= 0
    if low == high:
        low, high = low - np.abs(model.Y).max(), high + np.abs(model.Y).max()
    return (low, high) if rises else (high, low)


def _table(model: Any) -> Array:
    """Levels that are close together over the data, and reach ten times their range beyond."""
    low, high = sorted(_ends(model))
    beyond = (np.geomspace(1, 21, 121)[1:] - 1) * (high - low) / 2
    return np.concatenate([low - beyond[::-1], np.linspace(low, high, 401), high + beyond])


def _extrapolated(model: Any, levels: Array, drift: Array) -> Array:
    """The rate, held constant behind the data and kept from slowing down ahead of them."""
    first, last = _ends(model)
    sign = 1 if last > first else -1
    wear, rate = sign * levels[::sign], sign * drift[::sign]  # as if wear rose
    rate[wear < sign * first] = np.interp(sign * first, wear, rate)
    ahead = wear >= sign * last
    rate[ahead] = np.maximum.accumulate(rate[ahead])
    return sign * rate[::sign]
