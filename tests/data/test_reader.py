"""One small log, kept in many ways, must always give the same readings."""

import datetime as dt
import zipfile
from decimal import Decimal
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest

from helpers.data import Source, nasa, read_readings
from helpers.data.read import sheets, workbooks
from helpers.errors import InputError

ROWS = "A,0,0.5\nA,10,1.25\nA,20,2.5\nB,0,0.25\nB,10,1.5\nB,20,1200.5\n"
LONG = "unit,time,wear\n" + ROWS
SEMICOLONS = LONG.replace(",", ";").replace(".", ",")
TABLE = [["A", 0, 0.5], ["A", 10, 1.25], ["A", 20, 2.5], ["B", 0, 0.25], ["B", 10, 1.5], ["B", 20, 1200.5]]
WIDE = "0,0.5,0.25\n10,1.25,1.5\n20,2.5,1200.5\n"


def rows(readings):
    return readings.to_frame().to_numpy().tolist()


def with_column(heading, cells):
    lines = zip(LONG.splitlines(), [heading, *cells], strict=True)
    return "".join(f"{line},{cell}\n" for line, cell in lines)


def workbook(path, **sheets):
    book = openpyxl.Workbook()
    for name, table in sheets.items():
        sheet = book.create_sheet(name)
        for row in table:
            sheet.append(row)
    book.save(path)
    return path


FORMS = {
    "plain": LONG,
    "tabs": LONG.replace(",", "\t"),
    "bars": LONG.replace(",", "|"),
    "spaces": LONG.replace(",", "   "),
    "padded": LONG.replace(",", " , "),
    "old line ends": LONG.replace("\n", "\r"),
    "decimal commas": SEMICOLONS,
    "comma in heading": "Pumps, site 2\n" + SEMICOLONS.replace("wear", "wear, mm"),
    "thousands points": SEMICOLONS.replace("1200", "1.200"),
    "thousands spaces": SEMICOLONS.replace("1200", "1\u00a0200"),
    "thousands commas": LONG.replace("1200.5", '"1,200.5"'),
    "both marks typed": SEMICOLONS.replace("1,5", "1.5"),
    "measure in cells": "unit,time,wear\n" + ROWS.replace("\n", " mm\n"),
    "title": "Wear of unit bearings\nExported:,2024-05-01\nSite,North\n\n" + LONG,
    "group headings": "Identity,Measured,\n" + LONG,
    "row of measures": "unit,time,wear\n-,days,mm\n" + ROWS,
    "gaps": LONG.replace("B,0", "\n,,\n  \nB,0") + ",,\n",
    "missing cells": LONG + "A,30,\nA,40,n/a\nB,,3\nB,50,#DIV/0!\n,60,7\n",
    "footer": LONG + "\nTotal,60,1206.5\nChecked by the night shift, page 1\n",
    "footer of many lines": LONG + "   \nMean,,201\nMax,,1200.5\nSource:,plant 2\n```\n",
    "joined files": LONG.replace("B,0", "unit,time,wear\nB,0"),
    "repeats": LONG + "A,10,1.25\nA,10,99\nB,0,0.25\n",
    "merged names": "unit,time,wear\nA,0,0.5\n,10,1.25\n,20,2.5\nB,0,0.25\n,10,1.5\n,20,1200.5\n",
    "German": "Gerät,Betriebsstunden,Verschleiß\n" + ROWS,
    "camel case": "AssetID,RunHours,WallThickness\n" + ROWS,
    "unknown headings": "foo,hours,baz\n" + ROWS,
    "remarks": with_column("comment", ["ok", "", "new seal", "ok", "", "ok"]),
    "stray remark": LONG.replace("1.25", "1.25,checked twice"),
    "row numbers": with_column("No.", range(6)),
    "index": with_column("", range(6)).replace(",", ";"),
    "date fitted": with_column("fitted", ["2020-01-01"] * 3 + ["2021-01-01"] * 3),
    "temperature": with_column("temperature", [20.5, 21, 22, 19, 20, 23]),
    "unit of measure": with_column("unit", ["mm"] * 6).replace("unit", "asset", 1),
    "previous reading": with_column("Previous reading", [0, 0.5, 1.25, 0, 0.25, 1.5]).replace(
        "wear", "length"
    ),
    "wear since": with_column("Wear since last", [0, 0.75, 1.25, 0, 1.25, 9]).replace(",wear", ",diameter"),
    "cost": with_column("Cost", [35, 40, 35, 40, 50, 35]).replace("unit", "foo").replace(",wear", ",baz"),
    "a word of two languages": "unit,hours,Dia (mm)\n" + ROWS,
    "terse": "unit,t (h),t-actual (in)\n" + ROWS,
    "wide": "hours,A,B\n" + WIDE,
    "wide, blank corner": ",A,B\n" + WIDE,
    "wide with a mean": "hours,A,B,Mean\n" + WIDE.replace("\n", ",7\n"),
    "wide with gaps": "hours,A,B\n0,0.5,\n0,,0.25\n10,1.25,1.5\n20,2.5,1200.5\n",
    "a row per unit": "unit,0,10,20\nB,0.25,1.5,1200.5\nA,0.5,1.25,2.5\n",
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_table(read, form):
    assert rows(read(FORMS[form])) == TABLE


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "cp1252"])
def test_encodings(read, encoding):
    readings = read(LONG.replace("A", "Boë Lötü").replace("wear", "wear µm"), encoding)
    assert (readings.names, readings.value_label) == (("B", "Boë Lötü"), "wear µm")


