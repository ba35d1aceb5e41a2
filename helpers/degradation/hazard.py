"""Sudden failure: Weibull proportional hazards (Makis and Jardine, 1992).

A unit of age t at level s fails at the rate

    h(t, s) = (shape / scale) (t / scale)^(shape - 1) exp(slope s).
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import exprel

from helpers.arrays import Array, Numbers
from helpers.checks import Positive, checked


@checked
@dataclass(frozen=True)
class Hazard:
    scale: Positive
    shape: Positive = 1.0  # above 1, the hazard grows with age
    slope: float = 0.0  # above 0, it grows with wear

    def cumulative(self, age: Numbers, dt: Numbers, level: Numbers, growth: Numbers) -> Array:
        """The integral of h over `dt`, while the level rises steadily by `growth`.

        The chance of surviving is exp(-integral). The two factors of h are averaged apart, so a long span
        is best added up from several short ones.
        """
        by_age = ((age + dt) / self.scale) ** self.shape - (age / self.scale) ** self.shape
        certain = 300  # any larger exponent means the same, and could overflow
        by_level = np.exp(np.minimum(self.slope * level, certain))
        return by_age * by_level * exprel(np.minimum(self.slope * growth, certain))
