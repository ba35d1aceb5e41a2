import io
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, stats

from helpers.errors import InputError
from helpers.planning import advise, load_plan, plan
from helpers.planning.fit.calibration import Calibration
from helpers.planning.present import tables
from helpers.planning.records import Outlook

RELEASED = Path(__file__).with_name("plan-version-1.json")  # as first released: never regenerate it
LOGS = Path(__file__).parents[1] / "data" / "logs"
DOUBTFUL = LOGS.with_name("doubtful")
QUICK = {"fail_at": 10, "replace_cost": 20, "failure_cost": 100, "model": "gamma", "resamples": 20}
NOW = pd.DataFrame({"unit": ["new", "=1+1", "worn", "broken"], "wear_mm": [0, 8.0, 9.6, 10.4]})


@pytest.fixture(scope="module")
def simple(pumps):
    return plan(pumps, **QUICK, every=300)


def test_units_come_in_order_of_urgency(simple):
    advice = advise(simple, NOW.assign(wear_mm=[0, 7.0, 9.6, 10.4]))
    assert list(advice.unit) == ["broken", "worn", "=1+1", "new"]
    assert list(advice.action) == ["replace", "replace", "keep", "keep"]
    assert list(advice.failed) == [True, False, False, False]
    assert advice.inspect_in.tolist()[2:] == [300, 300]


def test_the_remaining_life_matches_the_gamma_distribution(simple):
    simple = simple.model_copy(update={"calibration": Calibration(), "outlook": Outlook()})
    row, step = advise(simple, NOW).set_index("unit").loc["=1+1"], simple.process.increment(0.0)

    def failed_by(time):
        return stats.gamma(step.shape * time, scale=1 / step.rate).sf(2)

    points = [optimize.brentq(lambda t, q=q: failed_by(t) - q, 1, 1e4) for q in (0.05, 0.5, 0.95)]
    assert row.failure_chance == pytest.approx(failed_by(300))
    assert [row.remaining_life_low, row.remaining_life, row.remaining_life_high] == pytest.approx(
        points, rel=1e-3
    )


def test_life_intervals_hold_for_noisy_units_of_mixed_rates():
    rng = np.random.default_rng(0)
    true = (rng.lognormal(0, 0.3, (600, 1)) * rng.gamma(4, 0.1, (600, 120))).cumsum(axis=1)
    true -= true[:, :1]
    read = pd.DataFrame(rng.normal(true, 0.2).T).rename_axis("time").add_prefix("u").reset_index()
    fitted = plan(read.iloc[:25, :101], **QUICK, effects="rates,noise")
    advice = advise(fitted, read.iloc[:9]).set_index("unit").loc[read.columns[1:]]
    life = np.array([np.interp(10, path, np.arange(120)) for path in true]) - 8
    assert 0.85 < ((advice.remaining_life_low < life) & (life < advice.remaining_life_high)).mean() < 0.95


def test_only_the_current_life_of_a_log_is_advised(simple):
    hours, wear = [0, 900, 1800, 1900, 2200], [0, 4.4, 9.1, 0.3, 1.9]
    log = pd.DataFrame(
        {"unit": "P1", "hours": hours, "wear_mm": wear, "status": ["", "", "replaced", "", ""]}
    )
    advice = advise(simple, log)
    assert advice[["unit", "action", "next_inspection"]].to_numpy().tolist() == [["P1", "keep", 2500]]


