"""Go through a log once, kind by kind, listing each finding and applying its suggestion.

A suggestion is applied even while its finding is `open`, so that one bad reading does not hide the next.
No plan is made while any is open.
"""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from helpers.arrays import Array
from helpers.data.audit import findings, repeats
from helpers.data.audit.paths import Paths, life_numbers, median
from helpers.data.read.reader import Table
from helpers.data.read.words import DUE, FAILED, REPAIRED, REPLACED
from helpers.data.scale import Scale
from helpers.errors import InputError
from helpers.spelling import counted, listing

SUGGESTIONS = {
    "repeat": "leave the readings out",
    "outlier": "leave the readings out",
    "stray": "leave the readings out",
    "odd-unit": "leave the unit out",
    "round": "leave the round out",
    "new-life": "begin a new life there",
}
Tests = dict[str, Callable[[Paths], Array]]  # of lives, by what they show
ODD_ALONE: Tests = {
    "runs backwards": findings.backwards,
    "stops changing, as under a stuck gauge": findings.stuck,
}
ODD_IN_A_FLEET: Tests = {
    "does not wear, or is on another scale": findings.unworn,
    "races ahead, or is on another scale": findings.racing,
}
MOST_OUTLIERS = 0.05  # of the readings are left out unasked
CROWDED = (
    "  Units have several readings at one time, too often for slips. If they are of different parts, name "
    "every column of a unit's name with its own --unit. If a meter restarts, put the rows in the order of "
    "reading. --keep repeat takes their median."
)
REPAIRS = (
    "A plan does not model repairs or cleanings, which give back only part of a life. "
    "The book's chapter 'One problem, three learners' does."
)


