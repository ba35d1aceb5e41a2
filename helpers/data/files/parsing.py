"""Turn cells into numbers and dates, remembering the spellings met on the way."""

from dataclasses import dataclass

from helpers.arrays import Array
from helpers.data.files.cells import Cells
from helpers.data.files.dates import are_years, dates_from_numbers, parse_dates
from helpers.data.files.measures import DAYS
from helpers.data.files.numbers import parse_numbers
from helpers.data.files.table import Column
from helpers.data.source import Source
from helpers.errors import InputError


@dataclass
class Parser:
    """The flags settle a spelling first, then the file, then the plan."""

    separator: str | None
    flags: Source
    plan: Source
    decimal: str | None = None
    dates: str | None = None

    def numbers(self, *columns: Cells) -> list[Array]:
        decimal, usual = self.flags.decimal, self.decimal or self.plan.decimal
        parsed, shown = parse_numbers(list(columns), decimal=decimal, usual=usual, separator=self.separator)
        self.decimal = self.decimal or shown
        return parsed

    def days(self, column: Cells, *others: Cells) -> Array:
        days, shown = parse_dates(column, others, order=self.flags.dates, usual=self.dates or self.plan.dates)
        self.dates = self.dates or shown
        return days

    def column(self, column: Column, *, dated: bool = False) -> Array:
        """A column beside the readings. A date there may be no more than a year."""
        if dated and column.kind != "number":
            return self.days(column)
        (numbers,) = self.numbers(column)
        if not dated:
            return numbers
        days = dates_from_numbers(numbers, headed_date=True)
        if days is None and not are_years(numbers):
            raise InputError(f"{column.at(column.filled)} is not a date. Write it as 2024-01-31.")
        return (numbers - 1970) * DAYS["years"] if days is None else days