def test_dated_readings_get_dated_inspections(pumps, simple):
    dates = pd.Timestamp("2024-01-01") + pd.to_timedelta(pumps.hours // 100 * 7, "D")
    dated = pumps.assign(date=dates).drop(columns="hours")
    advice = advise(plan(dated, **QUICK), dated[dated.date <= "2024-01-29"])
    assert set(advice.next_inspection) == {pd.Timestamp("2024-02-05")}
    with pytest.raises(InputError, match="hours"):
        advise(simple, dated)


def test_readings_in_other_units_are_refused(simple):
    with pytest.raises(InputError, match="same units"):
        advise(simple, NOW.assign(wear_mm=NOW.wear_mm * 1000))


def test_names_stay_text_in_every_format(simple):
    advice = advise(simple, NOW)
    assert "'=1+1" in set(pd.read_csv(io.StringIO(tables.as_csv(advice))).unit)
    assert "=1+1" in [row["unit"] for row in json.loads(tables.as_json(advice))["units"]]
    assert "=1+1" in tables.as_table(advice)


def test_a_saved_plan_comes_back_whole(simple, tmp_path):
    simple.save(tmp_path / "plan.json")
    assert load_plan(tmp_path / "plan.json") == simple
    assert [path.name for path in tmp_path.iterdir()] == ["plan.json"]


def test_a_released_plan_opens_whole_and_follows_its_schedule():
    stored, released = json.loads(RELEASED.read_text()), load_plan(RELEASED)
    assert stored.items() <= json.loads(released.to_json()).items()
    bands = stored["schedule"]["bands"]
    readings = pd.DataFrame({"unit": ["a", "b"], "wear_mm": [bands[2]["until"] - 1e-6, bands[-1]["until"]]})
    advice = advise(released, readings).set_index("unit")
    assert (advice.inspect_in["a"], advice.action["b"]) == (bands[2]["wait"], "replace")


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda text: text[:200], "not a whole plan"),
        (lambda text: "[1, 2]", "not a whole plan"),
        (lambda text: text.replace('"version": 1', '"version": 99'), "Upgrade"),
        (lambda text: text.replace('"interval": ', '"interval": -', 1), "damaged: interval"),
    ],
)
def test_a_damaged_plan_is_refused(tmp_path, damage, cause):
    (tmp_path / "plan.json").write_text(damage(RELEASED.read_text()))
    with pytest.raises(InputError, match=cause):
        load_plan(tmp_path / "plan.json")


def test_the_second_format_opens_whole_and_keeps_its_rules():
    path = RELEASED.with_name("plan-version-2.json")  # never regenerate this either
    stored, released = json.loads(path.read_text()), load_plan(path)
    assert stored.items() <= json.loads(released.to_json()).items()
    now = pd.DataFrame({"unit": ["a", "b"], "site": ["north", "south"], "hours": 900, "wear": [2.0, 9.0]})
    assert advise(released, now).set_index("unit").action.to_dict() == {"a": "keep", "b": "replace"}


def test_the_third_format_opens_whole_and_keeps_its_rules():
    path = RELEASED.with_name("plan-version-3.json")  # nor this
    stored, released = json.loads(path.read_text()), load_plan(path)
    assert stored.items() <= json.loads(released.to_json()).items()
    now = pd.DataFrame({"unit": ["a", "b"], "site": ["north", "south"], "hours": 3500, "wear_mm": [5.0, 9.0]})
    assert advise(released, now).set_index("unit").action.to_dict() == {"a": "keep", "b": "replace"}
    assert "a year" in str(released)


def test_a_released_plan_prints_reports_and_survives_saving(tmp_path):
    released = load_plan(RELEASED)
    released.save(tmp_path / "again.json")
    released.report(tmp_path / "plan.html")
    assert load_plan(tmp_path / "again.json") == released
    assert "8.72062145 or more" in (tmp_path / "plan.html").read_text(encoding="utf-8")


@pytest.mark.parametrize(("offset", "sign"), [(0, 1), (21.37, -1)])
def test_the_printed_threshold_is_the_one_applied(pumps, offset, sign):
    result = plan(
        pumps.assign(wear_mm=offset + sign * pumps.wear_mm), **QUICK | {"fail_at": offset + sign * 10}
    )
    printed = float(str(result).split(" reads ")[1].split()[0])
    advice = advise(
        result, pd.DataFrame({"unit": ["at", "short"], "wear_mm": [printed, printed - sign * 1e-6]})
    )
    assert advice.set_index("unit").action.to_dict() == {"at": "replace", "short": "keep"}


@pytest.fixture(scope="module")
def plans():
    limits = {"clean": 10, "clean-falling": 1.6, "clean-walls": 8, "own-limits": "T-min"}
    return {
        name: plan(LOGS / f"{name}.csv", fail_at=at, replace_cost=1, failure_cost=5)
        for name, at in limits.items()
    }


@pytest.mark.parametrize(
    ("planned", "now", "units", "actions"),
    [
        ("clean", "now-dip", ["A7"], {"replace", "inspect"}),
        ("clean", "now-zero", ["A7"], {"replace", "inspect"}),
        ("clean", "now-restart", ["A7"], {"replace"}),
        ("clean-walls", "now-overdue", ["CML-12"], {"replace", "inspect"}),
        ("clean-walls", "campaign", ["CML-12"], {"replace", "inspect"}),
        ("clean-falling", "doubled", ["P01", "P02"], {"replace", "inspect"}),
        ("own-limits", "own-limits", ["CML-01", "CML-02"], {"replace"}),
    ],
)
def test_awkward_logs_never_get_a_wrong_keep(plans, planned, now, units, actions):
    advice = advise(plans[planned], LOGS / f"{now}.csv").set_index("unit")
    assert set(advice.action[units]) <= actions
    assert (advice.reason[advice.action == "inspect"] != "").all()
    assert advice.index[0] in units or now in ("doubled", "own-limits")


