"""What a log says of its units: their names, their ages, and how each life ended."""

import datetime as dt
import gzip

import numpy as np
import openpyxl
import pandas as pd
import pytest

from helpers.data import Source, clean, in_service, read_readings
from helpers.data.audit.logs import answered, settled
from helpers.errors import InputError


def lives(readings):
    """For each life: how it ended, and its readings."""
    paths = zip(readings.names, readings.units["ended"], readings.paths(), strict=True)
    return {name: (ended, values.tolist()) for name, ended, (_, values) in paths}


def table(header, rows):
    return header + "\n" + rows.replace(" ", "\n").replace("_", " ") + "\n"


@pytest.mark.parametrize(
    ("heading", "running", "word", "ended"),
    [
        ("Status", "", "failed", "failed"),
        ("Event", "OK", "FAILURE", "failed"),
        ("State", "in_service", "Replaced_(planned)", "replaced"),
        ("Outcome", "not_failed", "replaced_after_failure", "failed"),
        ("Zustand", "i.O.", "ausgefallen", "failed"),
        ("Ereignis", "", "getauscht", "replaced"),
        ("État", "en_service", "remplacé", "replaced"),
        ("Estado", "operando", "avería", "failed"),
        ("状态", "正常", "故障", "failed"),
        ("foo", "running", "changed_out", "replaced"),
        ("Remarks", "oiled", "Replaced", "replaced"),
        ("Remarks", "", "Failed_in_service", "failed"),
        ("failed", "0", "1", "failed"),
        ("Failed?", "no", "yes", "failed"),
        ("is_failed", "False", "True", "failed"),
        ("replaced", "", "x", "replaced"),
        ("event", "0", "1", "failed"),
        ("status", "0", "1", "failed"),
        ("Failure mode", "none", "spalling", "failed"),
        ("Status", "", "replace", "replaced"),
    ],
)
def test_the_usual_words(read, heading, running, word, ended):
    rows = f"A,0,0,{running} A,1,2,{running} A,2,3,{word} A,3,0.5,{running} A,4,1,{running}"
    readings = settled(answered(read(table(f"unit,hours,wear,{heading}", rows))), 10, None)
    assert lives(readings) == {"A (life 1)": (ended, [0, 2, 3]), "A": ("running", [0.5, 1])}
    assert readings.units["start_age"].tolist() == [0, 1]


@pytest.mark.parametrize(
    "word",
    ["to_be_replaced", "no_failure", "replacement_due", "near_failure", "Monitor", "no_change", "№_85"],
)
def test_words_that_end_no_life(read, word):
    readings = read(table("unit,hours,wear,status", f"A,0,0, A,1,2,{word} A,2,3,{word} B,0,0, B,1,1,"))
    assert set(readings.units["ended"]) == {"running"} and len(readings.names) == 2


def test_a_remark_about_something_else_ends_no_life(read):
    assert len(read(table("unit,hours,wear,comment", "A,0,0, A,1,2,gauge_replaced A,2,3,")).names) == 1


def test_an_unknown_word_stops_only_if_it_looks_like_an_end(read):
    harmless = read(table("unit,hours,wear,status", "A,0,0, A,1,2,greased A,2,3,"))
    assert "'greased' to mean that a unit runs on" in harmless.notes[-1]
    text = table("unit,hours,wear,status", "A,0,0, A,1,2, A,2,3,kaput B,0,0, B,1,1,")
    with pytest.raises(InputError, match="Line 4: .*'kaput'"):
        read(text)
    assert in_service(read(text, snapshot=True), limit=10, new_level=0, noise=0).units["doubt"].astype(
        bool
    ).tolist() == [True, False]


@pytest.mark.parametrize(
    ("heading", "words"),
    [("comment", "link_4_broke"), ("status", "not_running"), ("action", "cracked,_do_not_use")],
)
def test_words_that_may_mean_a_failure_are_asked_about(read, heading, words):
    with pytest.raises(InputError, match="Line 4: cannot tell"):
        read(table(f"unit,hours,wear,{heading}", f'A,0,0, A,1,2, A,2,3,"{words}" B,0,0, B,1,1,'))


