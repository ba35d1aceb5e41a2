"""The most probable values of named parameters, and how far off they may be.

The likelihood is a sum over units, which are independent. So the units' own gradients show how the estimate
would move if they were resampled, with no further search.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from helpers.arrays import Array

Values = dict[str, float]
# Given values, this prepares a function from values near them to the log-likelihood of each unit.
Likelihood = Callable[[Values], Callable[[Values], Array]]

NUDGE = 1e-3  # of a standard error, for gradients
PROBE = 0.3  # for curvatures
MOST_ITERATIONS, LONGEST_STEP = 40, 30  # of a search; the second is in standard errors

quietly = np.errstate(all="ignore")  # trial points may overflow, and then lose to any finite one


class Prior(NamedTuple):
    mean: float
    deviation: float


@dataclass(frozen=True, eq=False)
class Posterior:
    likelihood: Likelihood
    priors: dict[str, Prior]
    values: Values
    axes: Array  # each column is a move of about one standard error; searches work in these units

    @classmethod
    @quietly
    def starting_at(cls, likelihood: Likelihood, priors: dict[str, Prior], values: Values) -> Self:
        """Parameters that `values` leaves out start at their prior's mean. Each should be of order one."""
        start = {name: values.get(name, each.mean) for name, each in priors.items()}
        rough = cls(likelihood, priors, start, 0.02 * (moves := np.eye(len(priors))))
        curvature = np.array([rough._rise(move) + rough._rise(-move) for move in moves])
        return replace(rough, axes=rough.axes / np.sqrt(np.nan_to_num(np.abs(curvature)).clip(0.02**2)))

    @cached_property
    def log_likelihoods(self) -> Array:
        return self._near(self.values)

    def moved(self, move: Array) -> Self:
        values = list(self.values.values()) + self.axes @ move
        return replace(self, values=dict(zip(self.values, values.tolist(), strict=True)))

    @quietly
    def maximised(self, tolerance: float = 0.1) -> Self:
        """Search until within about `tolerance` standard errors of the maximum.

        This is BFGS in product form, carried in the axes. A gradient costs as much as many values, so unlike
        SciPy's it takes none during a line search, and it starts from the axes of an earlier search.
        """
        here, slope = self, self._slopes.sum(axis=0)
        for _ in range(MOST_ITERATIONS):
            size = np.linalg.norm(slope)
            if not tolerance < size < np.inf:
                break
            for share in min(LONGEST_STEP / size, 1) * 0.3 ** np.arange(6):
                there = here.moved(step := -share * slope)
                if (gain := here._losses.sum() - there._losses.sum()) > 0.1 * share * size**2:
                    break
            else:
                break
            if gain < tolerance**2 / 2:
                return there
            stretch, turn = np.eye(len(slope)), there._slopes.sum(axis=0) - slope
            if (curvature := step @ turn) > 0:
                stretch += np.outer(step, step / np.sqrt(curvature * step @ step) - turn / curvature)
            here, slope = replace(there, axes=there.axes @ stretch), (slope + turn) @ stretch
        return here

    @quietly
    def measured(self) -> Self:
        """With axes from the curvature itself, of which a search has only a rough idea."""
        probes = PROBE * np.eye(len(self.values))
        singles, pairs = np.array([self._rise(probe) for probe in probes]), np.zeros_like(probes)
        for i, j in zip(*np.tril_indices(len(probes)), strict=True):
            pairs[i, j] = self._rise(probes[i] + probes[j])
        hessian = np.nan_to_num((pairs - singles - singles[:, None]) / PROBE**2, posinf=1e3, neginf=0)
        curvatures, directions = np.linalg.eigh(hessian, UPLO="L")
        # Along no direction is a parameter less certain than under its prior alone.
        axes = self.axes @ directions
        least = ((axes.T / self._prior[1]) ** 2).sum(axis=1)
        return replace(self, axes=axes / np.sqrt(curvatures.clip(least + 0.02, 1e3)))

    @quietly
    def alternatives(self, distance: float) -> list[tuple[Self, Self]]:
        """For each independent way of being wrong, the estimates `distance` standard errors to either side.

        The error is the model's own, or that from resampling units if it is larger, as in a wrong model.
        """
        variances, directions = np.linalg.eigh(self._pulls.T @ self._pulls)
        moves = (directions * distance * np.sqrt(variances.clip(1, 25))).T
        return [(self._within_reach(move), self._within_reach(-move)) for move in moves]

    def _within_reach(self, move: Array) -> Self:
        """Where the likelihood is flat only nearby, a move is shortened until the data could allow it."""
        allowed = 2 * move @ move  # four times what the curvature leads one to expect
        shares = (share for share in 0.7 ** np.arange(12) if self._rise(share * move) < allowed)
        return self.moved(next(shares, 0) * move)

    def _rise(self, move: Array) -> float:
        return (self._losses_at(self.moved(move).values) - self._losses).sum()

    @cached_property
    def _slopes(self) -> Array:
        """Of each unit's loss along each axis."""
        nudged = [self._losses_at(self.moved(nudge).values) for nudge in NUDGE * np.eye(len(self.values))]
        return np.transpose(nudged - self._losses) / NUDGE

    @cached_property
    def _pulls(self) -> Array:
        """How each unit's slopes differ from the mean."""
        slopes = np.nan_to_num(self._slopes).clip(-1e50, 1e50)
        return slopes - slopes.mean(axis=0)

    @cached_property
    def _losses(self) -> Array:
        return self._losses_at(self.values)

    def _losses_at(self, values: Values) -> Array:
        """Minus each unit's log-likelihood, with an equal share of the prior. `values` are near the own."""
        terms, (means, deviations) = self._near(values), self._prior
        return (((list(values.values()) - means) / deviations) ** 2).sum() / 2 / len(terms) - terms

    @cached_property
    def _prior(self) -> Array:
        return np.transpose(list(self.priors.values()))

    @cached_property
    def _near(self) -> Callable[[Values], Array]:
        return self.likelihood(self.values)