@pytest.mark.parametrize(
    ("log", "limit", "twin"),
    [("installed", 10, "clean"), ("first-zero", 1.6, "clean-falling"), ("survey", 8, "clean-walls")],
)
def test_awkward_logs_cost_what_their_clean_twins_do(plans, log, limit, twin):
    result = plan(LOGS / f"{log}.csv", fail_at=limit, replace_cost=1, failure_cost=5, accept="stray")
    assert (result.units, result.cost_rate) == (12, pytest.approx(plans[twin].cost_rate, rel=0.03))


def test_a_faint_slowing_is_not_carried_beyond_the_data(plans):
    shorter = plan(LOGS / "campaign.csv", fail_at=8, replace_cost=1, failure_cost=5, accept="round")
    assert shorter.cost_rate == pytest.approx(plans["clean-walls"].cost_rate, rel=0.07)


def test_a_threshold_has_no_more_figures_than_the_readings(plans):
    assert (plans["clean-walls"].gauge_step, plans["clean-walls"].threshold) == (
        0.01,
        round(plans["clean-walls"].threshold, 2),
    )


def test_advice_is_for_one_date(plans):
    walls, log = plans["clean-walls"], pd.read_csv(LOGS / "clean-walls.csv")
    then = advise(walls, log, as_of="2020-03-13")
    pd.testing.assert_frame_equal(then, advise(walls, log[log.Date <= "2020-03-13"]))
    assert set(then.action) == {"keep"}
    assert "keep" not in set(advise(walls, log, as_of="2025-01-01").action)
    assert ":" not in tables.as_table(then)
    with pytest.raises(InputError, match="not a date"):
        advise(walls, log, as_of="01/02/2024")


@pytest.mark.parametrize("seed", range(3))
def test_a_row_is_its_own_and_worse_readings_are_never_safer(plans, seed):
    walls, rng = plans["clean-walls"], np.random.default_rng(seed)
    log = pd.read_csv(LOGS / "clean-walls.csv").rename(columns={"Thickness (mm)": "value"})
    own = log[log.Asset == f"CML-{rng.integers(1, 13):02}"]
    alone, together = advise(walls, own), advise(walls, log)
    pd.testing.assert_frame_equal(alone, together[together.unit == alone.unit[0]].reset_index(drop=True))
    losses = np.sort(rng.uniform(0, 3, 6))
    rows = pd.concat(
        [advise(walls, own.assign(value=own.value - loss * (own.Date == own.Date.max()))) for loss in losses]
    )
    assert rows.failure_chance.round(9).is_monotonic_increasing
    assert rows.remaining_life.is_monotonic_decreasing
    assert (rows.action != "keep").is_monotonic_increasing


def test_usage_turns_hours_into_dates(pumps):
    result = plan(pumps, **QUICK, lead_time=200)
    now = pd.DataFrame({"unit": ["slow", "busy"], "hours": 1000, "wear_mm": 5.0, "daily": [5, 20]})
    advice = advise(result, now, usage="daily", as_of="2024-01-01").set_index("unit")
    # At 0.5 mm in 100 hours, the threshold is first read past at this inspection.
    order_in = 100 * np.ceil((result.recommended.threshold - 5) / (100 * result.wear.speed[0]))
    assert advice.replace_in.tolist() == [order_in + 200] * 2
    assert advice.order_by.tolist() == [1000 + order_in] * 2
    assert (
        (advice.order_date - pd.Timestamp("2024-01-01")).dt.days
        == order_in / now.set_index("unit").daily[advice.index]
    ).all()


def test_units_of_several_sizes_are_judged_by_their_margins(plans):
    log, column = pd.read_csv(LOGS / "clean-walls.csv"), "Thickness (mm)"
    thicker = log.Asset.map({"CML-03": 8, "CML-07": -4, "CML-12": -4}).fillna(0)
    sized = log.assign(**{column: log[column] + thicker, "T-min": 8 + thicker})
    result, same_size = plan(sized, fail_at="T-min", replace_cost=1, failure_cost=5), plans["clean-walls"]
    assert result.cost_rate == pytest.approx(same_size.cost_rate, rel=0.01)
    columns = ["unit", "action", "remaining_life"]
    pd.testing.assert_frame_equal(advise(result, sized)[columns], advise(same_size, log)[columns], rtol=0.02)


def doubtful_plan(name, **options):
    return plan(DOUBTFUL / f"{name}.csv", **{"replace_cost": 1, "failure_cost": 5, "resamples": 20} | options)