def test_other_code_pages_can_be_named(read):
    assert read(LONG.replace("B", "Насос"), "cp1251", encoding="cp1251").names == ("A", "Насос")


def test_row_order_changes_nothing(read):
    rng = np.random.default_rng(0)
    lines = [f"P{rng.integers(12)},{rng.integers(9)},{rng.normal():.4f}\n" for _ in range(200)] + ["P3,1,\n"]
    first, second = (read("unit,time,wear\n" + "".join(rng.permutation(lines))) for _ in range(2))
    assert rows(first) == rows(second)
    assert first.names == tuple(f"P{i}" for i in range(12))


def test_names_stay_text(read):
    names = ["007", "7", "7.0", "NA", "nan", "<script>", "=1+1", "1e3", "Max"]
    text = "unit,time,wear\n" + "".join(f"{name},{t},{t}\n" for name in names for t in range(2))
    assert set(read(text).names) == set(names)


def test_wide_units_may_be_numbers_or_letters_that_mean_time(read):
    assert read("hours,101,102\n" + WIDE).names == ("101", "102")
    assert read("hours,H,T\n" + WIDE).names == ("H", "T")
    assert read("t_h,1,2\n" + WIDE).names == ("1", "2")
    assert read("date,C1-H,C2-H\n2024-01-01,1,2\n2024-02-01,2,3\n").names == ("C1-H", "C2-H")


def test_a_survey_needs_no_known_heading(read):
    assert read("Correia,2024-01-01,2024-02-01\nA,9,8\nB,9,7\n").value.tolist() == [9, 8, 9, 7]


def test_one_unit_needs_no_unit_column(read):
    assert rows(read("Unit,Pump 1\nday,wear\n0,1\n3,2\n")) == [["1", 0, 1], ["1", 3, 2]]


def test_notes_say_what_was_left_out(read):
    assert read(LONG).notes == ()
    assert read(FORMS["missing cells"]).notes == (
        "Left out 5 rows with no unit, time or value, the first on line 8.",
    )
    assert "(repeat) of 'A'" in read(FORMS["repeats"]).notes[1]
    assert "'Total'" in read(FORMS["footer"]).notes[0]


def dated(*dates):
    return "unit;date;wear\n" + "".join(f"A;{date};{i}\n" for i, date in enumerate(dates))


