"""Logs that leave room for doubt stop, and name the cause. Ordinary ones go straight through."""

import io
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from helpers.cli import main
from helpers.data import Readings, in_service, nasa, read_readings
from helpers.data.audit.logs import answered, settled
from helpers.errors import InputError
from helpers.planning import advise, check, load_plan, plan
from helpers.studies.fleets import TRUTHS

HERE = Path(__file__).parent
COSTS = {"replace_cost": 1, "failure_cost": 5, "resamples": 20, "model": "gamma"}


def path(name):
    return next(HERE.glob(f"*/{name}.*"))


def lives(source, fail_at, **flags):
    return settled(answered(path(source) if isinstance(source, str) else source, **flags), fail_at, None)


def kinds(found):
    return set(found.findings["kind"][found.findings["answer"] == "open"])


@pytest.mark.parametrize(
    ("name", "limit", "count", "flags"),
    [
        ("numeric-id", 2.2, 8, {"value": "ROUGHNESS"}),
        ("id-as-decimal", 4, 12, {}),
        ("row-labels", 0.5, 10, {"value": "VB"}),
        ("noisy-units", 600, 10, {}),
        ("year-columns", 70, 12, {}),
        ("formatted-cell", 10, 12, {}),
        ("real-slowdown", 10, 12, {}),
        ("real-run-in", 12, 12, {}),
        ("two-kinds", 1, 24, {}),
        ("grades", 5, 12, {}),
        ("pipes", None, 80, {"limit": "T-min (mm)"}),
        ("tools", 0.3, 40, {}),
        ("meter-wraps", 100, 12, {"keep": "new-life"}),
    ],
)
def test_an_ordinary_log_keeps_every_reading(name, limit, count, flags):
    log = lives(name, limit, **flags)
    assert (len(log.names), len(log)) == (count, answered(path(name), **flags).rows["value"].count())


@pytest.mark.parametrize(
    ("name", "limit", "kind", "message"),
    [
        ("pads-own-words", 3, "new-life", "Ignored 'Supplier', 'Work done'.*--event"),
        ("pads-typo", 3, "stray", "Line 623: 140 "),
        ("meter-wraps", 100, "new-life", "Line 17: .* meter goes back"),
        ("filters-cleaned", 2, "new-life", "does not model repairs.*three learners"),
        ("counter", 0.88, "odd-unit", "another scale"),
        ("some-count-up", 0, "odd-unit", "'X0', 'X1', 'X2'.*runs backwards"),
        ("doubled", 1.6, "outlier", "19 findings"),
        ("campaign", 8, "round", "12 findings"),
        ("first-zero", 1.6, "stray", "Line 2: 0 "),
    ],
)
def test_a_doubtful_log_stops_with_its_cause_and_its_flags(name, limit, kind, message):
    with pytest.raises(InputError, match=f"(?s){message}") as stop:
        lives(name, limit)
    assert f"--accept {kind}" in str(stop.value) and f"--keep {kind}" in str(stop.value)
    assert kind in kinds(check(path(name), fail_at=limit))


@pytest.mark.parametrize(
    ("name", "twin", "limit"),
    [("unworn-spares", "tyres", 1.6), ("one-in-inches", "plain", 10), ("dead-gauge", "plain", 10)],
)
def test_an_odd_unit_is_left_out_or_kept_as_asked(name, twin, limit):
    assert kinds(check(path(name), fail_at=limit)) == {"odd-unit"}
    assert lives(name, limit, accept="odd-unit").to_frame().equals(lives(twin, limit).to_frame())
    assert (
        lives(name, limit, accept="all", keep="odd-unit")
        .to_frame()
        .equals(read_readings(path(name)).to_frame())
    )


