"""Which of a log's events end a life. The rows are in order of stint and time."""

import numpy as np
import pandas as pd

from helpers.data.files.events import DUE, ENDS, FAILED, FITTED, REPLACED, UNKNOWN
from helpers.data.files.rows import Remarks, whose
from helpers.errors import InputError
from helpers.spelling import counted, listing


def settle_words(rows: pd.DataFrame, remarks: Remarks) -> pd.DataFrame:
    """Decide by the readings what "replace" means, and whether an unknown word can be passed over."""
    event = rows["event"] & (ENDS | FITTED)
    unsure = (rows["event"] != 0) & (event == 0)
    if not unsure.any():
        return rows.assign(event=event)
    values, last = rows.groupby("stint")["value"], ~rows["stint"].duplicated(keep="last")
    first, now, then = values.transform("first"), values.ffill(), values.bfill().shift(-1)
    goes_back = ~last & ((then - first).abs() < (now - first).abs() / 2)

    said, unknown = rows["word"], unsure & (rows["event"] & UNKNOWN > 0)
    by_word = (last | goes_back)[unknown].groupby(said).agg(["mean", "size"])
    like_ends = by_word.index[(by_word["mean"] > 0.7) & (by_word["size"] < len(rows) / 2)]
    if len(like_ends) and not remarks.in_service:
        raise InputError(
            f"Line {rows['line'][said == like_ends[0]].iloc[0]}: cannot tell whether the event "
            f"{like_ends[0]!r} ended a life. Write 'failed', 'replaced' or 'running' instead."
        )
    for row in rows[last & unsure & (~unknown | said.isin(like_ends))].itertuples():
        remarks.doubts.setdefault(row.position, f"its last row is marked {row.word[:40]!r}")
    if harmless := listing([word[:40] for word in by_word.index.difference(like_ends)]):
        remarks.notes.append(
            f"Took {harmless} to mean that a unit runs on. An end is 'failed' or 'replaced'."
        )
    return rows.assign(event=event | REPLACED * ((rows["event"] & DUE > 0) & goes_back))


def settle_runs(rows: pd.DataFrame, remarks: Remarks) -> pd.DataFrame:
    """Count each event once, and drop the rows that only repeat that a unit has failed.

    A word on every row of a life is its fate, and counts at the last. "Failed" that begins later is a state,
    and counts at the first.
    """
    event, read = rows["event"].to_numpy(), rows["value"].notna().to_numpy()
    opens = ~rows["stint"].duplicated().to_numpy()
    repeated = ~opens & (event == np.roll(event, 1)) & (event != 0)
    run_start, continues = np.flatnonzero(~repeated)[np.cumsum(~repeated) - 1], np.roll(repeated, -1)
    whole_life = ((opens | (np.roll(event, 1) & ENDS > 0)) & read)[run_start]
    # Where the meter starts again, "replaced" on the first row speaks of the part before.
    restarts = opens & rows["position"].duplicated()
    marks_start = restarts & (event == REPLACED) & ~continues & (read | (rows["time"] == 0))
    said_again = (whole_life & continues) | (repeated & (event == FITTED)) | marks_start

    if (dead := repeated & ~whole_life & (event == FAILED)).any():
        remarks.notes.append(
            f"Left out {counted(dead.sum(), 'row')} after a failure, in {whose(rows[dead])}."
        )
    return rows.assign(event=event * ~said_again)[~dead]
