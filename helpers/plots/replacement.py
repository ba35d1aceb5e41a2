"""Figures for replacement problems."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from helpers.data import Readings


def plot_paths(ax: Axes, readings: Readings, *, limit: float | None = None, **style: Any) -> Axes:
    """Each unit's readings against its age, as one line with gaps. `style` goes to `ax.plot`."""
    age, value = (
        np.insert(1.0 * each, readings.first[1:], np.nan) for each in (readings.age, readings.value)
    )
    ax.plot(age, value, **{"color": "C0", "linewidth": 0.9, "alpha": 0.7, **style})
    if limit is not None:
        ax.axhline(limit, color="C1", linewidth=1.2, label="Limit")
    ax.set_xlabel(readings.time_label, parse_math=False)  # a heading may hold dollar signs
    ax.set_ylabel(readings.value_label, parse_math=False)
    return ax