@pytest.mark.parametrize(("twin", "limit"), [("clean", 10), ("clean-falling", 1.6)])
@pytest.mark.parametrize("placeholder", [0, -1, 9999, -999])
def test_a_last_placeholder_is_no_failure_unless_the_log_says_so(twin, limit, placeholder):
    log = pd.read_csv(path(twin))
    rows = log.index[log["Hours"] == 800][:3]
    log = log[(log["Hours"] <= 800) | ~log["Asset"].isin(log["Asset"][rows])].copy()
    log.loc[rows, log.columns[2]] = placeholder
    found = check(log, fail_at=limit).findings
    assert (found["line"].tolist(), set(found["kind"])) == ([9, 18, 27], {"stray"})
    assert set(lives(log, limit, accept="stray").units["ended"]) == {"running"}
    failed = lives(log.assign(Status=np.where(log.index.isin(rows), "failed", "")), limit)
    assert (failed.units["ended"] == "failed").sum() == 3 and len(failed) == len(log) - 3


@pytest.mark.parametrize(
    "spoil", [lambda wear: 1000 * wear, lambda wear: wear.clip(upper=4), lambda wear: 10 - wear]
)
def test_a_unit_in_microns_or_stuck_or_backwards_is_odd(spoil):
    log = pd.read_csv(path("plain"))
    log["wear"] = log["wear"].mask(log["unit"] == "P03", spoil(log["wear"]))
    assert check(log, fail_at=10).findings[["unit", "kind"]].to_numpy().tolist() == [["P03", "odd-unit"]]


def test_a_unit_in_tenths_or_timed_in_days_is_odd_and_a_fast_one_is_not():
    log = pd.read_csv(path("plain"))
    one, young = log["unit"] == "P03", log["hours"] <= 800
    tenths = log.assign(wear=log["wear"].mask(one, 10 * log["wear"]))[~one | young]
    days = log.assign(hours=log["hours"].mask(one, log["hours"] / 24))
    assert kinds(check(tenths, fail_at=10)) == kinds(check(days, fail_at=10)) == {"odd-unit"}
    assert check(tenths[tenths["wear"].shift(fill_value=0) < 10], fail_at=10).findings.empty  # it failed


@pytest.mark.parametrize("slip", [-2.5, 2.5])
def test_a_lone_slip_is_judged_by_the_units_own_noise(slip):
    log = pd.read_csv(path("plain"))
    log.loc[9, "wear"] += slip
    assert check(log, fail_at=10).findings[["line", "kind"]].to_numpy().tolist() == [[10, "outlier"]]
    log["wear"] += np.random.default_rng(0).normal(0, 0.8, len(log))
    assert check(log, fail_at=10).findings.empty


def test_a_gauge_that_is_changed_to_inches_is_no_failure():
    log = pd.read_csv(path("plain")).eval("wall = 14 - wear").drop(columns="wear").query("hours <= 1200")
    log.loc[7:12, "wall"] /= 25.4
    assert check(log, fail_at=4).findings["line"].tolist() == list(range(8, 14))


@pytest.mark.parametrize("slip", [10, 25.4])
def test_a_last_reading_on_another_scale_is_no_jump(slip):
    log = pd.read_csv(path("plain")).eval("wall = 12 - wear").drop(columns="wear").query("hours <= 1200")
    log.loc[12, "wall"] /= slip
    assert check(log, fail_at=2).findings[["line", "kind"]].to_numpy().tolist() == [[13, "stray"]]


@pytest.mark.parametrize(("hours", "offset"), [(600, -1.2), (600, 2), (1000, -2), (1000, 3)])
def test_a_round_is_found_by_the_dates_beside_a_meter(hours, offset):
    log = pd.read_csv(path("plain")).query("hours <= 1000")
    log["date"] = pd.Timestamp("2024") + pd.to_timedelta(log["hours"] / 10, "D")
    log["wear"] += offset * (log["hours"] == hours)
    found = check(log, fail_at=10).findings
    assert set(found["time"]) == {hours} and found["kind"].tolist() == ["round"] * 12


@pytest.mark.parametrize("run_in", [0.1, 0.25, 0.4])
def test_wear_may_run_in_from_zero(run_in):
    log = pd.read_csv(path("plain"))
    log["wear"] = np.where(log["hours"] > 0, 10 * run_in + (1 - run_in) * log["wear"], 0)
    assert len(lives(log, 10)) == len(log)
    log["wear"] = np.where(log["hours"] > 0, log["wear"] + 100, 0)  # a resistance, say, which is never 0
    assert kinds(check(log, fail_at=110)) == {"stray"}


