"""How a file was read. A plan stores this, so that later files are read in the same way."""

import operator
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated

from pydantic import BaseModel, Field

from helpers.errors import InputError
from helpers.spelling import counted, listing

ROLES = ("time", "value", "event", "group", "limit", "usage", "installed")  # that a flag can give a column

_IF_ANY = Field(exclude_if=operator.not_)
Names = Annotated[tuple[str, ...], _IF_ANY]
Count = Annotated[int, _IF_ANY]


class Source(BaseModel, frozen=True):
    file: str = ""  # without its folder

    # The headings of the columns.
    unit: tuple[str, ...] = ()
    time: str | None = None
    value: str | None = None
    event: str | None = None
    group: str | None = None
    limit: str | None = None
    usage: str | None = None
    installed: str | None = None
    stated_limit: str | None = None  # one that is headed as a limit, but that nobody named
    ignored: Names = ()
    event_named: Annotated[bool, _IF_ANY] = False  # by the user, so that its words are no mere remarks

    # Units of measure that stood in the cells or below the header.
    time_measure: str = ""
    value_measure: str = ""

    dated: bool = False
    decimal: str | None = None
    dates: str | None = None
    sheet: str | None = None
    encoding: str | None = None
    ages: bool | None = None  # whether a meter counts from when a part was new, if that is settled

    # The answers to the audit, and what it left.
    accept: Names = ()
    keep: Names = ()
    positions: Count = 0
    lives: Count = 0
    nominal: float | None = None  # only plans of version 2 have it

    @property
    def columns_used(self) -> str:
        """What was made of the file, in a sentence or two; "" if none was read."""
        said = [f"{listing(list(self.unit))} as the unit"] if self.unit else []
        said += [f"{name!r} as the {role}" for role in ROLES if (name := getattr(self, role))]
        ignored = f" Ignored {listing(list(self.ignored))}." * bool(self.ignored)
        found = f" Found {counted(self.positions, 'position')} and {self.lives:,} "
        found += "life." if self.lives == 1 else "lives."
        return f"Read {'; '.join(said)}.{ignored}{found * bool(self.lives)}" if said else ""

    @contextmanager
    def named_in_errors(self) -> Iterator[None]:
        """End any `InputError` with the columns used, because a wrong column is often its cause."""
        try:
            yield
        except InputError as error:
            if self.columns_used[:12] not in str(error):
                error.args = (f"{error} {self.columns_used}",)
            raise