@pytest.mark.parametrize("remark", ["new_pads_fitted", "Filter_changed"])
def test_a_longer_remark_explains_a_reading_that_goes_back(read, remark):
    rows = " ".join(
        f"{unit},{9000 + 100 * i},{12 - 2 * (i % 4)},{remark * (i % 4 == 0)}"
        for unit in "ABC"
        for i in range(8)
    )
    readings = settled(answered(read(table("unit,odometer,thickness,notes", rows))), 3, None)
    assert readings.age.tolist() == [0, 100, 200, 300] * 6 and readings.units["age_known"].all()


def test_a_column_that_is_named_as_the_event_is_no_mere_remark(read):
    text = table("unit,hours,wear,comment", "A,0,0, A,1,2,seal_replaced A,2,3,")
    unnamed, named = read(text), read(text, event="comment")
    assert (unnamed.count, named.count, read(text, like=named.source).count) == (1, 2, 2)


def test_a_remark_may_say_that_a_part_was_fitted(read):
    rows = "A,0,0, A,1,2,new_seal A,2,3, A,3,0,New_part_fitted A,4,1,"
    assert lives(read(table("unit,hours,wear,remarks", rows)))["A"] == ("running", [0, 1])


def test_a_logged_time_of_fitting_is_believed_though_the_part_is_unworn(read):
    by_event = table("unit,hours,wear,status", "A,0,0, A,10,5, A,12,,replaced A,20,0, A,30,4,")
    by_column = table("unit,hours,wear,installed", "A,0,0,0 A,10,5,0 A,18,0,10 A,30,4,10")
    for text in (by_event, by_column):
        assert clean(read(text), 10).units["start_age"].tolist() == [0, 8]


def test_a_repeated_row_keeps_its_word(read):
    readings = read(table("unit,hours,wear,status", "A,0,0, A,1,2,greased A,1,2, A,2,3,"))
    assert "'greased' to mean that a unit runs on" in readings.notes[0]


def test_a_word_on_every_row_is_the_units_fate(read):
    for heading, failed, running in [("status", "failed", "running"), ("failed", 1, 0), ("censored", 0, 1)]:
        rows = f"A,0,0,{failed} A,1,2,{failed} A,2,3,{failed} B,0,0,{running} B,1,1,{running}"
        found = lives(read(table(f"unit,hours,wear,{heading}", rows)))
        assert found == {"A": ("failed", [0, 2, 3]), "B": ("running", [0, 1])}


def test_a_unit_that_stays_failed_failed_once(read):
    readings = read(
        table("unit,hours,wear,status", "A,0,0,ok A,1,2,ok A,2,3,failed A,3,3,failed A,4,,failed")
    )
    assert lives(readings) == {"A": ("failed", [0, 2, 3])}


def test_events_need_no_reading(read):
    rows = "A,0,0, A,70,,failed A,75,,replaced A,100,1, B,0,0, B,100,2, B,,,failed C,40,,failed"
    readings = read(table("unit,hours,wear,status", rows))
    assert lives(readings) == {"A (life 1)": ("failed", [0]), "A": ("running", [1]), "B": ("failed", [0, 2])}
    assert readings.units["ended_after"].tolist() == [70, 0, 0]
    assert readings.units.at["A", "start_age"] == 25
    early = clean(readings, 10).units.loc["C"]
    assert (early["ended"], early["start_age"], early["ended_after"]) == ("failed", 0, 40)


def test_a_column_may_give_the_date_of_failure(read):
    rows = "A,2024-01-01,0,2024-01-15 A,2024-01-11,2,2024-01-15 B,2024-01-01,0, B,2024-01-11,1,"
    units = read(table("unit,date,wear,Failure date", rows)).units
    assert units[["ended", "ended_after"]].to_numpy().tolist() == [["failed", 4], ["running", 0]]


@pytest.mark.parametrize("marks", [("replaced", ""), ("", "replaced"), ("", "new")])
def test_the_old_and_the_new_part_may_be_read_at_one_time(read, marks):
    rows = "A,0,0, A,1,3, A,2,6, A,3,9,{} A,3,0.1,{} A,4,3, A,5,6,".format(*marks)
    readings = read(table("unit,hours,wear,status", rows))
    assert lives(readings) == {"A (life 1)": ("replaced", [0, 3, 6, 9]), "A": ("running", [0.1, 3, 6])}
    assert readings.age[4] == 0


