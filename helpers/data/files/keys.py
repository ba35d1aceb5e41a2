"""A unit may be named by several columns, such as an axle and a side. Find those that nobody named."""

from itertools import islice

import pandas as pd

from helpers.arrays import Array
from helpers.data.files.columns import Columns
from helpers.data.files.layout import headings
from helpers.data.files.repeats import disagreement
from helpers.data.files.table import Column, joint_codes
from helpers.errors import InputError


def further_keys(rows: pd.DataFrame, columns: Columns) -> list[Column]:
    """The columns that split a position's rows into paths that were followed side by side."""
    others = [] if columns.layout.wide else filter(None, [*columns.rest, columns.beside.get("group")])
    candidates = [column for column in others if _may_be_key(column) and _splits(rows, column).any()]
    if not candidates:
        return []
    rows = rows.dropna(subset="value")
    interleaved = (column for column in candidates if _interleaves(rows, column))
    return _for_shared_times(rows, candidates) or list(islice(interleaved, 1))


def _may_be_key(column: Column) -> bool:
    incidental = "repeat" in column.roles or column.meanings & {"context", "value", "time", "date"}
    names = column.kind == "text" or (column.kind == "number" and column.repeats and column.whole)
    return names and column.variety > 1 and ("place" in column.roles or not incidental)


def _paths(rows: pd.DataFrame, *columns: Column) -> Array:
    """A code for each row, equal where its position and these columns are."""
    position = rows["position"].cat.codes.to_numpy(int)
    return joint_codes(position, *(column.codes[rows["row"]] for column in columns))


def _for_shared_times(rows: pd.DataFrame, candidates: list[Column]) -> list[Column]:
    """The fewest columns that tell apart the readings of one position at one time."""
    shared = rows.duplicated(["position", "time"], keep=False).to_numpy()
    if not shared.any():
        return []

    def surplus(columns: list[Column]) -> int:
        return rows.assign(path=_paths(rows, *columns)).duplicated(["path", "time"]).sum()

    # The shift may differ on a row that was typed twice, but it also varies where no time is shared.
    candidates = [column for column in candidates if shared[_splits(rows, column)].mean() > 0.5]
    keys: list[Column] = []
    while candidates and surplus(keys) > 0.02 * shared.sum():
        left = {column: surplus([*keys, column]) for column in candidates}
        best = [column for column in candidates if left[column] == min(left.values())]
        best = [column for column in best if "place" in column.roles] or best
        if left[best[0]] > 0.9 * surplus(keys):
            break
        if len({_paths(rows, each).max() for each in best}) > 1:
            raise InputError(
                f"Units have several readings at one time, which {headings(best)} could each tell apart. "
                "Name every column of a unit's name, each with its own --unit."
            )
        keys.append(best[0])
    if any("place" in column.roles for column in keys):
        return keys
    # Readings that agree within the noise are repeats of one measurement, however they are labelled.
    resolved = keys and surplus(keys) < 0.1 * surplus([])
    named = all(column.kind == "text" for column in keys)
    return keys if resolved and (named or disagreement(rows) > 0.1) else []


def _splits(rows: pd.DataFrame, column: Column) -> Array:
    """The rows of the positions in which the column takes several values."""
    by_position = pd.Series(column.codes[rows["row"]]).groupby(_paths(rows))
    return (by_position.transform("min") < by_position.transform("max")).to_numpy()


def _interleaves(rows: pd.DataFrame, column: Column) -> bool:
    """Whether the log goes to and fro between the column's values, with a path of its own for each."""
    rows = rows.assign(path=_paths(rows, column)).sort_values("time", kind="stable")
    together = rows.groupby("position", observed=True)[["path", "value"]].diff().dropna().abs()
    apart = rows.groupby("path")["value"].diff().dropna().abs()
    if (together["path"] > 0).sum() < 2 * (len(together) - len(apart)) or not column.filled.all():
        return False
    return "place" in column.roles or (len(apart) >= 12 and apart.mean() < 0.5 * together["value"].mean())
