"""How a file was read. A plan stores this, so that later files are read in the same way."""

from collections.abc import Iterator
from contextlib import contextmanager

from pydantic import BaseModel

from helpers.errors import InputError
from helpers.spelling import listing


class Source(BaseModel, frozen=True):
    file: str = ""  # without its folder

    # The headings of the columns that were used.
    unit: tuple[str, ...] = ()
    time: str | None = None
    value: str | None = None
    event: str | None = None
    group: str | None = None
    limit: str | None = None
    usage: str | None = None
    installed: str | None = None
    stated_limit: str | None = None  # one that is headed as a limit, but that nobody named

    # Units of measure that stood in the cells or below the header.
    time_measure: str = ""
    value_measure: str = ""

    dated: bool = False
    decimal: str | None = None
    dates: str | None = None
    sheet: str | None = None
    encoding: str | None = None

    # What cleaning found.
    ages: bool = True  # False if the times proved not to count from when a unit was new
    nominal: float | None = None  # a first reading of exactly this was not measured

    @property
    def columns_used(self) -> str:
        """A sentence for the end of a message about the data, or "" if no file was read."""
        roles = {"time": self.time, "readings": self.value, "events": self.event, "limit": self.limit}
        said = [f"{listing(list(self.unit))} as the unit"] if self.unit else []
        said += [f"{name!r} as the {role}" for role, name in roles.items() if name]
        return f"Read {'; '.join(said)}." if said else ""

    @contextmanager
    def named_in_errors(self) -> Iterator[None]:
        """End any `InputError` with the columns used, because a wrong column is often its cause."""
        try:
            yield
        except InputError as error:
            if self.columns_used not in str(error):
                error.args = (f"{error} {self.columns_used}",)
            raise