@pytest.mark.parametrize(("row", "years"), [(12, 10), (0, -10)])
def test_a_mistyped_year_at_either_end_is_a_stray(row, years):
    log = pd.read_csv(path("plain")).query("hours <= 1200")
    log["date"] = pd.Timestamp("2024") + pd.to_timedelta(log.pop("hours") / 10, "D")
    log.loc[row, "date"] += pd.DateOffset(years=years)
    assert check(log, fail_at=10).findings[["line", "kind"]].to_numpy().tolist() == [[row + 1, "stray"]]


def test_a_long_gap_with_wear_to_match_is_no_stray():
    log = pd.read_csv(path("plain"))
    log = log[(log["unit"] != "P01") | ~log["hours"].between(400, 1500)].query("hours <= 1600")
    assert check(log, fail_at=10).findings.empty


def test_impossible_dates_of_fitting_are_asked_about():
    log = pd.read_csv(path("plain")).assign(fitted=pd.Timestamp("2024"))
    log["date"] = log["fitted"] + pd.to_timedelta(log.pop("hours") / 10, "D")
    default = log.assign(fitted=log["fitted"].mask(log["unit"] == "P03", pd.Timestamp(0)))
    with pytest.raises(InputError, match="'P03' would have worn out"):
        lives(default, 10)
    assert lives(default, 10, meter="part").count == 12
    log.loc[5, "fitted"] = pd.Timestamp("2023")
    with pytest.raises(InputError, match="Line 6: the part was fitted before"):
        lives(log, 10)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("noise", [0, 0.3])