def test_the_row_of_a_replacement_may_hold_the_new_parts_reading(read):
    cleaned = clean(
        read(table("unit,hours,wear,status", "A,0,0, A,1,1, A,2,2, A,3,0,replaced A,4,1, A,5,2,")), 10
    )
    assert [(age.tolist(), value.tolist()) for age, value in cleaned.paths()] == [
        ([0, 1, 2],) * 2,
        ([0, 1, 2],) * 2,
    ]


OLD = "A,0,0 A,100,1 A,200,2 A,300,3 A,400,4 A,500,5"


@pytest.mark.parametrize(
    ("more", "count"),
    [
        ("A,0,0 A,100,1.1 A,200,2.1", 2),
        ("A,20,0.5 A,130,3 A,260,6", 2),
        ("A,90,3", 2),
        ("A,110,1.1 A,220,2.2 A,330,3.3 A,440,4.4", 2),
        ("A,50,0.5 A,600,6", 1),
        ("A,400,4 A,500,5 A,600,6", 1),  # two exports that overlap
        ("A,0,0 A,100,1 A,200,2 A,300,3 A,400,4 A,500,5", 1),
        ("A,150,1.5 A,600,6", 1),  # a late entry
        ("A,400,4.05", 1),
    ],
)
def test_a_time_that_goes_back_is_a_new_life_unless_one_path_explains_it(read, more, count):
    rows = f"{OLD} {more}"
    assert len(read(table("unit,hours,wear", rows)).names) == count
    assert len(read(table("unit,hours,wear", " ".join(rows.split()[::-1]))).names) == count


def test_times_sorted_as_text_are_one_life():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(
        [(u, str(t), t / 200 + rng.normal(0, 0.5)) for u in "ABC" for t in range(0, 2000, 50)]
    )
    assert read_readings(
        frame.set_axis(["unit", "hours", "wear"], axis=1).sort_values(["unit", "hours"])
    ).names == tuple("ABC")


def irregular_log(seed, lives_each, noise):
    """In the order of reading. Each part is read six to twelve times, and all wear alike."""
    rng = np.random.default_rng(seed)
    parts = []
    for life in range(8 * lives_each):
        gaps = rng.integers(30, 170, rng.integers(6, 13))
        wear = rng.gamma(gaps / 10, 0.01).cumsum() + rng.normal(0, noise, len(gaps))
        parts.append(pd.DataFrame({"unit": f"P{life // lives_each}", "hours": gaps.cumsum(), "wear": wear}))
    return pd.concat(parts, ignore_index=True)


def entered_late(log):
    return log.rename(lambda row: row + 4.5 * (row % 11 == 0)).sort_index()


@pytest.mark.parametrize("noise", [0, 0.05])
@pytest.mark.parametrize(
    "reorder",
    [
        lambda log: log.sort_values("wear"),
        lambda log: log.sort_values(["unit", "wear"], ascending=False),
        lambda log: log.sort_values("hours", key=lambda hours: hours.astype(str)),
        lambda log: log.sample(frac=1, random_state=0),
        lambda log: pd.concat([log[log["hours"] > 400], log[log["hours"] <= 400]]),
        lambda log: pd.concat([log[log["unit"].duplicated()], log.drop_duplicates("unit")]),
        entered_late,
    ],
)
def test_the_order_of_the_rows_makes_no_new_life(reorder, noise):
    for seed in range(5):
        log = irregular_log(seed, 1, noise)
        readings = read_readings(reorder(log))
        assert readings.value.tolist() == log["wear"].tolist()
        assert len(readings.names) == 8


@pytest.mark.parametrize("noise", [0, 0.05])
def test_a_restart_shows_although_parts_wear_alike_and_are_read_at_odd_times(noise):
    for seed in range(10):
        log = irregular_log(seed, 3, noise)
        readings = read_readings(log)
        assert (len(readings.names), readings.value.tolist()) == (24, log["wear"].tolist())


def test_a_brief_last_life_counts_where_restarts_are_plain(read):
    hours = [0, 300, 650, 1300, 1600, 2200, 2550, 380, 850, 1370, 1880, 2290, 400, 1030]
    rows = " ".join(f"{unit},{hour + i},{hour / 300}" for i, unit in enumerate("ABC") for hour in hours)
    assert len(read(table("unit,hours,wear", rows)).names) == 9


