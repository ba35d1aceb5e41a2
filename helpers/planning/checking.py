"""What the reader and the audit make of a log. Nothing is fitted."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from helpers.data.audit.lives import Log, as_log
from helpers.data.audit.logs import Readable, answered, audit_of, lives_of
from helpers.errors import InputError
from helpers.storage import save_file


@dataclass(frozen=True, eq=False, repr=False)
class Check:
    columns: pd.DataFrame  # each `column` and its `role`
    lives: pd.DataFrame  # as they would be planned on, with every suggestion that was not declined
    findings: pd.DataFrame
    log: Log
    readings: pd.DataFrame  # as they were logged
    fail_at: float | None
    verdict: str  # whether a plan would stop, and why

    def to_json(self) -> str:
        tables = {name: getattr(self, name) for name in ("columns", "lives", "findings")}
        rows = {
            name: json.loads(each.to_json(orient="records", date_format="iso"))
            for name, each in tables.items()
        }
        return json.dumps(
            {"file": self.log.source.file, **rows, "notes": self.log.notes, "verdict": self.verdict}, indent=1
        )

    def report(self, path: str | Path) -> None:
        """Write one self-contained HTML page, which plots the paths with the findings marked."""
        from helpers.planning.present.report import page  # Matplotlib is slow to load

        save_file(path, page("check.html", check=self), "report")

    def tables(self, most: int) -> dict[str, pd.DataFrame]:
        """As text, under their headings. Open findings come first."""
        findings = self.findings.sort_values("answer", key=lambda each: each != "open", kind="stable")
        tables = {"Columns": self.columns, "Findings": findings.drop(columns=["time", "suggestion"])}
        shown = {}
        for title, table in (tables | {"Lives": self.lives.drop(columns="position")}).items():
            table = table[:most].apply(
                lambda x: x.map("{:.8g}".format) if x.dtype.kind == "f" else x.astype(str)
            )
            title += f" (the first {most:,}; --json has all)" * (len(table) == most)
            shown[title] = table.rename(columns=lambda name: name.replace("_", " "))
        return shown

    def __repr__(self) -> str:
        tables = (
            f"{title}\n{each.to_string(index=False)}" for title, each in self.tables(40).items() if len(each)
        )
        return "\n\n".join(
            filter(None, (self.log.source.columns_used, *tables, *self.log.notes, self.verdict))
        )


def check(
    readings: Readable, *, fail_at: float | str | None = None, new_level: float | None = None, **reader: Any
) -> Check:
    """Each column's role, the lives, and every finding of the audit. The keywords are those of `plan`."""
    column, level = (fail_at, None) if isinstance(fail_at, str) else (None, fail_at)
    table = answered(readings, limit=column, **reader)
    with table.source.named_in_errors():
        audit = audit_of(table, level, new_level).run()
    try:
        log, verdict = lives_of(audit, level, new_level), "Nothing here needs an answer."
    except InputError as question:
        log, verdict = as_log(audit.rows, audit.table), f"A plan would stop. {question}"
    if kinds := ", ".join(audit.findings.query("answer == 'open'")["kind"].unique()):
        verdict = f"A plan would stop. Answer with --accept or --keep: {kinds}."

    def as_written(time: Any) -> Any:
        return pd.to_datetime(time, unit="D").round("s") if log.epoch else time

    start = np.datetime64(log.epoch or 0, "D").astype(float)
    lives = (
        log.units[["position"]]
        .reset_index()
        .assign(
            readings=np.bincount(log.unit),
            first_time=as_written(log.time[log.first] + start),
            last_time=as_written(log.time[log.last] + start),
            first_reading=log.value[log.first],
            last_reading=log.value[log.last],
            ended=log.facts["ended"],
        )
    )
    findings, logged = (
        each.assign(time=as_written(each["time"].to_numpy(float))).reset_index(drop=True)
        for each in (audit.findings, table.rows[["position", "time", "value"]])
    )
    columns = pd.DataFrame(table.roles.items(), columns=["column", "role"])
    return Check(columns, lives, findings, log, logged, level, verdict)
