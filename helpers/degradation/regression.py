"""Gaussian process regression on GPy, fitted by maximum likelihood.

    y = h(x)ᵀβ + f(x) + ε,    f ~ GP(0, k),    ε ~ N(0, σ² / weight).

The basis h is empty, constant or linear. The result is a GPy model that takes x and gives y in the data's own
units. As with GPy's `normalizer=True`, the variances that it prints are in units of `normalizer.std` squared.

An exact GP costs n³, so a large sample is first pooled into narrow bins. A bin's mean holds all that the bin
says about the curve, and the scatter within it still counts towards σ.

Importing this module imports GPy, which takes seconds, so others import it only when they fit.
"""

from dataclasses import dataclass
from typing import Any

import GPy
import numpy as np
from GPy.util.normalizer import Standardize
from paramz.transformations import Exponent, Logexp

from helpers.arrays import Array
from helpers.errors import InputError

MEANS = ("zero", "constant", "linear")
KERNELS = {"squared-exponential": "RBF", "matern-3/2": "Matern32", "matern-5/2": "Matern52"}
FEWEST_POINTS = 8
LENGTH_SCALES = (0.2, 20.0)  # in half-ranges of the input; shorter ones chase single points
NOISES = (1e-6, 1e3)  # in units of the scatter about a straight line; with no floor the noise can collapse
BINS = (150, 20)  # along each axis, for one input and for two


@dataclass(frozen=True, eq=False)
class Sample:
    """Weighted points, each of which may stand for several."""

    x: Array  # (points, inputs)
    y: Array
    weight: Array
    merged: int = 0  # how many fewer points there are than before pooling
    squares: float = 0.0  # the weighted sum of squares within the bins


class Line(GPy.core.Mapping):
    """The mean function: its height in the middle of the data and, if linear, its rise to their edge."""

    def __init__(self, x: Array, mean: str) -> None:
        super().__init__(x.shape[1], 1, name="mean")
        self.centre = (x.max(axis=0) + x.min(axis=0)) / 2
        self.half_range = np.where(np.ptp(x, axis=0) > 0, np.ptp(x, axis=0) / 2, 1.0)
        self.coefficients = GPy.core.Param("coefficients", np.zeros(1 + x.shape[1] * (mean == "linear")))
        self.link_parameter(self.coefficients)

    def basis(self, x: Array) -> Array:
        return np.column_stack([np.ones(len(x)), (x - self.centre) / self.half_range])[:, : self.size]

    def f(self, x: Array) -> Array:
        return self.basis(x) @ self.coefficients.values[:, None]

    def update_gradients(self, slope: Array, x: Array) -> None:
        self.coefficients.gradient = self.basis(x).T @ slope[:, 0]

    def least_squares(self, sample: Sample) -> Array:
        root = np.sqrt(sample.weight)
        return np.linalg.lstsq(self.basis(sample.x) * root[:, None], sample.y * root)[0]


class GivenScale(Standardize):
    """Divides y by a scale that we choose. It subtracts nothing, so that a zero mean stays zero."""

    def __init__(self, scale: float) -> None:
        self.mean, self.std = np.zeros(1), np.array([scale])

    def scale_by(self, y: Array) -> None:
        pass


class WeightedRegression(GPy.models.GPRegression):
    """GPy's exact regression, with a weight for each point. It predicts points of weight 1."""

    def __init__(self, sample: Sample, kernel: Any, line: Line | None, scale: float) -> None:
        super().__init__(
            sample.x, sample.y[:, None], kernel, normalizer=GivenScale(scale), mean_function=line
        )
        self.sample = sample

    def parameters_changed(self) -> None:
        self.bump_cache_version()
        noise, weight, merged = self.likelihood.variance.item(), self.sample.weight, self.sample.merged
        self.posterior, between_bins, self.grad_dict = self.inference_method.inference(
            self.kern, self.X, self.likelihood, self.Y_normalized, self.mean_function, variance=noise / weight
        )
        misfit = self.sample.squares / self.normalizer.std.item() ** 2 / noise
        self._log_marginal_likelihood = between_bins - (merged * np.log(2 * np.pi * noise) + misfit) / 2

        by_covariance = self.grad_dict["dL_dK"]
        by_noise = np.diag(by_covariance) @ (1 / weight) + (misfit - merged) / noise / 2
        self.likelihood.update_gradients(by_noise)
        self.kern.update_gradients_full(by_covariance, self.X)
        if self.mean_function is not None:
            self.mean_function.update_gradients(self.grad_dict["dL_dm"], self.X)

    def _raw_predict(self, Xnew: Array, full_cov: bool = False, kern: Any = None) -> tuple[Array, Array]:
        """GPy takes β as known, so a straight line would leave no doubt at all. Add the doubt about β.

        This is Eq. 2.42 of Rasmussen and Williams (2006).
        """
        mean, variance = super()._raw_predict(Xnew, full_cov, kern)
        if self.mean_function is None or kern is not None:
            return mean, variance
        basis = self.mean_function.basis(self.X)
        solved = self.posterior.woodbury_inv @ basis
        left = self.mean_function.basis(Xnew) - self.kern.K(Xnew, self.X) @ solved
        spread = left @ np.linalg.pinv(basis.T @ solved)
        return mean, variance + (spread @ left.T if full_cov else (spread * left).sum(axis=1, keepdims=True))