def test_a_long_log_shows_its_order_although_its_lives_are_short():
    rng = np.random.default_rng(0)
    hours = np.tile([100, 200, 300, 100, 200], 100)
    log = pd.DataFrame({"unit": "A", "hours": hours, "wear": hours / 100 + rng.normal(0, 0.1, len(hours))})
    assert len(read_readings(log).names) == 200


def test_a_life_that_begins_with_the_same_reading_as_the_last_is_another(read):
    assert len(read(table("unit,hours,wear", "A,120,1.4 A,200,2.7 A,340,4.2 A,120,1.5 A,260,3")).names) == 2


def test_a_late_entry_is_no_restart_even_where_restarts_are_usual(read):
    life = "A,100,1.{0} A,200,2.{0} A,300,3.{0} A,400,4.{0} A,500,5.{0} A,600,6.{0}"
    rows = " ".join(map(life.format, range(3))) + " A,450,4.7 A,700,7"
    assert len(read(table("unit,hours,wear", rows)).names) == 3


def sides(heading, left, right, delay=0):
    rows = [
        f"M{m},{t + delay * (side == right)},{t * rate * m:g},{side}"
        for m in (1, 2)
        for side, rate in ((left, 0.01), (right, 0.003))
        for t in range(0, 900, 100)
    ]
    return table(f"asset,hours,wear,{heading}", " ".join(rows))


@pytest.mark.parametrize("delay", [0, 3])
@pytest.mark.parametrize(
    ("heading", "left", "right"), [("Seite", "li", "re"), ("foo", "x", "z"), ("foo", 3, 4)]
)
def test_a_second_column_of_the_name_is_used_or_asked_about(read, heading, left, right, delay):
    text = sides(heading, left, right, delay)
    names = tuple(f"M{m} / {side}" for m in (1, 2) for side in (left, right))
    assert read(text, unit=["asset", heading]).names == names
    if heading == "Seite" and not delay:
        assert read(text).names == names
    else:
        with pytest.raises(InputError, match=f"(?s)'{heading}'.*--unit"):
            settled(answered(read(text)), 20, None)


def test_a_second_column_of_the_name_is_asked_about_unless_the_plan_ignored_it(read):
    text, planned = sides("foo", "x", "z"), {"unit": ("asset",), "time": "hours", "value": "wear"}
    with pytest.raises(InputError, match="'asset', 'foo'. Set --unit"):
        read(text, like=Source(**planned), snapshot=True)
    assert read(text, like=Source(**planned, ignored=("foo",)), snapshot=True).source.unit == ("asset",)


@pytest.mark.parametrize("more", ["A,60,6 A,700,7", "A,500,9.9 A,600,6 A,700,7"])
def test_a_mistyped_time_or_a_second_reading_is_no_new_life(read, more):
    cleaned = clean(read(table("unit,hours,wear", f"{OLD} {more}")), 10)
    assert cleaned.names == ("A",) and (cleaned.value == cleaned.time / 100).all() and len(cleaned) == 7


def test_three_columns_may_name_a_unit(read):
    rows = [
        f"{v},{a},{s},{t},{t * (a + (s == 'L'))}"
        for v in "VW"
        for a in (1, 2)
        for s in "LR"
        for t in range(3)
    ]
    readings = read(table("Vehicle,Axle,Side,km,Wear", " ".join(rows)))
    assert (len(readings.names), readings.names[0]) == (8, "V / 1 / L")


def test_repeats_of_one_measurement_are_not_units(read):
    rng = np.random.default_rng(0)
    rows = [f"{u},{t},{n},{t + rng.normal(0, 0.3):.3f}" for u in "AB" for t in range(12) for n in (1, 2, 3)]
    for heading in ("trial", "foo"):
        assert len(read(table(f"unit,hours,{heading},wear", " ".join(rows)))) == 24


@pytest.mark.parametrize("header", ["resistor,celsius,hours,percent", "foo,load,kilohours,baz"])
def test_a_condition_of_the_test_is_not_the_signal(read, header):
    rng = np.random.default_rng(0)
    rows = [
        f"{u},{(83, 133, 173)[u // 10]},{t},{t * rng.uniform():.3f}"
        for u in range(1, 30)
        for t in (0.45, 1.03, 4.3, 8)
    ]
    readings = read(table(header, " ".join(rows)))
    unit, condition, time, value = header.split(",")
    assert (readings.source.unit, readings.source.time, readings.source.value) == ((unit,), time, value)
    assert readings.source.ignored == (condition,)