@dataclass(eq=False)
class Audit:
    table: Table
    scale: Scale
    noise: float | None = None  # the plan's, for units in service, which are not judged by each other
    found: list[pd.DataFrame] = field(default_factory=list)
    crowded: bool = False  # whether repeats disagree too often to be slips

    def __post_init__(self) -> None:
        rows, self.size = self.table.rows.copy(), 1.0
        rows["level"] = self.scale.wear(rows["value"]) / self.scale.limit
        if "limit" in rows:  # units of other sizes are measured by their margins
            own = rows.groupby("position", observed=True)["limit"].transform("first")
            level = rows["level"] + (1 - self.scale.wear(own) / self.scale.limit)
            best = level.groupby(rows["position"], observed=True).transform("quantile", 0.1).clip(upper=0)
            rows["level"] = rows["level"].where(own.isna() | (own == self.scale.fail_at), level - best)
        if self.noise is None:
            steady = rows.dropna(subset="level").groupby("position", observed=True)["level"]
            self.size = float(np.clip(median(steady.quantile(0.98) - steady.quantile(0.02)), 0.5, 3))
        self._revise(rows)
        self._merge_repeats()

    def _revise(self, rows: pd.DataFrame) -> None:
        self.rows, self.paths = rows, Paths.of(rows, self.noise and self.noise / self.scale.limit, self.size)

    def run(self) -> "Audit":
        """Everything but the repeats, which must be settled before there are any paths."""
        if self.crowded:
            return self
        if self.noise is None:
            self._leave_out_units({"is on another scale": findings.off_scale})
        day = self.paths.rows.get("date" if self.table.clock == "meter" else "time")
        if day is not None and day.notna().all():
            off = self.paths.rows[findings.rounds(self.paths, day.to_numpy())]
            self._leave_out("round", off, "is in a round that is off for nearly all units")
        outliers = self.paths.rows[findings.outliers(self.paths)]
        few = len(outliers) <= max(MOST_OUTLIERS * len(self.paths.rows), 1) or self.noise is not None
        self._leave_out("outlier", outliers, "is off a path on which both sides agree", few)
        strays = self.paths.rows[findings.strays(self.paths)]
        if self.noise is not None:  # a unit that may have failed must not look better for it
            strays = strays[(strays["level"] < 1) | (strays["level"] > 10) | (strays["value"] == 0)]
        self._leave_out("stray", strays, "is impossible there", strays["event"] & FAILED > 0)
        mistimed = self.paths.rows[findings.mistimed(self.paths)]
        self._leave_out("stray", mistimed, "has a time far from the rest, with no wear to match")
        self._leave_out_units(ODD_ALONE | ODD_IN_A_FLEET if self.noise is None else ODD_ALONE)
        self._restart()
        self._split()
        return self

    @property
    def findings(self) -> pd.DataFrame:
        """A row for each, in order of line. `answer` is "done", "accepted", "kept" or "open"."""
        columns = ["line", "unit", "kind", "time", "reading", "seen", "suggestion", "answer"]
        found = pd.concat(self.found) if self.found else pd.DataFrame(columns=columns)
        return found[columns].sort_values("line", kind="stable")

    def require_answers(self) -> None:
        """Stop with one message if any finding is open."""
        found, source = self.findings, self.table.source
        said = []
        for kind, some in found[found["answer"] == "open"].groupby("kind"):
            said.append(f"{kind}: {counted(len(some), 'finding')}, in {listing(list(some['unit'].unique()))}")
            said += [f"  Line {x.line}: {x.reading:g} of {x.unit!r} {x.seen}." for x in some[:3].itertuples()]
            if kind == "repeat" and self.crowded:
                said.append(CROWDED)
                continue
            said.append(f"  Add --accept {kind} to {SUGGESTIONS[kind]}, or --keep {kind} to believe the log.")
            said += [f"  {REPAIRS}"] * (kind == "new-life")
        if said:
            hint = " If one of those names the unit or the event, set --unit or --event."
            said += [
                source.columns_used + hint * bool(source.ignored),
                "`wearbook check` lists every finding.",
            ]
            raise InputError("\n".join(["The log leaves room for doubt.", *filter(None, said)]))

    def _list(self, kind: str, rows: pd.DataFrame, seen: str | Array, done: bool | Array = False) -> bool:
        """Whether to apply the suggestion. It is `done` if it needs no answer."""
        keep, accept = kind in self.table.source.keep, kind in self.table.source.accept
        if len(rows):
            answer = "kept" if keep else "accepted" if accept and not self.crowded else "open"
            done &= not keep or kind == "new-life"  # a meter cannot run back within a life
            answers = np.where(done, "done", answer).tolist()
            found = {"line": rows["line"], "unit": rows["position"].astype(object), "kind": kind}
            found |= {"time": rows["time"], "reading": rows["value"], "seen": seen}
            self.found.append(pd.DataFrame(found).assign(suggestion=SUGGESTIONS[kind], answer=answers))
        return len(rows) > 0 and not keep

    def _leave_out(self, kind: str, rows: pd.DataFrame, seen: str, done: bool | Array = False) -> None:
        if self._list(kind, rows, seen, done):
            self._revise(_unread(self.rows, self.rows.index.isin(rows.index)))

    def _leave_out_units(self, tests: Tests) -> None:
        paths, rows = self.paths, self.rows
        seen = np.select(
            [test(paths) for test in tests.values()], [f"begins a life that {x}" for x in tests], ""
        )
        first = paths.rows.iloc[paths.first[seen != ""]]
        if not self._list("odd-unit", first, seen[seen != ""]) or self.noise is not None:
            return
        if len(first) == len(paths.first):  # there would be nothing left
            self.found[-1]["answer"] = "open"
            return
        gone = (life := life_numbers(rows)).isin(life[first.index])
        rows.loc[gone & (rows["event"] & FAILED > 0), "event"] = (
            REPLACED  # or it would count as failing unread
        )
        self._revise(_unread(rows, gone))

    def _merge_repeats(self) -> None:
        rows = self.rows
        if not ((rows["time"].diff() == 0) & ~rows["opens"] | (rows["event"] & REPLACED > 0)).any():
            return
        self._revise(repeats.merged(rows))
        noise = pd.Series(self.paths.noise, self.paths.rows.index).reindex(rows.index).ffill().fillna(0)
        rows = repeats.with_successors_apart(rows.assign(noise=noise))
        off = repeats.disagreeing(rows, self.size)
        self.crowded = off.sum() > rows["level"].count() / 2 and "repeat" not in self.table.source.keep
        if (
            self._list("repeat", rows[off], "disagrees with another reading at that time")
            and not self.crowded
        ):
            if self.noise is not None:  # in service, the worst of them stands
                off &= rows["level"] < rows["level"].groupby(repeats.slots(rows)).transform("max")
            rows = _unread(rows, off)
        self._revise(repeats.merged(rows))
        if count := rows["value"].count() - self.rows["value"].count():
            note = f"Merged {counted(count, 'repeated reading')}, taking the median."
            self.table = replace(self.table, notes=(*self.table.notes, note))

    def _restart(self) -> None:
        """The reader has begun a life wherever a meter starts again. That is sure if the level goes back."""
        paths = self.paths
        restart, back = paths.rows["restart"].to_numpy(), -np.diff(paths.level, prepend=np.nan)
        sure = (back > np.maximum(2 * paths.noise, 0.03 * self.size))[restart]
        seen = np.where(
            sure, "is where meter and level go back", "is where the meter goes back, with no event"
        )
        if not self._list("new-life", paths.rows[restart], seen, sure) and not sure.all():
            # The meter wrapped round or was changed, so the step across counts as a usual one.
            runs_on = self.rows.index.isin(paths.rows.index[restart][~sure])
            lost = (median(paths.dt) - self.rows["time"].diff()).where(runs_on, 0)
            self.rows["opens"] &= ~runs_on
            self.rows["time"] += lost.groupby(self.rows["opens"].cumsum()).cumsum()

    def _split(self) -> None:
        """End a life at the row before each step back. There, "replace" was a deed and not advice."""
        paths = self.paths
        found, event = findings.setbacks(paths), paths.rows["event"].to_numpy()
        before, event = np.roll(event, 1)[found], event[found]
        repaired = (before | event) & REPAIRED > 0
        seen = np.where(repaired, "goes back after a repair or a cleaning", "goes far back, with no event")
        if self._list("new-life", paths.rows[found], seen, (before | event) & DUE > 0):
            self.rows.loc[np.roll(self.rows.index.isin(paths.rows.index[found]), -1), "event"] |= REPLACED


def _unread(rows: pd.DataFrame, which: Array) -> pd.DataFrame:
    """The rows stay, for their events."""
    return rows.assign(value=rows["value"].mask(which), level=rows["level"].mask(which))
