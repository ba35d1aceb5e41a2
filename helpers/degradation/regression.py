"""Gaussian process regression on GPy, fitted by maximum likelihood.

    y = h(x)ᵀβ + f(x) + ε,    f ~ GP(0, k),    ε ~ N(0, σ² / weight).

The basis h is empty, constant or linear. The result is a GPy model that takes x and gives y in the data's own
units. As with GPy's `normalizer=True`, the variances that it prints are in units of `normalizer.std` squared.
That is 1 if the user has set a variance of the kernel, which is thus read in the data's units.

An exact GP costs n³, so a large sample is first pooled into narrow bins. A bin's mean holds all that the bin
says about the curve, and the scatter within it still counts towards σ.

Importing this module imports GPy, which takes seconds, so others import it only when they fit.
"""

import warnings
from dataclasses import dataclass
from typing import Any

import GPy
import numpy as np
from GPy.inference.latent_function_inference import expectation_propagation as ep
from GPy.kern.src.stationary import Stationary
from GPy.util.normalizer import Standardize
from paramz.transformations import Exponent, Logexp

from helpers.arrays import Array
from helpers.errors import InputError

MEANS = ("zero", "constant", "linear")
KERNELS = {"squared-exponential": "RBF", "matern-3/2": "Matern32", "matern-5/2": "Matern52"}
FEWEST_POINTS = 8
LENGTH_SCALES = (0.2, 20.0)  # in half-ranges of the input; shorter ones chase single points
NOISES = (1e-6, 1e3)  # in units of the scatter about a straight line; with no floor the noise can collapse
VAGUE = 1e4  # a prior variance that says nothing, as a multiple of the mean square of the data
FLAT = 0.01  # a slope of the log likelihood below which a search that stopped early had finished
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

    def __init__(self, x: Array, mean: str, height: float = 1.0) -> None:
        super().__init__(x.shape[1], 1, name="mean")
        self.centre, self.height = (x.max(axis=0) + x.min(axis=0)) / 2, height
        self.half_range = np.where(np.ptp(x, axis=0) > 0, np.ptp(x, axis=0) / 2, 1.0)
        self.coefficients = GPy.core.Param("coefficients", np.zeros(1 + x.shape[1] * (mean == "linear")))
        self.link_parameter(self.coefficients)

    def basis(self, x: Array) -> Array:
        columns = np.column_stack([np.ones(len(x)), (x - self.centre) / self.half_range])
        return self.height * columns[:, : self.size]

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
        self.sample, self.inference_method.jitter = sample, 0  # the noise has a floor of its own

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

    def stock(self) -> Any:
        """The same posterior from GPy's own classes, which GPy alone can save, load and differentiate.

        The line becomes a kernel with a vague prior. GPy saves a noise for each point only as the sites of
        expectation propagation, which are exact for normal noise.
        """
        unit, line, y = self.normalizer.std.item() ** 2, self.mean_function, self.sample.y
        kernel, vague = self.kern.copy() * GPy.kern.Bias(self.input_dim, unit), VAGUE * np.mean(y**2)
        if line is not None:
            kernel += GPy.kern.Bias(
                self.input_dim, vague * (1 + np.sum((line.centre / line.half_range) ** 2))
            )
        if line is not None and line.size > 1:
            kernel += GPy.kern.Linear(self.input_dim, vague / line.half_range**2, ARD=True)
        noise, method = self.likelihood.variance.item() * unit, ep.EP()
        precision = self.sample.weight / noise
        sites = ep.gaussianApproximation(precision * y, precision)
        constant = np.sum(np.log(precision) - precision * y**2) / 2
        method._ep_approximation = ep.posteriorParams(y, np.eye(1)), sites, sites, constant
        name = "converged" if check_convergence(self) else "gp"  # GPy saves no record of a search
        likelihood = GPy.likelihoods.Gaussian(variance=noise)
        return GPy.core.GP(self.X, self.Y, kernel, likelihood, inference_method=method, name=name)

    def set_XY(self, X: Array | None = None, Y: Array | None = None) -> None:
        """New points have a weight of 1."""
        x, y = self.sample.x if X is None else X, self.sample.y if Y is None else Y[:, 0]
        self.sample = Sample(x, y, np.ones(len(y)))
        super().set_XY(X, Y)

    def to_dict(self, save_data: bool = True) -> dict[str, Any]:
        return self.stock().to_dict(save_data)

    def predictive_gradients(self, Xnew: Array, kern: Any = None) -> tuple[Array, Array]:
        return GPy.core.GP.predictive_gradients(self.stock() if kern is None else self, Xnew, kern)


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

    kernel = own_kernel(kernel, sample.x.shape[1])
    unit = 1.0 if any(_is_set(each) for each in kernel.flattened_parameters if _is_variance(each)) else scale
    line, unexplained, size = None, sample.y / scale, scale / unit
    if mean != "zero":
        line = Line(points.x, mean, size)
        line.coefficients[:] = line.least_squares(sample) / unit
        unexplained = unexplained - line.f(sample.x)[:, 0] / size
    height = max(np.average(unexplained**2, weights=sample.weight) - 0.8, 0.1)
    _start(kernel, sample.x, straight.half_range, height * size**2)
    model = WeightedRegression(sample, kernel, line, unit)
    model.likelihood.variance = noise = points.weight.mean() * size**2
    model.likelihood.variance.constrain_bounded(*np.multiply(NOISES, noise), warning=False)
    with np.errstate(over="ignore"):  # GPy's transforms overflow in a branch that they discard
        model.optimize("lbfgsb", max_iters=max_iters)

    pooling = (np.log(points.weight).sum() - np.log(sample.weight).sum()) / 2
    return model, float(model.log_likelihood() + pooling - len(y) * np.log(unit))


