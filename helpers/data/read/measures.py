"""Units of measure in headings, and whether two files speak of the same thing."""

import datetime as dt
import re

from helpers.data.read.words import meanings, terms, words
from helpers.data.source import Source
from helpers.errors import InputError

DAYS = {"seconds": 1 / 86_400, "minutes": 1 / 1440, "hours": 1 / 24, "days": 1.0}
DAYS |= {"weeks": 7.0, "months": 365.25 / 12, "years": 365.25}

_SIGNS = {"%": "%", '"': "inches", "″": "inches"}
_DURATION = re.compile(r"(?:(\d+) days?,? )?(\d+):([0-5]\d)(?::([0-5]\d(?:\.\d+)?))?").fullmatch


def time_unit(heading: str, default: str) -> str:
    """The key of `DAYS` that the heading names."""
    return min(terms(heading, "times", "short_times") & DAYS.keys(), key=DAYS.__getitem__, default=default)


def days_per(heading: str) -> float:
    """The days in the period of a usage, such as "hours per week"."""
    periods = terms(heading, "times", "short_times", "periods") & {"weeks", "months", "years"}
    return max((DAYS[period] for period in periods), default=1.0)


def is_meter(heading: str) -> bool:
    """Whether it may count use, as hours and cycles do and years or the hours since a check do not."""
    between = set(words(heading)) & {"day", "hour", "last", "previous", "interval", "step", "period"}
    return not (between or time_units(heading) & {"checks", "weeks", "months", "years"})


def is_duration(cell: object) -> bool:
    return isinstance(cell, dt.timedelta) or bool(_DURATION(str(cell).strip()))


def duration(cell: object, unit: str) -> object:
    """A spreadsheet's duration, or 1250:30, as a number of `unit`. Any other cell is left as it is."""
    found = _DURATION(str(cell).strip())
    if found is None:
        return cell
    days, hours, minutes, seconds = (float(part or 0) for part in found.groups())
    return (((days * 24 + hours) * 60 + minutes) * 60 + seconds) / round(DAYS[unit] * 86_400)


def measures(heading: str) -> set[str]:
    """The units of measure that it names."""
    heading = heading.lower()  # or mAh would be two words
    signs = {name for sign, name in _SIGNS.items() if sign in heading}
    return terms(heading, "measures") | terms(" ".join(words(heading)[-1:]), "last_measures") | signs


def check_alike(file: Source, plan: Source, largest: float, *, timed: bool) -> list[str]:
    """Stop if the file's readings or times are not the plan's. Return a note if the headings cannot tell."""
    if timed:
        _check_times_alike(file, plan)
    now, then = _label(file.value, file.value_measure), _label(plan.value, plan.value_measure)
    for aspect in (measures, _sense, _quantities, _bracket):
        if aspect(now) and aspect(then) and not aspect(now) & aspect(then):
            raise InputError(
                f"The readings are headed {now!r}, but the plan was made from {then!r}, which is another "
                "unit of measure or another quantity. Convert the readings and give them the plan's heading, "
                "or choose another column with --value."
            )
    if plan.value_measure == "%" and not file.value_measure and 0 < largest <= 2:
        raise InputError(
            "The plan's readings were percentages, and these have no % sign and could be fractions. "
            "Write 95% for 0.95, and 0.95% for 0.95 percent."
        )
    if then and "other" in meanings(" ".join(set(words(now)) - set(words(then)))):
        return [f"Took {now!r} to be the same as the plan's {then!r}."]
    return []


def _check_times_alike(file: Source, plan: Source) -> None:
    now, then = _label(file.time, file.time_measure), _label(plan.time, plan.time_measure)
    unit_now = {"days"} if file.dated else time_units(now)
    unit_then = {"days"} if plan.dated else time_units(then)
    multiples = terms("" if file.dated else now, "multiples"), terms("" if plan.dated else then, "multiples")
    if unit_now and unit_then:
        alike = bool(unit_now & unit_then) and multiples[0] == multiples[1]
    else:
        alike = not (file.dated or multiples[0] - multiples[1])
    if not alike:
        have = "dates" if file.dated else f"times in {now!r}"
        counts = "days, from dates" if plan.dated else repr(then or "time")
        raise InputError(
            f"These readings have {have}, but the plan counts time in {counts}. Convert the times, choose "
            "another column with --time, or give only the latest reading of each unit, with no time."
        )


def _label(heading: str | None, measure: str) -> str:
    return f"{heading or ''} {measure}".strip()


def time_units(heading: str) -> set[str]:
    found = terms(heading, "times", "short_times")
    return found - {"checks"} or found  # "hours at inspection" are hours


def _quantities(heading: str) -> set[str]:
    """Wear, loss and damage are much the same; a crack and a vibration are not."""
    return {"wear" if each in ("loss", "damage") else each for each in terms(heading, "quantities")}


def counts_loss(heading: str) -> bool:
    """Whether it names what a unit has lost since it was new."""
    return _quantities(heading) == {"wear"} and _sense(heading) == {"gone"}


def _sense(heading: str) -> set[str]:
    """Whether the readings count what is left or what has gone."""
    quantities = _quantities(heading)
    if terms(heading, "senses"):
        return {"left"}
    if quantities & {"wear", "crack"}:
        return {"gone"}
    # Only now does "left" count, because "wear left" is a side.
    left = quantities & {"thickness", "capacity", "health"} or "left" in words(heading)
    return {"left"} if left else set()


def _bracket(heading: str) -> set[str]:
    """A unit of measure that is not listed here still differs from another."""
    inside = re.findall(r"[(\[]([^\s()\[\]]{1,6})[)\]]$", heading)
    return {min(measures(text), default=text.casefold()) for text in inside}