@pytest.mark.parametrize(
    "times",
    [
        "2020-01-01,2021-01-01",
        "31/01/2020,31/01/2021",
        "Jan 2020,Jan 2021",
        "UT 2020-01-01,UT 2021-01-01",
        "UT Mar 2020,UT Mar 2021",
        "2020,2021",
        "0 h,500 h",
    ],
)
def test_surveys(read, times):
    text = f"Circuit,Point,Material,Nominal,Min,{times},Remarks\n"
    text += "C1,1,CS,12,8,11.9,11,\nC1,2,SS,12,9,11.8,,\nC2,1,CS,10,7,9.7,9,pitted\n"
    readings = read(text, limit="Min", group="Material")
    assert readings.names == ("C1 / 1", "C1 / 2", "C2 / 1")
    assert readings.value.tolist() == [11.9, 11, 11.8, 9.7, 9]
    assert readings.units[["limit", "group"]].to_numpy().tolist() == [[8, "CS"], [9, "SS"], [7, "CS"]]
    assert readings.units["age_known"].all() == times.endswith("h")


@pytest.mark.parametrize("heading", ["Installed", "Einbaudatum", "In service date"])
def test_ages_count_from_installation(read, heading):
    rows = "A,01/02/2024,13/02/2024,1 A,01/02/2024,23/02/2024,2"
    rows += " B,03/02/2024,13/02/2024,1 B,03/02/2024,14/02/2024,2"
    assert read(table(f"unit,{heading},date,wear", rows)).age.tolist() == [12, 22, 10, 11]


def test_an_age_beside_a_date_counts(read):
    readings = read(table("unit,date,Age (weeks),wear", "A,2024-01-01,2,1 A,2024-01-08,3,2"))
    assert readings.age.tolist() == [14, 21]


def test_a_new_date_of_installation_is_a_new_life(read):
    rows = "A,2024-01-01,2024-01-11,1 A,2024-01-01,2024-01-21,2 A,2024-01-25,2024-01-31,1.9"
    units = read(table("unit,fitted,date,wear", rows)).units
    assert units[["start_age", "ended", "ended_after"]].to_numpy().tolist() == [
        [10, "replaced", 4],
        [6, "running", 0],
    ]


def test_a_survey_dates_only_the_present_part(read):
    readings = read("point,installed,2020-01-01,2021-01-01,2022-01-01\nA,2021-12-22,11,9,12\n")
    assert readings.units[["age_known", "start_age"]].to_numpy().tolist() == [[False, 0], [True, 10]]


def test_a_group_given_once_holds_for_later_parts(read):
    rows = "A,0,0,,north A,1,2,replaced, A,2,0,, B,0,0,,south B,1,1,,south"
    units = read(table("unit,hours,wear,event,site", rows), group="site").units
    assert units["group"].tolist() == ["north", "north", "south"]


METERED = table(
    "unit,date,hours,wear",
    "A,2024-01-01,100,1 A,2024-01-11,300,3 A,2024-01-21,50,0.5 B,2024-01-01,0,0 B,2024-01-21,100,1",
)


def test_a_date_beside_a_meter_gives_the_usage(read):
    readings = read(METERED)
    assert (readings.source.time, readings.epoch) == ("hours", None)
    assert readings.units["usage"].to_dict() == {"A (life 1)": 20, "A": 20, "B": 5}
    assert readings.units["last_date"].dt.day.tolist() == [11, 21, 21]
    assert read(METERED, time="date").epoch == read(METERED, like=Source(dated=True)).epoch == "2024-01-01"


def test_usage_may_have_a_column(read):
    text = table("unit,hours,wear,hours per week", "A,0,0,70 A,10,1,70 B,0,0, B,10,1,")
    assert read(text, usage="hours per week").units["usage"].tolist() == pytest.approx(
        [10, np.nan], nan_ok=True
    )


def test_a_year_beside_a_date_is_no_meter(read):
    assert read(table("unit,year,date,wear", "A,2023,2023-05-01,1 A,2024,2024-05-01,2")).source.time == "date"