def regress(
    x: Array,
    y: Array,
    *,
    weight: Array | None = None,
    mean: str = "linear",
    kernel: Any = "squared-exponential",
    max_iters: int = 500,
) -> tuple[WeightedRegression, float]:
    """Fit y, of shape (n,), to x, of shape (n,) or (n, 2). Gives the model and the log likelihood of y."""
    if mean not in MEANS:
        raise InputError(f"The mean is one of {', '.join(MEANS)}, not {mean!r}.")
    if len(y) < FEWEST_POINTS:
        raise InputError(f"A Gaussian process needs at least {FEWEST_POINTS} transitions, not {len(y)}.")
    if not y.any():
        raise InputError("The readings never change, so there is no wear to learn.")
    points = Sample(x.reshape(len(y), -1), y, np.ones(len(y)) if weight is None else weight)
    straight = Line(points.x, "linear")
    residual = y - straight.basis(points.x) @ straight.least_squares(points)
    scale = max(float(np.sqrt(np.average(residual**2, weights=points.weight))), 1e-4 * np.abs(y).max())
    width = 2 * straight.half_range / (BINS[points.x.shape[1] - 1] - 1)
    sample = _pooled(points, residual, width) if len(y) > max(BINS) else points

    line, unexplained = None, sample.y / scale
    if mean != "zero":
        line = Line(points.x, mean)
        line.coefficients[:] = line.least_squares(sample) / scale
        unexplained = unexplained - line.f(sample.x)[:, 0]
    height = max(np.average(unexplained**2, weights=sample.weight) - 0.8, 0.1)
    model = WeightedRegression(sample, _kernel(kernel, sample.x, straight.half_range, height), line, scale)
    model.likelihood.variance = usual_weight = points.weight.mean()
    model.likelihood.variance.constrain_bounded(*np.multiply(NOISES, usual_weight), warning=False)
    with np.errstate(over="ignore"):  # GPy's transforms overflow in a branch that they discard
        model.optimize("lbfgsb", max_iters=max_iters)

    pooling = (np.log(points.weight).sum() - np.log(sample.weight).sum()) / 2
    return model, float(model.log_likelihood() + pooling - len(y) * np.log(scale))


def _pooled(points: Sample, residual: Array, width: Array) -> Sample:
    """One point a bin. The scatter within a bin is that of the residuals, so a slope adds nothing to it."""
    cells = np.round((points.x - points.x.min(axis=0)) / width)
    index = np.unique(cells, axis=0, return_inverse=True)[1].ravel()
    weight = np.bincount(index, points.weight)

    def average(values: Array) -> Array:
        return np.bincount(index, points.weight * values) / weight

    squares = float(points.weight @ (residual - average(residual)[index]) ** 2)
    x = np.column_stack([average(column) for column in points.x.T])
    return Sample(x, average(points.y), weight, len(index) - len(weight), squares)


def _kernel(choice: Any, x: Array, half_range: Array, height: float) -> Any:
    """A copy of the kernel, made ready for a search that does not depend on the data's units.

    A parameter that is still at GPy's default of 1 starts from the data. Any other start is kept, as is
    whatever the user has fixed, bounded or given a prior.
    """
    inputs = x.shape[1]
    if isinstance(choice, str) and choice in KERNELS:
        choice = getattr(GPy.kern, KERNELS[choice])(inputs, ARD=inputs > 1)
    if not isinstance(choice, GPy.kern.Kern):
        raise InputError(f"The kernel is a GPy kernel or one of {', '.join(KERNELS)}, not {choice!r}.")
    if choice.input_dim != inputs:
        raise InputError(f"The kernel must have an input_dim of {inputs}, not {choice.input_dim}.")
    kernel = choice.copy()
    for parameter in kernel.flattened_parameters:
        if [type(each) for each in parameter.constraints.properties()] != [Logexp] or parameter.priors.size:
            continue
        part, untouched = parameter._parent_, (parameter.values == 1).all()
        parameter.unconstrain()
        stationary = isinstance(part, GPy.kern.src.stationary.Stationary)
        if untouched and stationary and parameter is part.lengthscale:
            parameter[:] = 0.6 * half_range
            for i, reach in enumerate(half_range):
                parameter[[i]].constrain_bounded(*np.multiply(LENGTH_SCALES, reach), warning=False)
            continue
        if untouched and parameter.name in ("variance", "variances"):
            parameter[:] = height / (np.abs(part.Kdiag(x)).mean() or 1)
        parameter.constrain(Exponent(), warning=False)  # search in the logarithm
    return kernel
