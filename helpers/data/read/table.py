"""The table among a file's cells: its header and rows, without the title, the footer or empty space."""

import re
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from helpers.arrays import Array
from helpers.data.read.cells import MAX_CELLS, UNCALCULATED, Cells, as_text, check_size, is_missing
from helpers.data.read.dates import is_clock, is_date
from helpers.data.read.measures import DAYS, is_duration, time_unit
from helpers.data.read.numbers import is_number, measure_of
from helpers.data.read.words import ENDS, event_of, meanings, terms, words
from helpers.errors import InputError
from helpers.spelling import listing

HEADER_WITHIN = 60  # filled rows
_TERSE_TIME = re.compile(
    r"(?i)t( ?[(\[].*|_\w)|\D+(\b|_)h\W*"
).fullmatch  # "t (s)" and "Run h", but not "C1-H"


def kind_of(cell: object) -> str:
    if is_missing(cell):
        return "empty"
    if is_number(cell) or cell == UNCALCULATED:
        return "number"
    return "date" if is_date(cell) else "clock" if is_clock(cell) or is_duration(cell) else "text"


@dataclass(frozen=True, eq=False)
class Column(Cells):
    heading: str
    below: str  # its cell in a row of units of measure

    @classmethod
    def of(cls, heading: object, place: int, cells: Array, lines: Array, below: object = "") -> Self:
        return cls(as_text(heading) or f"column {place + 1}", cells, lines, as_text(heading), as_text(below))

    @cached_property
    def meanings(self) -> set[str]:
        return meanings(self.heading) | ({"time"} if _TERSE_TIME(self.heading) else set())

    @cached_property
    def roles(self) -> set[str]:
        return terms(self.heading, "roles")

    @cached_property
    def event(self) -> int:
        """The end of life that the heading names, as "Failed?" and "Date replaced" do, or else 0."""
        said = [word for word in words(self.heading.split("(")[0]) if not meanings(word) & {"time", "date"}]
        return event_of(" ".join(said), strict=True) & ENDS

    @cached_property
    def measure(self) -> str:
        """A unit of measure that stands below the heading or in the cells."""
        return self.below or measure_of(self.cells[self.filled.argmax()])

    @cached_property
    def kinds(self) -> Counter[str]:
        """The kinds of cell in an even sample of the filled ones."""
        filled = self.cells[self.cells != ""]
        return Counter(kind for kind in map(kind_of, filled[:: len(filled) // 25 + 1]) if kind != "empty")

    @cached_property
    def kind(self) -> str:
        return max(sorted(self.kinds), key=self.kinds.__getitem__, default="empty")

    @property
    def holds_dates(self) -> bool:
        return self.kind == "date" or "date" in self.meanings

    @property
    def variety(self) -> int:
        return len(self.distinct)

    @property
    def repeats(self) -> bool:
        return self.variety <= 0.75 * len(self.cells)

    @cached_property
    def whole(self) -> bool:
        """Whether it holds only whole numbers, as a column of numbered units does."""
        return all(as_text(cell).removesuffix(".0").isdigit() or cell == "" for cell in self.distinct)


def joint_codes(*codes: Array) -> Array:
    """Codes, counted from 0, that are equal where all the given codes are."""
    joint = codes[0]
    for more in codes[1:]:
        joint = pd.factorize(joint * (more.max() + 1) + more)[0]
    return joint


def combinations(*columns: Column) -> int:
    """How many different rows the columns have between them."""
    return int(joint_codes(*(column.codes for column in columns)).max()) + 1


def varies(column: Column, unit: list[Column]) -> bool:
    """Whether it changes during a unit's life, as a date of installation does not."""
    return combinations(column, *unit) > (combinations(*unit) if unit else 1)


def columns_of_frame(frame: pd.DataFrame | pd.Series) -> list[Column]:
    if isinstance(frame, pd.Series):
        frame = frame.to_frame("value" if frame.name is None else frame.name)
        if not any(frame.index.names):
            outer = frame.index.nlevels - 1
            unit_index = frame.index.dtype.kind == "O" and kind_of(frame.index[0]) == "text" and not outer
            frame = frame.rename_axis([*["unit"] * outer, "unit" if unit_index else "time"])
    check_size(frame.size, MAX_CELLS, "cells")
    if frame.empty:
        raise InputError("The table has no readings.")
    if any(frame.index.names) or frame.index.dtype.kind in "fmMO":
        frame = frame.reset_index(names=[name or "" for name in frame.index.names], allow_duplicates=True)
    columns, lines = [], np.arange(1, len(frame) + 1)
    for place, (heading, series) in enumerate(frame.items()):
        if measure := time_unit(as_text(heading), "days") * (series.dtype.kind == "m"):
            series = series / pd.Timedelta(days=DAYS[measure])
        if pd.api.types.infer_dtype(series) == "decimal":
            series = series.astype(float)
        cells = (series.astype(str) if series.dtype.kind == "M" else series).to_numpy(object)
        columns.append(Column.of(heading, place, np.where(series.isna(), "", cells), lines, measure))
    return columns


def columns_of_sheet(cells: Array, lines: Array, known: Collection[str]) -> tuple[list[Column], list[str]]:
    """The columns, and a note on any rows that were left out. `known` holds headings that the user named."""
    filled = cells != ""
    rows, used = np.flatnonzero(filled.any(axis=1)), np.flatnonzero(filled.any(axis=0))
    if len(rows) < 2:
        raise InputError("The file has no readings: it needs a header with rows below it.")
    # Thousands of unit columns say no more about the layout than the first few.
    top = _header_row(cells[np.ix_(rows[: 2 * HEADER_WITHIN], used[:50])], known)
    header, rows = cells[rows[top]], rows[top + 1 :]
    again = rows[cells[rows, used[0]] == header[used[0]]]  # as where files were joined
    rows = np.setdiff1d(rows, again[(cells[again] == header).all(axis=1)], assume_unique=True)

    start, end = 0, len(rows)
    while start < end and not _has_figures(cells[rows[start]]):  # a row of units of measure
        start += 1
    while start < end and _is_footer(cells[rows[end - 1]], cells[rows[max(end - 2, 0)]]):
        end -= 1
    if start == end:
        raise InputError("The file has no readings: there are no numbers below the header.")
    others = [as_text(next(filter(str, cells[row])))[:30] for row in (*rows[:start], *rows[end:])]
    note = f"Left out rows that are not readings ({listing(list(filter(None, others)))})."

    below = cells[rows[0]] if start else np.full(len(header), "")
    rows, lines = rows[start:end], lines[rows[start:end]]
    columns = [Column.of(header[i], i, cells[rows, i], lines, below[i]) for i in used.tolist()]
    return [each for each in columns if each.heading or (each.cells != "").any()], [note] * any(others)


def _has_figures(row: Array) -> bool:
    """Or else an event, which may be all that a row says of its unit."""
    ends = (event_of(as_text(cell), strict=True) & ENDS for cell in row[1:])
    return any(kind_of(cell) in ("number", "date") for cell in row) or (row[0] != "" and any(ends))


def _is_footer(row: Array, above: Array) -> bool:
    """A remark, a total or a detail of the export."""
    texts = [as_text(cell) for cell in row if cell != ""]
    if texts[0] and texts[0] in map(as_text, above):  # one more row of a unit
        return False
    if meanings(texts[0]) == {"summary"} or texts[0].endswith(":"):
        return True
    # "B, failed" is a reading in words, which the user must hear of.
    return not _has_figures(row) and (len(texts) == 1 or " " in texts[-1])


def _header_row(head: Array, known: Collection[str]) -> int:
    """The row that is fullest, has text above columns of figures, and uses the words of a header."""
    kinds = np.vectorize(kind_of, otypes=[object])(head)
    figures = (kinds == "number") | (kinds == "date")
    numeric = figures.any(axis=0) & (figures[-(len(head) + 1) // 2 :].any(axis=0))
    named = {as_text(name).casefold() for name in known}

    def evidence(i: int) -> int:
        texts = [as_text(cell) for cell in head[i]]
        roles = set().union(*(meanings(text) for text in texts if not any(map(str.isdigit, text))))
        dates_above_numbers = (kinds[i] == "date") & (kinds[i + 1] == "number")
        above_figures = set(head[i, numeric & (kinds[i] == "text") | dates_above_numbers])
        given = named.intersection(text.casefold() for text in texts)
        return len(above_figures) + len(roles & {"unit", "label", "date", "time", "value"}) + 2 * len(given)

    def score(i: int) -> tuple[int, bool]:
        return evidence(i) + len(set(head[i]) - {""}), figures[i + 1].any()

    rows = [i for i in range(min(HEADER_WITHIN, len(head) - 1)) if evidence(i)]
    best = max(rows, key=score, default=None)
    if best is None or (figures[:best].sum(axis=1) >= max(2, numeric.sum())).sum() > 2:
        raise InputError(
            "Found no header. Put a row of column names, such as unit,time,value, above the rows."
        )
    return best