def test_keeping_some_readings_keeps_the_ages_and_the_time_of_failure(read):
    readings = read(table("unit,hours,wear,status", "A,10,1, A,20,2, A,30,3, A,35,,failed B,5,1, B,9,2,"))
    kept = readings.keep(np.isin(readings.time, (20, 5)))
    assert kept.units[["start_age", "ended_after"]].to_numpy().tolist() == [[20, 15], [5, 0]]
    assert readings.select([1]).age.tolist() == [5, 9]


def test_a_lone_unit_keeps_its_name(read):
    assert read("hours,Pump 7\n0,1\n5,2\n").names == ("Pump 7",)
    assert read("foo,hours,wear\nK3,0,1\nK3,5,2\n").names == ("K3",)
    assert read_readings(pd.Series([1.0, 2.0], [0, 5], name="P7")).to_frame().iloc[1].tolist() == ["P7", 5, 2]


def test_series():
    frame = pd.DataFrame({"unit": list("AABB"), "hours": [0, 5, 0, 5], "wear": [0, 1, 0, 2.0]})
    series = frame.set_index(["unit", "hours"])["wear"]
    for form in (series, series.rename_axis([None, None]).rename(None)):
        assert read_readings(form).to_frame().to_numpy().tolist() == frame.to_numpy().tolist()
    assert read_readings(pd.Series({"A": 1.0, "B": 2.0}), snapshot=True).names == ("A", "B")


def test_empty_brackets_and_compressed_files(read, tmp_path):
    assert len(read("unit,hours,wear\nA,0,1\nA,1,[]\nA,2,3\n")) == 2
    (tmp_path / "log.csv.gz").write_bytes(gzip.compress(b"hours,wear\n0,1\n2,3\n"))
    assert len(read_readings(tmp_path / "log.csv.gz")) == 2


def saved(path, rows):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    book.save(path)
    return path


def test_durations_count_in_hours(read, tmp_path):
    rows = [["A", dt.timedelta(hours=hours), wear] for wear, hours in enumerate([0, 12.5, 1250])]
    assert read_readings(saved(tmp_path / "a.xlsx", [["unit", "run time", "wear"], *rows])).time.tolist() == [
        0,
        12.5,
        1250,
    ]
    assert read("unit,time,wear\nA,0:00,0\nA,12:30:00,1\nA,1250:00,2\n").time.tolist() == [0, 12.5, 1250]


def test_formulas_without_values_say_so(tmp_path):
    rows = [["A", hours, 12 - hours, f"=12-C{hours + 2}"] for hours in range(4)]
    path = saved(tmp_path / "a.xlsx", [["unit", "hours", "foo", "wear"], *rows])
    with pytest.raises(InputError, match="'wear' holds formulas with no stored values"):
        read_readings(path)
    assert len(read_readings(path, value="foo")) == 4


@pytest.mark.parametrize(
    ("planned", "now", "alike"),
    [
        ("Hours,Wear (mm)", "HOURS,wear_mm", True),
        ("Hours,Wear (mm)", "time,value", True),
        ("Hours,Wear (mm)", "Run time [h],Wear in millimetres", True),
        ("Hours,Wear (mm)", "Betriebsstunden,Verschleiß", True),
        ("cycle,capacity_ah", "Cycles,Remaining capacity (Ah)", True),
        ("time,value", "hours,wear", True),
        ("Hours,Wear (mm)", "Hours,wear_in", False),
        ("Hours,Wear (mm)", "Hours,Wear (µm)", False),
        ("Hours,Wear (mm)", "Hours,Wear %", False),
        ("Hours,Wear (mm)", "Hours,remaining", False),
        ("Hours,Wear (mm)", "Hours,Restdicke", False),
        ("Hours,Wear", "Hours,Vibration", False),
        ("Hours,Wear (foo)", "Hours,Wear (bar)", False),
        ("cycle,capacity_ah", "cycle,Capacity (mAh)", False),
        ("cycle,capacity", "cycle,capacity loss", False),
        ("Hours,Wear", "Minutes,Wear", False),
        ("Hours,Wear", "time (min),Wear", False),
        ("Hours,Wear", "days,Wear", False),
        ("cycles,Wear", "kcycles,Wear", False),
        ("km,Wear", "miles,Wear", False),
    ],
)
def test_a_file_must_measure_what_the_plan_did(read, planned, now, alike):
    like = read(table(f"unit,{planned}", "A,0,1 A,1,2")).source
    if alike:
        assert read(table(f"unit,{now}", "A,5,1"), like=like, snapshot=True).time.tolist() == [5]
    else:
        with pytest.raises(InputError, match="but the plan"):
            read(table(f"unit,{now}", "A,5,1"), like=like, snapshot=True)