def check_convergence(model: Any) -> bool:
    """Whether the model's hyperparameters are at a maximum of the likelihood. Warns if they are not."""
    # A search says nothing once the parameters or the data have changed.
    runs = [run for run in model.optimization_runs if np.allclose(run.f_opt, model.objective_function())]
    status = str(runs[-1].status) if runs else "it was never optimised as it now stands"
    if "converged" in status.lower() or model.name == "converged" or model.is_fixed:
        return True
    # The line search often gives up at the maximum itself, where rounding hides any further gain.
    if np.abs(model._grads(model.optimizer_array)).max() < FLAT:
        return True
    advice = "Optimise it for longer, or try a simpler kernel."
    warnings.warn(f"The Gaussian process did not converge ({status}). {advice}", RuntimeWarning, stacklevel=2)
    return False


def _pooled(points: Sample, residual: Array, width: Array) -> Sample:
    """One point a bin. The scatter within a bin is that of the residuals, so a slope adds nothing to it."""
    bins = np.round((points.x - points.x.min(axis=0)) / width)
    index = np.unique(bins, axis=0, return_inverse=True)[1].ravel()
    weight = np.bincount(index, points.weight)

    def average(values: Array) -> Array:
        return np.bincount(index, points.weight * values) / weight

    squares = float(points.weight @ (residual - average(residual)[index]) ** 2)
    x = np.column_stack([average(column) for column in points.x.T])
    return Sample(x, average(points.y), weight, len(index) - len(weight), squares)


def own_kernel(choice: Any, inputs: int) -> Any:
    """A copy of the user's kernel, or the one that they named."""
    if isinstance(choice, str) and choice in KERNELS:
        choice = getattr(GPy.kern, KERNELS[choice])(inputs, ARD=inputs > 1)
    if not isinstance(choice, GPy.kern.Kern):
        raise InputError(f"The kernel is a GPy kernel or one of {', '.join(KERNELS)}, not {choice!r}.")
    if (columns := choice.active_dims.tolist()) != list(range(inputs)):
        raise InputError(f"The kernel's active_dims must be {list(range(inputs))}, not {columns}.")
    return choice.copy()


def _is_variance(parameter: Any) -> bool:
    return parameter.name in ("variance", "variances")


def _is_free(parameter: Any) -> bool:
    """Whether it is only kept positive: not fixed, bounded or given a prior."""
    return [type(each) for each in parameter.constraints.properties()] == [
        Logexp
    ] and not parameter.priors.size


def _is_set(parameter: Any) -> bool:
    return (parameter.values != 1).any() or not _is_free(parameter)


def _start(kernel: Any, x: Array, half_range: Array, height: float) -> None:
    """Start what is still at GPy's default of 1 from the data, so that their units do not matter."""
    for parameter in kernel.flattened_parameters:
        part, untouched = parameter._parent_, not _is_set(parameter)
        if isinstance(part, GPy.kern.White):  # the model has its own noise, which would be counted twice
            parameter.unconstrain()
            parameter.fix(1e-12 * height, warning=False)
        elif untouched and isinstance(part, Stationary) and parameter is part.lengthscale:
            parameter.unconstrain()
            parameter[:] = 0.6 * half_range
            for i, reach in enumerate(half_range):
                parameter[[i]].constrain_bounded(*np.multiply(LENGTH_SCALES, reach), warning=False)
        elif _is_free(parameter):
            parameter.unconstrain()
            if untouched and _is_variance(parameter):
                parameter[:] = height / (np.abs(part.Kdiag(x)).mean() or 1)
            parameter.constrain(Exponent(), warning=False)  # search in the logarithm