@pytest.mark.parametrize(
    "spelling",
    ["%Y-%m-%d", "%Y/%m/%d", "%Y%m%d", "%d/%m/%Y", "%m/%d/%Y", "%m/%d/%y", "%d.%m.%Y", "%d.%m.%y", "%d-%m-%Y"]
    + ["%d %b %Y", "%d-%b-%y", "%B %d, %Y", "%Y-%m-%dT%H:%M:%SZ", "%m/%d/%Y %I:%M %p", "%Y年%m月%d日"],
)
def test_dates_count_in_days(read, spelling):
    readings = read(dated(*(dt.date(2024, *day).strftime(spelling) for day in [(2, 1), (2, 13), (3, 1)])))
    assert (readings.time.tolist(), readings.epoch) == ([0, 12, 29], "2024-02-01")


def test_more_dates(read):
    assert read(dated(45323, 45335)).epoch == "2024-02-01"
    assert read(dated("2024-03-31T00:00+09:00", "2024-04-01 00:00:00.0 +0900")).epoch == "2024-03-31"
    assert read(dated("2024-02-01", "13/2/2024", "1 Mar 2024")).time.tolist() == [0, 12, 29]
    assert read("date,time,wear\n2024-02-01,06:00,1\n2024-02-01,18:00,2\n").time.tolist() == [0.25, 0.75]


def test_options_settle_ambiguity(read):
    assert read(dated("01/02/2024", "01/03/2024"), dates="day-first").time[1] == 29
    assert read(dated("01/02/2024", "01/03/2024"), dates="month-first").time[1] == 1
    assert read("time;wear\n0;1,234\n1;2,345\n", decimal="comma").value[0] == 1.234
    assert read("time;wear\n0;1,234\n1;2,345\n", decimal="point").value[0] == 1234
    assert read(with_column("cycles", range(6)), time="CYCLES").time_label == "cycles"


def test_one_column_settles_the_decimal_mark_of_another(read):
    assert read("hours;wear\n500;0,5\n1.000;0,7\n").time.tolist() == [500, 1000]
    assert read("hours,wear\n500,1.234\n1000,2.345\n").value.tolist() == [1.234, 2.345]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "empty"),
        ("unit,time,wear\n", "no readings"),
        (ROWS, "no header"),
        (LONG.replace("1.25", "about 1"), "Line 3: 'about 1' in column 'wear' is not a number"),
        ("Title\n\n" + LONG.replace("B,10", "B,ten"), "Line 8: 'ten' in column 'time'"),
        (LONG.replace("1.25", "inf"), "Line 3: 'inf'"),
        (LONG.replace("1.25", "1e999"), "Line 3: '1e999'"),
        (LONG.replace("1.25", "1.25 in"), "Line 3: '1.25 in'"),
        ("hours,A,B\n0,1,1\n1,2,failed\n2,3,failed\n", "Line 3: 'failed'"),
        (LONG.replace("1.25", "1,25"), "Line 3: '25' stands beyond"),
        (LONG.replace("A,10", '"A,10'), "stray quote"),
        ("time;wear\n0;1,234\n1;2,345\n", "Line 2: '1,234'.*1234 or 1.234.*--decimal"),
        ("time;wear\n0;1,9\n" + "".join(f"{i};1.8{i}\n" for i in range(10, 30)), "Line 3.*--decimal"),
        ("time,wear\n0,1\n1,2\n2,3\nlater,failed\n", "Line 5: 'failed'"),
        ("time;wear\n0;900\n1;1.234\n", "Line 3: '1.234'.*--decimal"),
        (dated("01/02/2024", "01/03/2024"), "Line 2: '01/02/2024'.*--dates day-first or --dates month-first"),
        (dated("24-01-15", "24-02-15"), "--dates year-first"),
        (dated("2024-01-01", "2024-13-01"), "Line 3: '2024-13-01'"),
        (dated("13/01/2024", "14/01/2024", "01/15/2024"), "Line 4: '01/15/2024'"),
        (dated("2024-01-01", "2024-01-02", "today"), "Line 4: 'today'"),
        (with_column("cycles", range(6)), "'time', 'cycles'.*--time"),
        (with_column("depth", range(6)), "'wear', 'depth'.*--value"),
        (with_column("Oil level", range(6)).replace("wear", "Gap"), "'Gap', 'Oil level'.*--value"),
        (with_column("Previous reading", range(6)).replace("wear", "Gap"), "--value"),
        ("foo,hours,baz\n" + "".join(f"{7 + i % 2},{i},{i}.5\n" for i in range(8)), "'foo'.*--unit"),
        ("foo,1,2\n" + WIDE, "--time.*--unit"),
        (with_column("wear", range(6)), "Two columns are headed 'wear'"),
        (with_column("asset", "XYXYXY"), "'unit', 'asset'.*--unit"),
        ("hours,capacity,resistance\n" + WIDE, "--value"),
        ("hours,A,A\n" + WIDE, "Two columns"),
        ("A,B\n0.1,0.2\n0.4,0.3\n0.5,0.7\n", "--time"),
        ("time,wear\n0,1\n0,2\n1,3\n1,4\n", "--unit"),
        ("unit,wear\nA,1\nB,2\n", "--time"),
    ],
)
def test_bad_input_names_its_cause(read, text, message):
    with pytest.raises(InputError, match=message):
        read(text)