def test_units_of_measure_outside_the_heading_count_too(read):
    like = Source(time="hours", value="wear (mm)")
    for text in (
        "unit,hours,wear\nA,1,0.3 in\n",
        "unit,hours,wear\n,h,inch\nA,1,0.3\n",
        "asset,hours,wear,unit\nA,1,0.3,inch\n",
    ):
        with pytest.raises(InputError, match="another unit of measure"):
            read(text, like=like, snapshot=True)


def test_dates_go_only_with_days(read):
    dated = Source(time="day", value="wear", dated=True)
    assert read("unit,days,wear\nA,1,1\n", like=dated, snapshot=True).timed
    assert not read("unit,wear\nA,1\n", like=dated, snapshot=True).timed
    with pytest.raises(InputError, match="times in 'hours', but the plan counts time in days"):
        read("unit,hours,wear\nA,1,1\n", like=dated, snapshot=True)


def test_a_plan_remembers_how_its_file_was_read(read):
    source = read(
        "foo;site;date;wear\n1;N;13/01/2024;1,5\n1;N;14/01/2024;2\n", unit="foo", group="site"
    ).source
    like = Source.model_validate_json(source.model_dump_json())
    readings = read("foo;site;date;wear\n1;N;01/02/2024;1,234\n", like=like, snapshot=True)
    assert (readings.names, readings.epoch, readings.value[0]) == (("1",), "2024-02-01", 1.234)
    assert (readings.units.at["1", "group"], like.file) == ("N", "log.csv")
    assert read("foo,site,date,wear\n1,N,01/13/2024,1.234\n", like=like, snapshot=True).value[0] == 1.234


@pytest.mark.parametrize("seed", range(8))
def test_every_layout_gives_the_same_lives(seed):
    rng = np.random.default_rng(seed)
    size, step, new = 10.0 ** rng.integers(-2, 4), int(rng.choice([7, 30, 250])), rng.choice([0, 3])
    direction = -1 if new else 1
    paths = [
        size * (new + direction * np.r_[0, rng.gamma(4, 0.025, rng.integers(4, 12)).cumsum()])
        for _ in range(6)
    ]
    long = pd.DataFrame(
        [(i, step * k, value) for i, path in enumerate(paths) for k, value in enumerate(path)],
        columns=["life", "days", "level"],
    )
    life, readings = long["life"], long[["days", "level"]]
    named, ends = readings.assign(unit="U" + life.astype(str)), life != life.shift(-1)
    in_turn = readings.assign(unit="S" + (life // 3).astype(str))
    clock = step * in_turn.groupby("unit").cumcount()
    dates = pd.Timestamp("2020-01-01") + pd.to_timedelta(clock, "D")
    forms = {
        "shuffled": named.sample(frac=1, random_state=seed),
        "a column for each unit": named.pivot(index="days", columns="unit", values="level"),
        "a row for each unit": named.pivot(index="unit", columns="days", values="level"),
        "two keys": readings.assign(asset="M" + (life // 2).astype(str), side=np.array(["L", "R"])[life % 2]),
        "restarts": in_turn,
        "restarts, newest first": in_turn[::-1],
        "restarts, dated": in_turn.assign(date=dates).sample(frac=1, random_state=seed),
        "events": in_turn.assign(days=clock, event=np.where(ends, "replaced", "")).sample(
            frac=1, random_state=seed
        ),
        "installed": in_turn.drop(columns="days").assign(
            date=dates, installed=dates.groupby(life).transform("min")
        ),
    }
    for name, form in forms.items():
        cleaned = clean(read_readings(form), size * (new + direction))
        assert cleaned.age.tolist() == long["days"].tolist(), name
        assert cleaned.value.tolist() == long["level"].tolist(), name