def paths(levels, hours=100):
    """A log from an array of shape (units, readings), with NaN after each unit's last."""
    unit, step = np.nonzero(~np.isnan(levels))
    return pd.DataFrame({"unit": unit, "hours": hours * step, "wear_mm": levels[unit, step]})


def in_order(advice):
    return advice.sort_values("unit", key=lambda names: names.astype(int), ignore_index=True)


def test_a_pin_that_speeds_up_is_replaced_and_scrapped_pins_stay_scrapped():
    pins = doubtful_plan("pins", fail_at=2.5, failure_cost=20)
    row = advise(pins, DOUBTFUL / "now-pin-speeds-up.csv").iloc[0]
    assert row.action == "replace"
    assert "0.26 per 500 hours lately, against 0.11 over its life" in row.reason
    assert row.remaining_life == pytest.approx(500 * 0.29 / 0.25, rel=0.2)
    assert sorted(advise(pins, DOUBTFUL / "pins.csv").unit) == [f"PIN-{i:03}" for i in range(23, 31)]


def test_pipes_that_speed_up_are_not_kept_and_a_circuit_is_judged_as_in_the_survey():
    pipes = doubtful_plan("pipes", fail_at="T-min (mm)")
    survey = advise(pipes, DOUBTFUL / "now-pipes-speed-up.csv").set_index("unit")
    assert survey.action[["A", "C", "D"]].tolist() == ["replace", "keep", "replace"]
    circuit = advise(pipes, DOUBTFUL / "now-one-circuit.csv").set_index("unit")
    pd.testing.assert_frame_equal(circuit, survey.loc[circuit.index], check_dtype=False)


def test_wear_that_triples_beyond_the_log_costs_little_more_than_the_best_threshold():
    def fleet(units, knee):
        levels, rng = np.zeros((units, 40)), np.random.default_rng(units)
        for step in range(39):
            levels[:, step + 1] = levels[:, step] + rng.gamma(5, 0.08, units) * (
                1 + 2 * (levels[:, step] > knee)
            )
        return levels

    def cost(levels, due):
        end = (due | (levels >= 10)).argmax(axis=1)
        return (1 + 4 * np.mean(levels[np.arange(len(end)), end] >= 10)) / end.mean()

    def followed(levels):
        unit, step = np.nonzero((levels > 6) & (levels < 10))
        pieces = np.where(np.arange(40) <= step[:, None], levels[unit], np.nan)
        due = np.zeros(levels.shape, bool)
        due[unit, step] = in_order(advise(cautious, paths(pieces))).action == "replace"
        return cost(levels, due)

    logged, tripling, steady = fleet(30, np.inf), fleet(400, 6), fleet(300, np.inf)
    cautious = plan(paths(np.where(logged < 5, logged, np.nan)), **QUICK)
    best = min(cost(tripling, tripling >= level) for level in np.arange(6, 10, 0.1))
    assert followed(tripling) < 1.2 * best < cost(tripling, tripling >= cautious.threshold)
    assert followed(steady) < 1.02 * cost(steady, steady >= cautious.threshold)


def test_a_large_step_counts_for_more_at_levels_that_the_log_has_not_seen():
    wear = np.random.default_rng(0).gamma(5, 0.08, (30, 40)).cumsum(axis=1)
    now, actions = paths(np.append(0.4 * np.arange(19), 8.2)[None]), []  # its last step has a chance of 0.5%
    for top in (5, 10.5):
        result = plan(paths(np.where(wear < top, wear - wear[:, :1], np.nan)), **QUICK, rule="threshold")
        actions += list(advise(result, now).action)
    assert actions == ["replace", "keep"]


@pytest.fixture(
    scope="module",
    params=[
        {"rule": "threshold"},
        {"rule": "history", "lead_time": 100},
        {"rule": "age"},
        {"rule": "age", "detect": "immediate"},
        {"rule": "run-to-failure"},
        {"rule": "threshold", "schedule": True, "inspect_cost": 1, "detect": "immediate"},
        "a history rule with a schedule, as version 2 could hold",
    ],
    ids=str,
)
def any_rule(request):
    rng = np.random.default_rng(0)
    true = (rng.lognormal(0, 0.25, (15, 1)) * rng.gamma(4, 0.125, (15, 25))).cumsum(axis=1)
    log, options = paths(rng.normal(true - true[:, :1], 0.1)), QUICK | {"effects": "rates,noise"}
    if isinstance(request.param, dict):
        return plan(log, **options, **request.param)
    result = plan(log, **options, rule="threshold", schedule=True, inspect_cost=1, detect="immediate")
    history = result.recommended.model_copy(update={"rule": "history", "risk": 0.004, "threshold": None})
    return result.model_copy(update={"recommended": history})


