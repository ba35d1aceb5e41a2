"""Whether the columns that were taken for a unit's name tell all the units apart. If in doubt, ask."""

import re

import numpy as np
import pandas as pd

from helpers.arrays import Array
from helpers.data.read.roles import Columns, may_name, which_unit
from helpers.data.read.table import joint_codes
from helpers.errors import InputError
from helpers.spelling import listing

SAMPLE, FEWEST = 5000, 20  # readings


def check_spellings(rows: pd.DataFrame) -> None:
    """Names such as P01, PO1 and p-01 are two units only if both were read at one time."""
    names = rows["position"].cat.categories
    plain = (re.sub(r"o(?=\d)|(?<=\d)o", "0", name.casefold()) for name in names)
    bare = pd.Series([" ".join(re.findall(r"\d+|[^\d\s_.-]+", name)) for name in plain], names)
    for _, alike in bare[bare.duplicated(keep=False)].groupby(bare):
        read = rows.loc[rows["position"].isin(alike.index), ["position", "time"]].drop_duplicates()
        if read["position"].nunique() > 1 and not read["time"].duplicated().any():
            raise InputError(
                f"{listing(list(alike.index))} may be one unit. Spell them alike if so, or else rename one."
            )


def check_keys(rows: pd.DataFrame, columns: Columns, *, answered: tuple[str, ...]) -> None:
    """Ask about an ignored column that may be part of the name, unless a plan has `answered` for it.

    It may if it changes just where the meter starts again, and takes the same values in other positions, as a
    side does and a serial number does not. It also may if it changes from reading to reading, and the
    paths are far smoother when split by it. The rows are in order.
    """
    candidates = [each for each in columns.ignored if may_name(each) and each.name not in answered]
    if not candidates:
        return
    rows = rows.assign(stint=rows["opens"].cumsum()).dropna(subset="value")[:SAMPLE]
    stint, stints = rows["stint"].to_numpy(), rows["stint"].nunique()
    unsplit = _roughness(rows, stint)
    for column in candidates:
        key = column.codes[rows["row"]]
        parts, split = joint_codes(pd.factorize(rows["position"])[0], key), joint_codes(stint, key)
        once_each = len(set(key)) < len(set(parts)) == len(set(split)) == stints
        alternates = np.diff(key).astype(bool).mean() > 0.4
        if (once_each and rows["restart"].any()) or (alternates and _roughness(rows, split) < unsplit / 2):
            raise which_unit([*columns.unit, column])


def _roughness(rows: pd.DataFrame, path: Array) -> float:
    """How far a reading usually lies from the straight line between its neighbours. NaN if they are few."""
    before, after = (
        rows[["time", "value"]].groupby(path).shift(by) - rows[["time", "value"]] for by in (1, -1)
    )
    off = before["value"] * after["time"] - after["value"] * before["time"]
    off = (off / (after["time"] - before["time"])).abs()
    return off.quantile(0.75) if off.count() >= max(FEWEST, len(rows) / 4) else np.nan
