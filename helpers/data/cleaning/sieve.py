"""Take readings out of a log, and split it into lives, with notes that say so."""

import numpy as np

from helpers.arrays import Array
from helpers.data.readings import Readings
from helpers.data.scale import Scale
from helpers.spelling import counted, listing


class Sieve:
    """`readings` are those of `given` that are not yet `taken`."""

    def __init__(self, given: Readings) -> None:
        self.given = self.readings = given
        self.taken = np.zeros(len(given), bool)

    def take(self, rows: Array) -> bool:
        """Take out the masked rows, but never all of a unit's. Says whether there were any."""
        rows = rows & (np.bincount(self.readings.unit, ~rows) > 0)[self.readings.unit]
        if rows.any():
            self.taken[np.flatnonzero(~self.taken)[rows]] = True
            self.readings = self.readings.keep(~rows)
        return bool(rows.any())

    def notes(self, rows: Array, scale: Scale) -> list[str]:
        """On these rows of `given`, a mask."""
        if not rows.any():
            return []
        values = self.given.value[rows]
        furthest, whose = values[np.abs(scale.wear(values)).argmax()], _whose(self.given, rows)
        return [f"Set aside {counted(rows.sum(), 'impossible reading')}, such as {furthest:g}, of {whose}."]


def split_noting(readings: Readings, begins: Array) -> Readings:
    if not begins.any():
        return readings
    note = f"Split the log at {counted(begins.sum(), 'replacement')}, in {_whose(readings, begins)}."
    return readings.split(begins).noting(note)


def leading_zeros(readings: Readings) -> Array:
    rows = np.arange(len(readings))
    first_other = np.minimum.reduceat(np.where(readings.value == 0, len(rows), rows), readings.first)
    return rows < first_other[readings.unit]


def _whose(readings: Readings, rows: Array) -> str:
    return listing([readings.names[unit] for unit in np.unique(readings.unit[rows])])