def test_bad_options_and_paths(read, tmp_path):
    for options, message in [
        ({"value": "depth"}, "no column 'depth'.*'wear'"),
        ({"time": "wear", "value": "wear"}, "different columns"),
        ({"decimal": ";"}, "--decimal must"),
        ({"encoding": "runes"}, "--encoding"),
    ]:
        with pytest.raises(InputError, match=message):
            read(LONG, **options)
    (tmp_path / "broken.xlsx").write_text(LONG)
    for path in (tmp_path, tmp_path / "absent.csv", tmp_path / "broken.xlsx"):
        with pytest.raises(InputError, match=path.name):
            read_readings(path)


def test_snapshots(read):
    now = [["7", 0, 0.5], ["8", 0, 0.25]]
    for header in ("unit,wear", "id,foo"):
        assert rows(read(f"{header}\n8,0.25\n7,0.5\n", snapshot=True)) == now
    assert (
        rows(read("unit,wear\n7,0.5\n", snapshot=True, like=Source(time="hours", value="depth"))) == now[:1]
    )
    both = "unit,days,check,soh,capacity\nA,40,3,0.9,1.8\n"
    assert rows(read(both, snapshot=True, like=Source(time="check", value="soh"))) == [["A", 3, 0.9]]
    assert rows(read(both, snapshot=True, like=Source(time="check"), value="capacity")) == [["A", 3, 1.8]]
    with pytest.raises(InputError, match="several readings at one time"):
        read("unit,wear\nA,1\nA,2\n", snapshot=True)


def test_data_frames():
    frame = pd.DataFrame(TABLE, columns=["unit", "time", "wear"])
    days = pd.to_timedelta(frame["time"], unit="D")
    for form in (
        frame.sample(frac=1, random_state=0),
        frame.set_index(["unit", "time"]),
        frame.astype({"unit": "category", "time": "Int64", "wear": "Float64"}),
        frame.pivot(index="time", columns="unit", values="wear"),
        frame.pivot(index="unit", columns="time", values="wear"),
        frame.assign(time=days),
        frame.assign(time=pd.Timestamp("2024-01-01") + days),
        frame.reindex(range(8)),
    ):
        readings = read_readings(form)
        assert rows(readings) == TABLE
    assert read_readings(readings) is readings


def test_workbooks(tmp_path):
    log = [[{"A": "007", "B": 8}[unit], dt.datetime(2024, 2, 1 + day), wear] for unit, day, wear in TABLE]
    table = [["Bearing wear"], [], ["unit", "date", "wear"], *log]
    readings = read_readings(workbook(tmp_path / "a.xlsx", About=[["Measured monthly"]], Log=table))
    assert (readings.names, readings.epoch) == (("007", "8"), "2024-02-01")
    assert [row[1:] for row in rows(readings)] == [row[1:] for row in TABLE]

    two = workbook(tmp_path / "b.xlsx", North=table, South=[*table, ["9", dt.date(2024, 1, 1), "worn"]])
    with pytest.raises(InputError, match="--sheet.*North.*South"):
        read_readings(two)
    with pytest.raises(InputError, match="Line 10: 'worn'"):
        read_readings(two, sheet="South")


