"""The cells of a text file or a workbook, before anything is known about their meaning."""

import gzip
import io
import re
import zipfile
import zlib
from collections import Counter
from pathlib import Path

import chardet
import numpy as np
import pandas as pd
from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

from helpers.arrays import Array
from helpers.errors import InputError

MAX_READINGS = 5_000_000
MAX_CELLS = 30_000_000
MAX_FILE_MB = 250
MAX_UNPACKED_MB = 500

# A table is nearly all digits, which is too little to tell one Windows code page from another.
ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252"]
# Commas and spaces also occur inside cells, so they must split the lines more evenly to win.
SEPARATORS = {"\t": 1.0, ";": 1.0, "|": 1.0, ",": 0.8, " ": 0.4}
WORKBOOKS = {".xlsx", ".xlsm"}
UNCALCULATED = "=(no stored value)"  # stands for such a formula

_BARE_FORMULA = re.compile(
    rb'<c r="([A-Z]+)(\d+)"(?![^>]*t="str")[^>]*><f[^<]*(?:</f>)?(?:<v ?/>|<v></v>)?</c>'
)


def read_cells(
    path: Path, *, sheet: str | None, usual_sheet: str | None, encoding: str | None
) -> tuple[Array, str | None]:
    """The cells, with "" for an empty one and line i + 1 in row i, and the separator if there is one."""
    try:
        check_size(path.stat().st_size / 1e6, MAX_FILE_MB, "MB")
        with gzip.open(path) if path.suffix == ".gz" else path.open("rb") as file:
            data = file.read(MAX_FILE_MB * 10**6 + 1)  # a pipe has no size
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(f"Cannot read {path}: {getattr(error, 'strerror', None) or error}.") from error
    check_size(len(data) / 1e6, MAX_FILE_MB, "MB")
    if path.suffix.lower() in WORKBOOKS or data.startswith(b"PK\x03\x04"):
        try:
            return _workbook_cells(data, sheet, usual_sheet), None
        except (CalamineError, zipfile.BadZipFile) as error:
            raise InputError(f"{path} is not a readable xlsx workbook ({error}).") from error
    if not encoding:
        encoding = chardet.detect(data, include_encodings=ENCODINGS, max_bytes=len(data) + 1)["encoding"]
    try:
        text = data.decode(encoding or "utf-8")
    except (UnicodeError, LookupError) as error:
        raise InputError(f"Cannot read {path} as text. Save it as CSV or xlsx, or set --encoding.") from error
    return _text_cells(text)


def check_size(size: float, most: int, what: str) -> None:
    if size > most:
        raise InputError(
            f"The input is too large: it has more than {most:,} {what}. "
            "Keep fewer units, fewer columns or every n-th reading."
        )


def _text_cells(text: str) -> tuple[Array, str]:
    if not text or text.isspace():
        raise InputError("The file is empty.")
    lines = max(text.count("\n"), text.count("\r"))
    check_size(lines - 1000, MAX_READINGS, "lines")  # with room for a title and a footer
    head = text[:2_000_000].splitlines()[:200]
    separator = max(SEPARATORS, key=lambda mark: SEPARATORS[mark] * _evenly_split(head, mark))
    width = max(_widths(head + text[-5000:].splitlines()[-10:], separator))
    check_size(lines * width, MAX_CELLS, "cells")
    try:
        frame = pd.read_csv(
            io.BytesIO(text.encode()),
            sep=separator,
            names=range(width + 1),  # room for a stray remark at the end of a line
            dtype=object,
            na_filter=False,
            skip_blank_lines=False,
            skipinitialspace=True,
        )
    except pd.errors.ParserError as error:
        cause = str(error).split("C error: ")[-1].strip()
        raise InputError(
            f"The file is not a table ({cause}). Look for a stray quote or separator."
        ) from error
    return frame.to_numpy(), separator


def _widths(lines: list[str], separator: str) -> list[int]:
    unquoted = (re.sub(r'"[^"]*"', "x", line) for line in lines)
    return [len(line.split(None if separator == " " else separator)) for line in unquoted]


def _evenly_split(lines: list[str], separator: str) -> int:
    """How many lines the separator splits into the same number of cells."""
    return max(Counter(width for width in _widths(lines, separator) if width > 1).values(), default=0)


def _workbook_cells(data: bytes, sheet: str | None, usual: str | None) -> Array:
    _check_workbook_size(data)
    book = CalamineWorkbook.from_filelike(io.BytesIO(data))
    if sheet is None and usual in book.sheet_names:
        sheet = usual
    if sheet is not None and sheet not in book.sheet_names:
        raise InputError(f"There is no sheet {sheet!r}. Set --sheet to one of {book.sheet_names}.")
    visible = [each.name for each in book.sheets_metadata if each.visible == SheetVisibleEnum.Visible]
    sheets = {
        name: book.get_sheet_by_name(name, load_merged_cells=False).to_python(skip_empty_area=False)
        for name in (visible if sheet is None else [sheet])
    }
    filled = [name for name, rows in sheets.items() if rows]
    tables = [name for name in filled if _rows_with_numbers(sheets[name]) > 1] or filled
    if not tables:
        raise InputError("The workbook is empty." if sheet is None else f"Sheet {sheet!r} is empty.")
    if len(tables) > 1:
        raise InputError(f"Several sheets could hold the readings. Set --sheet to one of {tables}.")
    cells = np.array(sheets[tables[0]], dtype=object)
    return _mark_bare_formulas(cells, data, book.sheet_names.index(tables[0]))


def _mark_bare_formulas(cells: Array, data: bytes, sheet: int) -> Array:
    """A program that writes formulas often stores no values for them, and they would pass for empty."""
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        part = f"xl/worksheets/sheet{sheet + 1}.xml"
        xml = archive.read(part) if part in archive.namelist() else b""
    found = _BARE_FORMULA.findall(xml) if b"<f" in xml else []
    if not found:
        return cells
    rows, columns = np.array([(int(row) - 1, _column_number(letters) - 1) for letters, row in found]).T
    shape = np.maximum(cells.shape, (rows.max() + 1, columns.max() + 1))
    check_size(shape.prod(), MAX_CELLS, "cells in a sheet, empty ones included")
    cells = np.pad(cells, [(0, more) for more in shape - cells.shape], constant_values="")
    empty = cells[rows, columns] == ""
    cells[rows[empty], columns[empty]] = UNCALCULATED
    return cells


def _column_number(letters: bytes) -> int:
    return sum((letter - 64) * 26**i for i, letter in enumerate(letters[::-1]))


def _rows_with_numbers(rows: list[list]) -> int:
    return sum(any(re.match(r"-?\d", str(cell)) for cell in row) for row in rows[:200])


def _check_workbook_size(data: bytes) -> None:
    """A small workbook can unpack to a huge one, and one stray cell makes a sheet span all before it."""
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        check_size(sum(part.file_size for part in archive.infolist()) / 1e6, MAX_UNPACKED_MB, "MB unpacked")
        for name in archive.namelist():
            with archive.open(name) as part:
                corner = re.search(rb'<dimension ref="\w+:([A-Z]+)(\d+)"', part.read(4096))
            if corner:
                width = _column_number(corner[1])
                check_size(width * int(corner[2]), MAX_CELLS, "cells in a sheet, empty ones included")