def test_a_worse_reading_never_gets_milder_advice_and_a_likely_failure_is_never_kept(any_rule):
    rng, levels = np.random.default_rng(1), np.full((20, 60, 20), np.nan)
    for variants, steps in zip(levels, rng.integers(1, 19, 20), strict=True):
        past = np.append(0, rng.gamma(4, rng.uniform(0.5, 2) / 8, steps - 1).cumsum())
        variants[:, :steps] = past * min(1, 9 / (past[-1] + 0.1))
        variants[:, steps] = np.linspace(variants[0, steps - 1] + 0.01, 10.5, 60)
    alone = pd.DataFrame({"unit": range(60), "wear_mm": np.linspace(0.1, 10.5, 60)})
    for log in (paths(levels.reshape(-1, 20)), alone):
        advice = in_order(advise(any_rule, log))
        severity = advice.action.map({"keep": 0, "inspect": 1, "replace": 2}).to_numpy().reshape(-1, 60)
        assert (np.diff(severity) >= 0).all()
        assert (severity[:, -1] == 2).all() and (severity[:, 0] == 0).any()
        assert advice.failure_chance[advice.action == "keep"].max() <= 0.5
        assert (advice.reason[advice.action == "inspect"] != "").all()


def test_a_threshold_does_not_keep_a_unit_that_is_known_to_be_fast():
    rates = doubtful_plan("rates", fail_at=10, rule="threshold")
    assert set(advise(rates, DOUBTFUL / "now-fast.csv").action) == {"replace"}
    # Steps of 1.4 fit this model, so only the chance of failing can tell.
    row = advise(rates, paths(np.linspace(0, rates.threshold - 0.01, 7)[None])).iloc[0]
    assert (row.action, row.reason) == ("replace", "the rule would keep it, but it is too likely to fail")


@pytest.mark.parametrize(("name", "limit"), [("grades", 5), ("whole-mm", 10)])
def test_a_coarse_gauge_is_followed_to_its_threshold(name, limit):
    log = pd.read_csv(DOUBTFUL / f"{name}.csv")
    pieces = log.merge(log[["unit", "hours"]].rename(columns={"hours": "cut"})).query("hours <= cut")
    pieces = pieces.assign(unit=pieces.unit + pieces.cut.astype(str))[log.columns]
    advice = advise(doubtful_plan(name, fail_at=limit), pieces)
    assert ((advice.action == "replace") == (advice.last_reading >= limit - 1)).all()
    assert (advice.failed == (advice.last_reading >= limit)).all()
    assert advice.reason.str.contains("faster").mean() < 0.02


def test_a_gauge_that_has_just_stuck_is_inspected(simple):
    levels = np.minimum(0.5 * np.arange(13), [[5.0], [5.5], [6]])
    assert in_order(advise(simple, paths(levels))).action.tolist() == ["inspect", "keep", "keep"]


def test_a_unit_that_is_read_in_inches_is_inspected_and_a_slow_one_is_kept(simple):
    levels = 0.5 * np.arange(13) / np.array([[25.4], [2]])
    assert in_order(advise(simple, paths(levels))).action.tolist() == ["inspect", "keep"]


def test_a_slow_unit_is_not_held_to_the_lives_of_a_fleet_that_the_model_fits():
    row = advise(doubtful_plan("plain", fail_at=10), paths(np.linspace(0, 7, 23)[None])).iloc[0]
    assert row.remaining_life > 500  # three more millimetres, at the fleet's half in 100 hours


def test_the_plan_and_the_advice_give_one_half_remaining_life():
    result = doubtful_plan("two-kinds", fail_at=1)
    new = advise(result, pd.DataFrame({"unit": ["new"], "hours": 0, "wear": 0.0}))
    stated = float(str(result).split("at most this: ")[1].split()[0].replace(",", ""))
    assert stated == pytest.approx(new.half_remaining_life[0], rel=0.03)


def test_no_life_is_stated_far_beyond_what_the_log_shows():
    rng = np.random.default_rng(0)
    wear = (rng.lognormal(0, 0.8, (30, 1)) * rng.gamma(4, 0.02, (30, 30))).cumsum(axis=1)
    log = paths(wear - wear[:, :1], hours=1).rename(columns={"hours": "years"})
    advice = advise(plan(log, **QUICK, effects="rates"), log)
    assert advice.remaining_life_high.max() == advice.remaining_life.max() == 100
    assert "over 100" in tables.as_table(advice)