def test_size_limits(read, tmp_path, monkeypatch):
    with (tmp_path / "huge.csv").open("wb") as file:
        file.truncate(sheets.MAX_FILE_MB * 10**6 + 1)
    book = openpyxl.Workbook()
    book.active["A1"] = book.active["ZZ1000000"] = 1
    book.save(tmp_path / "stray.xlsx")
    with zipfile.ZipFile(tmp_path / "packed.xlsx", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("sheet.xml", " " * 2_000_000)
    monkeypatch.setattr(workbooks, "MAX_UNPACKED_MB", 1)
    for name, message in [("huge.csv", "250 MB"), ("stray.xlsx", "cells"), ("packed.xlsx", "unpacked")]:
        with pytest.raises(InputError, match=message):
            read_readings(tmp_path / name)
    monkeypatch.setattr("helpers.data.read.rows.MAX_READINGS", 5)
    with pytest.raises(InputError, match="more than 5 readings"):
        read(LONG)


def test_the_nasa_table_agrees_with_pandas():
    path = nasa.NASA_FILE
    expected = pd.read_csv(path, comment="#").set_index(["unit", "check"])["soh"].to_dict()
    readings = read_readings(path, time="check", value="soh")
    assert {(unit, time): value for unit, time, value in rows(readings)} == pytest.approx(expected)


@pytest.mark.parametrize(
    ("shown_as", "value"), [("0%", 95), ("0.0 %;[Red]0%", 95), ('0.00"%"', 0.95), ("0.0", 0.95)]
)
def test_a_percent_cell_is_read_as_it_is_shown(tmp_path, shown_as, value):
    book = openpyxl.load_workbook(workbook(tmp_path / "a.xlsx", Log=[["hours", "wear"], [0, 0], [5, 0.95]]))
    book["Log"]["B2"].number_format = book["Log"]["B3"].number_format = shown_as
    book.save(tmp_path / "a.xlsx")
    assert read_readings(tmp_path / "a.xlsx").value.tolist() == [0, value]


def test_an_old_workbook():
    assert rows(read_readings(Path(__file__).parent / "logs" / "old.xls")) == TABLE[:3]


def test_fractions_are_not_taken_for_percentages(read):
    like = read("unit,hours,wear\nA,0,0%\nA,1,95%\n").source
    assert read("unit,hours,wear\nA,1,95\n", like=like).value[0] == 95
    with pytest.raises(InputError, match="could be fractions"):
        read("unit,hours,wear\nA,1,0.95\n", like=like)


def test_columns_as_a_database_returns_them():
    frame = pd.DataFrame({"unit": "A", "wear": [Decimal("1.234"), None, Decimal("2.345")]})
    readings = read_readings(frame.assign(date=pd.date_range("2024-03-30", periods=3, tz="Europe/Berlin")))
    assert (readings.epoch, readings.time.tolist(), readings.value.tolist()) == (
        "2024-03-30",
        [0, 2],
        [1.234, 2.345],
    )


@pytest.mark.parametrize("saved_as", ["cp1250", "utf-8", "utf-8-sig", "utf-16"])
def test_a_plans_code_page_yields_to_unicode(read, saved_as):
    assert read(LONG.replace("B", "Łódź"), saved_as, like=Source(encoding="cp1250")).names == ("A", "Łódź")


def test_lines_are_the_files_even_if_a_remark_has_several(read):
    with pytest.raises(InputError, match="Line 5: 'x'"):
        read('unit,time,wear,note\nA,0,0,"one\ntwo"\nA,1,1,\nA,2,x,\nA,3,3,\n')


def test_a_table_may_have_no_unit_column(read):
    text = "hours,wear,photo\n0,0,a.png\n1,1,b.png\n2,2,c.png\n"
    with pytest.raises(InputError, match="'photo'.*none"):
        read(text)
    assert read(text, unit="none").names == ("1",)
