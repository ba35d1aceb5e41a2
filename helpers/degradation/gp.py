"""Wear learnt by a Gaussian process (Peng and Feng, 2021, Eqs. 2 to 7).

Over the data's usual spacing Δt, a unit at level s gains a step with

    mean μ(s) Δt,    variance σ² c(s) Δt + v(s) Δt²,

where μ and v are the GP's posterior mean and variance of the wear rate. In the paper c is 1 and the step is
normal; `scatter.py` lets c vary and the step be skewed. A longer step is a chain of usual ones. Beyond the
data the rate is never taken to slow down, so a unit cannot stall or heal there.
"""

from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np

from helpers.arrays import Array, Numbers, Rng
from helpers.checks import Count, checked
from helpers.data import Readings, Steps
from helpers.degradation.scatter import Skewed, scatter_curve, skewness
from helpers.degradation.transition import Transition
from helpers.degradation.wiener import Normal
from helpers.errors import InputError

MOST_LINKS = 16  # in the chain that makes a long step
SLOWEST = 0.1  # of the usual rate; a fitted rate below this is too unsure to scale the scatter by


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
    scatter: Numbers = 1.0  # c
    skew: float = 0.0  # of the scatter over one unit of time

    def increment(self, level: Numbers, dt: Numbers = 1.0, rate: Numbers = 1.0) -> Normal | Skewed:
        link = np.maximum(self.spacing, np.asarray(dt) / MOST_LINKS)
        noise = self.sigma**2 * self.scatter * np.ones(len(self.levels))
        curves = self.drift, np.gradient(self.drift, self.levels), noise, self.drift_variance
        mean = scatter = doubt = np.zeros(())
        for done in range(int(np.ceil(np.max(dt / link, initial=1) - 1e-9))):
            span = np.clip(dt - done * link, 0, link)
            drift, slope, noisy, unsure = (np.interp(level + mean, self.levels, each) for each in curves)
            stretch = 1 + rate * span * slope  # where the rate climbs, a unit that is ahead pulls away
            mean = mean + rate * span * drift
            scatter = stretch**2 * scatter + noisy * span
            doubt = stretch * doubt + rate * span * np.sqrt(unsure)
        if not self.skew:
            return Normal(mean, scatter + doubt**2)
        return Skewed(mean, scatter + doubt**2, self.skew / np.sqrt(dt) * (1 + doubt**2 / scatter) ** -1.5)

    def draw_drifts(self, levels: Array, count: int, rng: Rng) -> Array:
        """Wear rates that the data allow: joint draws from the posterior, of shape (count, len(levels))."""
        if self.model is None:
            raise InputError("This wear rate was not fitted, so it has no posterior to draw from.")
        table = _table(self.model)[::4]
        mean, covariance = self.model.predict_noiseless(table[:, None], full_cov=True)
        covariance = covariance.reshape(len(table), -1) - np.diag(_white(self.model, table))
        variances, directions = np.linalg.eigh(covariance)
        shocks = rng.standard_normal((count, len(table))) * np.sqrt(np.maximum(variances, 0))
        draws = mean[:, 0] + shocks @ directions.T
        safe = [np.interp(levels, table, _extrapolated(self.model, table, draw)) for draw in draws]
        return np.reshape(safe, (count, len(levels)))


@checked
def fit_gp(
    readings: Readings | Steps,
    *,
    mean: Literal["zero", "constant", "linear"] = "linear",
    kernel: Any = "squared-exponential",
    max_iters: Count = 500,
    scatter: Literal["auto", "normal"] = "auto",
) -> GPTransition:
    """Fit the wear rate against the level. A step counts in proportion to the time it covers.

    `mean` is "zero", "constant" or "linear". `kernel` is "squared-exponential", "matern-3/2", "matern-5/2"
    or any GPy kernel of one input, the level. The fit works on a copy, which is `.model.kern`.
    With `scatter="auto"` the variance changes with the level, and steps are skewed, where the data show it.
    "normal" is the paper's model.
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

    def fitted(weight: Array) -> GPTransition:
        model, of_rates = regress(level, rate, weight=weight, mean=mean, kernel=kernel, max_iters=max_iters)
        return _tabulated(model, spacing, of_rates - float(np.log(steps.dt).sum()))

    def residual(wear: GPTransition) -> Array:
        return (rate - np.interp(level, wear.levels, wear.drift)) * np.sqrt(steps.dt)

    wear = fitted(steps.dt)
    if scatter == "normal" or residual(wear).std() < wear.sigma / 2:  # below the floor there is only rounding
        return wear
    table, errors, size = wear.levels, residual(wear), np.ones(len(wear.levels))
    if rate.min() >= 0 and skewness(errors, steps.dt) > 0:
        # Skewed steps that cannot be negative scatter in proportion to their mean, unless the data differ.
        size = np.maximum(wear.drift / usual_rate, SLOWEST)
    size = size * scatter_curve(level, errors / np.interp(level, table, size), table)
    own_size = np.interp(level, table, size)
    if np.ptp(size):  # a step tells less about the mean where the scatter is wide
        wear = fitted(steps.dt / own_size**2)
    skew = skewness(residual(wear) / own_size, steps.dt)
    return replace(wear, scatter=np.interp(wear.levels, table, size) ** 2, skew=skew)


def from_gpy(model: Any) -> GPTransition:
    """The wear model of your own GPy regression: the increment over one unit of time, on the level."""
    import GPy

    if not isinstance(model, GPy.core.GP):
        raise InputError(f"Give a GPy model, such as GPy.models.GPRegression, not {type(model).__name__}.")
    if (model.input_dim, model.output_dim) != (1, 1):
        raise InputError("The model must have one input, the level, and one output, the increment.")
    if isinstance(model, GPy.models.InputWarpedGP) or not isinstance(model.X, np.ndarray):
        raise InputError("The model's input must be the level itself: not warped, and with no X_variance.")
    if type(model.likelihood) is not GPy.likelihoods.Gaussian or isinstance(model, GPy.models.WarpedGP):
        raise InputError("The model's noise must be normal, with one variance, as in GPy's GPRegression.")
    scaling = model.num_data * np.log(_unit(model)) / 2
    return _tabulated(model, 1.0, np.asarray(model.log_likelihood()).item() - scaling)


def _tabulated(model: Any, spacing: float, log_likelihood: float) -> GPTransition:
    from helpers.degradation.regression import check_convergence

    converged, levels = check_convergence(model), _table(model)
    drift, variance = (np.asarray(each)[:, 0] for each in model.predict_noiseless(levels[:, None]))
    white = _white(model, levels)
    noise, variance = model.likelihood.variance.item() * _unit(model) + white, np.maximum(variance - white, 0)
    # Behind the data the rate is held at its first value, and so is the doubt about it.
    first, last = _ends(model)
    variance[(levels - first) * (last - first) < 0] = np.interp(first, levels, variance)
    drift, usual = _extrapolated(model, levels, drift), float(np.median(noise))
    return GPTransition(
        levels, drift, variance, usual**0.5, spacing, log_likelihood, model, converged, noise / usual
    )


def _unit(model: Any) -> float:
    """What a variance of 1 in the model is in the data's units."""
    return model.normalizer.inverse_variance(np.ones(1)).item() if model.normalizer else 1.0


def _white(model: Any, levels: Array) -> Array:
    """The variance that two steps from one level do not share. It is noise, though it sits in the kernel."""
    x = levels[:, None]
    return np.maximum(np.diag(model.kern.K(x) - model.kern.K(x, x.copy())), 0) * _unit(model)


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