def test_an_unknown_column_is_asked_about_only_if_it_tells_units_apart(seed, noise):
    rng, log = np.random.default_rng(seed), pd.read_csv(path("plain"))
    log["wear"] += rng.normal(0, noise, len(log))
    assert lives(log.assign(Tech=rng.choice(["JK", "AP", "MS"], len(log))), 10).count == 12
    number = log["unit"].str[1:].astype(int)
    log = log.assign(unit=number // 2, Car=number % 2, hours=log["hours"] + rng.integers(0, 60, len(log)))
    log = log.assign(wear=log["wear"] * (1 + log["Car"])).sort_values("hours")
    with pytest.raises(InputError, match="names a unit: 'unit', 'Car'"):
        lives(log, 20)


def test_a_gauge_that_froze_early_on_a_noisy_signal_is_odd():
    rng = np.random.default_rng(0)
    levels = np.linspace(0, 1, 40) + rng.normal(0, 0.03, (3, 40))
    levels[1] = np.r_[0.03, 0.06, 0.02, [0.01] * 37]
    assert check(Readings.from_paths(levels), fail_at=1).findings["unit"].tolist() == ["2"]


def test_one_grade_back_is_no_new_life():
    grades = np.tile(np.repeat([7.0, 6], 8), (20, 1))
    grades[:2, 12:] = 7
    grades[2] += np.where(np.arange(16) < 2, 2, 1)
    assert check(Readings.from_paths(grades), fail_at=4).findings.empty


@pytest.mark.parametrize("other", ["p03", "P-03", "P 03", "PO3"])
def test_two_spellings_of_a_name_are_asked_about(other):
    log = pd.read_csv(path("plain"))
    with pytest.raises(InputError, match="may be one unit"):
        read_readings(
            log.assign(unit=log["unit"].mask((log["unit"] == "P03") & (log["hours"] == 500), other))
        )
    assert len(read_readings(log.replace("P04", other)).names) == 12


def test_a_logged_cleaning_is_named_however_little_it_gives_back():
    log = pd.read_csv(path("plain")).assign(action="")
    log.loc[8, "action"] = "cleaned"
    assert "does not model repairs" in lives(log, 10).notes[0]
    log.loc[9:, "wear"] -= 1.5 * (log["unit"][9:] == "P01")
    with pytest.raises(InputError, match="Line 10: .* after a repair or a cleaning"):
        lives(log, 10)


def test_a_machines_meter_is_asked_about():
    log = pd.read_csv(path("plain")).eval("hours = hours + 5000")
    with pytest.raises(InputError, match="--meter machine"):
        lives(log, 10)
    assert "--meter machine" in check(log, fail_at=10).verdict
    assert check(log, fail_at=10, meter="machine").verdict == "Nothing here needs an answer."
    assert lives(log, 10, meter="machine").age.tolist() == lives("plain", 10).age.tolist()
    assert lives(log, 10, meter="part").age.min() == 5000


def test_clean_simulated_logs_seldom_stop():
    rng = np.random.default_rng(0)
    logs = [truth.log(units, rng) for truth in TRUTHS.values() for units in (3, 4, 5, 6, 8, 12, 20, 40, 80)]
    assert sum(bool(kinds(check(log, fail_at=10))) for log in logs) < 0.01 * len(logs)


@pytest.mark.parametrize("limit", [0.9, 0.8, 0.6])
def test_nasas_cells_need_no_answer(limit):
    assert check(nasa.NASA_FILE, fail_at=limit, time="check", value="soh").findings.empty


@pytest.mark.parametrize(
    ("name", "limit"),
    [("alloy_a_crack", 1.6), ("gaas_laser", 10), ("virkler_crack", 49.8), ("severson_lfp_batch2", 0.88)],
)
def test_real_sets_need_no_answer(measured, name, limit):
    assert not kinds(check(measured(f"{name}.csv"), fail_at=limit))


def test_rested_batteries_are_not_new(measured):
    cells = pd.read_csv(measured("nasa_pcoe_battery.csv")).query("unit < 'B0020'")
    assert check(cells, fail_at=1.4, time="cycle").findings.empty


def test_advice_reads_a_log_as_its_plan_did(tmp_path):
    log = pd.read_csv(path("meter-restarts"))
    log["Hours"] = 100 * log.groupby("Asset").cumcount()
    plan(log, fail_at=10, accept="new-life", **COSTS).save(tmp_path / "plan.json")
    answering, silent = load_plan(tmp_path / "plan.json"), plan(path("clean"), fail_at=10, **COSTS)
    assert "4 positions and 12 lives" in answering.source.columns_used
    assert answering.cost_rate == pytest.approx(silent.cost_rate)
    young = log.groupby("Asset").head(-8)
    assert set(advise(answering, young)["action"]) == {"keep"}
    assert set(advise(silent, young)["action"]) == {"inspect"}
    assert set(advise(silent, young, accept="new-life")["action"]) == {"keep"}


@pytest.mark.parametrize("name", ["now-two-rows", "now-doubts"])
def test_units_in_doubt(name):
    now = in_service(read_readings(path(name), snapshot=True), limit=10, new_level=0, noise=0.01)
    assert (now.units["doubt"] != "").all()


def test_a_side_that_the_plan_did_not_know_is_asked_about():
    with pytest.raises(InputError, match="'Asset', 'Side'. Set --unit"):
        read_readings(path("now-sides"), snapshot=True, like=read_readings(path("clean")).source)


@pytest.mark.parametrize("answers", [{"accept": "spike"}, {"accept": "stray", "keep": ["stray"]}])
def test_impossible_answers(answers):
    with pytest.raises(InputError, match="either --accept or --keep"):
        check(path("plain"), **answers)


def test_the_check_command(tmp_path, capsys):
    log = pd.read_csv(path("first-zero")).replace({"P01": "=1+1", "P02": "<b>"})
    log.to_csv(tmp_path / "log.csv", index=False)
    command = ["check", str(tmp_path / "log.csv"), "--fail-at", "1.6"]
    main([*command, "--csv", "--report", str(tmp_path / "check.html")])
    listed = pd.read_csv(io.StringIO(capsys.readouterr().out))
    assert sorted(listed["line"]) == (log.index[log["Hours"] == 0] + 2).tolist()
    assert "'=1+1" in set(listed["unit"]) and set(listed["kind"]) == {"stray"}
    page = (tmp_path / "check.html").read_text()
    assert "&lt;b&gt;" in page and "<b>" not in page and "image/svg" in page
    main([*command, "--json", "--accept", "all"])
    found = json.loads(capsys.readouterr().out)
    assert [each["role"] for each in found["columns"]] == ["unit", "time", "value"]
    assert len(found["lives"]) == 12 and {each["answer"] for each in found["findings"]} == {"accepted"}
