"""A log, read and audited for planning."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeAlias

import pandas as pd

from helpers.data.audit import ages
from helpers.data.audit.audit import REPAIRS, SUGGESTIONS, Audit
from helpers.data.audit.lives import Log, as_log, table_of, with_unread_failures
from helpers.data.read.reader import Table, read_table
from helpers.data.read.words import REPAIRED
from helpers.data.readings import Readings
from helpers.data.scale import Scale
from helpers.errors import InputError
from helpers.spelling import counted, listing

Readable: TypeAlias = str | Path | pd.DataFrame | pd.Series | Readings
Kinds: TypeAlias = str | Sequence[str]


def read_readings(source: Readable, **flags: Any) -> Log:
    """Read a long or wide table from CSV, TSV, a workbook or pandas, with a unit for each life that it logs.

    `unit`, `time`, `value`, `event`, `group`, `limit`, `usage` and `installed` name columns, and `decimal`,
    `dates`, `sheet`, `encoding` and `meter` are as on the command line. With `snapshot`, for units in
    service, the time column may be absent. `like` is the source of a plan: its columns are used if the table
    has them, and readings or times in other units are refused.

    Readings at one time that disagree are left out, with a note. Nothing else is: see `clean`.
    """
    if isinstance(source, Log):
        return source
    audit = audit_of(table := answered(source, **flags))
    if audit.crowded:
        audit.require_answers()
    log = as_log(audit.rows, audit.table).noting(*summary(audit))
    object.__setattr__(log, "table", table)
    return log


def clean(readings: Readings, limit: float | None = None, new_level: float | None = None) -> Log:
    """The readings with every suggestion of the audit applied, and notes on all that.

    `limit` is the level at which a unit has failed. Leave it out if the units have their own, or if there is
    none. Give `new_level` if it is known. For advice, see `in_service`.
    """
    return settled(answered(readings, accept="all"), limit, new_level)


def answered(source: Readable, *, accept: Kinds = (), keep: Kinds = (), **flags: Any) -> Table:
    """The rows of a log, with these answers to the audit added to any that a plan gave."""
    table = table_of(source) if isinstance(source, Readings) else read_table(source, **flags)
    accepted, kept = ({each} if isinstance(each, str) else set(each or ()) for each in (accept, keep))
    if wrong := (accepted | kept) - {"all", *SUGGESTIONS} or accepted & kept:
        kinds = ", ".join(SUGGESTIONS)
        raise InputError(f"Give {kinds} or all to either --accept or --keep; not {listing(sorted(wrong))}.")
    # A named kind comes before "all", and that before the plan's answer.
    said: list[tuple[str, Collection[str]]] = [("accept", accepted), ("keep", kept)]
    said += [(answer, SUGGESTIONS) for answer, kinds in said if "all" in kinds]
    said += [("accept", table.source.accept), ("keep", table.source.keep)]
    answers = {kind: answer for answer, kinds in said[::-1] for kind in kinds}
    update = {how: tuple(k for k in SUGGESTIONS if answers.get(k) == how) for how in ("accept", "keep")}
    return replace(table, source=table.source.model_copy(update=update))


def audit_of(table: Table, fail_at: float | None = None, new_level: float | None = None) -> Audit:
    """On the scale of the units that have the most common limit."""
    rows = table.rows.dropna(subset="value")
    own = rows.get("limit", pd.Series(index=rows.index, dtype=float))
    fail_at = ages.common_limit(own.groupby(rows["position"], observed=True).first(), fail_at)
    rows = rows[own == fail_at] if (own == fail_at).any() else rows
    value, position = rows["value"].to_numpy(), rows["position"].cat.codes.to_numpy()
    return Audit(table, ages.rough_scale(value, position, fail_at, new_level))


def settled(table: Table, fail_at: float | None, new_level: float | None) -> Log:
    """The lives to plan on. It stops, with one message, if the audit has findings that nobody answered."""
    with table.source.named_in_errors():
        audit = audit_of(table, fail_at, new_level).run()
        audit.require_answers()
        return lives_of(audit, fail_at, new_level)


def lives_of(audit: Audit, fail_at: float | None, new_level: float | None) -> Log:
    """The audited lives, with notes on all that was assumed. It asks if the meter may be the machine's."""
    table, notes = audit.table, summary(audit)
    log = as_log(audit.rows, table)
    if table.clock == "meter" and log.source.ages is None and ages.too_fresh_for_ages(log, audit.scale):
        said = f"The first readings show too little wear for {table.time_label!r} to be an age."
        if len(table.source.accept) < len(SUGGESTIONS):
            raise InputError(f"{said} Set --meter machine if it is the machine's, or else --meter part.")
        table = replace(table, source=table.source.model_copy(update={"ages": False}))
        log, notes = as_log(audit.rows, table), [*notes, f"{said} Took it for the machine's."]
    if log.source.ages is None and (old := listing(ages.too_old(log, audit.scale))):
        raise InputError(
            f"{old} would have worn out many times before the first reading. Correct the time of fitting, "
            "or set --meter part to believe it."
        )
    new = ages.new_level(log, fail_at) if new_level is None else new_level
    rows, unread = with_unread_failures(audit.rows, table, new)
    if unread:
        log = as_log(rows, table)
        notes.append(f"Took {listing(unread)}, which failed unread, to have started new.")
    if new_level is None and not log.units["age_known"].any():
        notes.append(
            f"The log does not say when units were fitted, so a new unit was taken to read {new:.4g}. If "
            "that is wrong, so is the cost: set --installed or --new-level."
        )
    if "stated_limit" in log.facts and (log.units["stated_limit"].dropna() != fail_at).any():
        column = log.source.stated_limit
        notes.append(
            f"The column {column!r} may hold each unit's own limit. To use it, name it with --fail-at."
        )
    return ages.with_believed_ages(log, Scale(new, audit.scale.fail_at)).noting(*notes)


def summary(audit: Audit) -> list[str]:
    """A note on each kind of finding, and on any repairs."""
    notes = [REPAIRS] if (audit.rows["event"] & REPAIRED).any() else []
    found = audit.findings
    for (kind, kept), some in found.groupby(["kind", found["answer"] == "kept"]):
        count = counted(len(some), "unit" if kind == "odd-unit" else "reading")
        did = "Kept" if kept else "Began a life at" if kind == "new-life" else "Left out"
        whose, line = listing(list(some["unit"].unique())), some["line"].iloc[0]
        notes.append(f"{did} {count} ({kind}) of {whose}, the first on line {line}.")
    return notes
