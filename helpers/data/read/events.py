"""Columns of events, and which of their entries end a life."""

import numpy as np
import pandas as pd

from helpers.arrays import Array
from helpers.data.read.cells import as_text, is_missing
from helpers.data.read.table import Column
from helpers.data.read.words import (
    DUE,
    ENDS,
    FAILED,
    FITTED,
    REPAIRED,
    REPLACED,
    UNKNOWN,
    event_of,
    flag_of,
    terms,
    words,
)
from helpers.errors import InputError


def holds_events(column: Column) -> bool:
    """By its heading, or because it is full of the words of events, or has remarks that are just those."""
    heading = words(column.heading)
    headed = bool(column.event) or "event" in column.roles or heading == ["censored"]
    if column.kind != "text" and not (headed and column.kind == "number"):
        return False
    texts = [as_text(cell) for cell in column.distinct[:1000] if not is_missing(cell)]
    if all(flag_of(text) is not None for text in texts):
        return headed and (
            bool(column.event) or heading in (["censored"], ["event"]) or _ones_are_rare(column)
        )
    if column.kind == "number":  # codes, which the user may have to put into words
        return heading in (["event"], ["status"])
    if headed or column.kinds["number"] or column.meanings & {"unit", "value"}:
        return headed
    if "context" in column.meanings:
        return any(map(_remark, texts))
    said = [event_of(text, strict=True) for text in texts if len(text) > 1]
    return said.count(UNKNOWN) <= len(said) / 2 and any(each & (ENDS | REPAIRED) for each in said)


def _remark(text: str) -> int:
    """A remark is an event if it says nothing else. "Seal replaced" may speak of another part."""
    exact, said = event_of(text, strict=True) * (len(text) > 1), terms(text, "events")
    if exact != UNKNOWN or not event_of(text):
        return exact & ~UNKNOWN
    return UNKNOWN if "failed" in said else DUE * bool(said & {"replaced", "fitted", "due"})


def _ones_are_rare(column: Column) -> bool:
    ones = np.array([bool(flag_of(as_text(cell))) for cell in column.distinct])[column.codes].mean()
    if 0.25 < ones < 1:
        raise InputError(
            f"Cannot tell whether 1 under {column.name!r} means failed or running. If it means failed, name "
            "the column with --event. Otherwise write the words, or delete the column."
        )
    return ones < 1


def read_events(column: Column, unit: Array, *, named: bool) -> Array:
    """The event bits of each row. `unit` numbers the rows' units. A `named` column is no mere remark."""
    texts = ["" if is_missing(cell) else as_text(cell) for cell in column.distinct]
    if all(flag_of(text) is not None for text in texts if text):
        flags = np.array([flag_of(text) for text in texts], dtype=float)[column.codes]
        if {"censored", "suspended"} & set(words(column.heading)):  # a unit failed if it never was
            return FAILED * ((flags == 0) & ~np.isin(unit, unit[flags == 1]))
        if event_of(column.heading) == 0:  # such as "running"
            return FAILED * (flags == 0)
        return (column.event or FAILED) * (flags == 1)
    remarks = "context" in column.meanings and not (named or "event" in column.roles or column.event)
    bits = np.array(list(map(_remark if remarks else event_of, texts)))
    if column.event and "" in texts:  # under "failure mode", any word is a failure
        bits[bits == UNKNOWN] = column.event
    return bits[column.codes]


def counted_once(rows: pd.DataFrame) -> pd.DataFrame:
    """Of rows in order, without those that only repeat that a unit has failed.

    A word on every row of a life is its fate, and counts at the last. "Failed" that begins later is a state,
    and counts at the first. Where a meter starts again, "replaced" speaks of the part before.
    """
    event, read, opens = rows["event"].to_numpy() & (ENDS | FITTED), rows["value"].notna(), rows["opens"]
    repeated = ~opens.to_numpy() & (event == np.roll(event, 1)) & (event != 0)
    run_start, continues = np.flatnonzero(~repeated)[np.cumsum(~repeated) - 1], np.roll(repeated, -1)
    whole_life = ((opens | (np.roll(event, 1) & ENDS > 0)) & read).to_numpy()[run_start]
    marks_start = opens & rows["position"].duplicated() & (event == REPLACED) & ~continues
    said_again = (
        (whole_life & continues)
        | (repeated & (event == FITTED))
        | (marks_start & (read | (rows["time"] == 0)))
    )
    dead = repeated & ~whole_life & (event == FAILED) & (rows["time"].diff() > 0)
    return rows.assign(event=rows["event"] * ~said_again)[~dead]
