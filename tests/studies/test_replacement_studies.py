import numpy as np
import pandas as pd
import pytest

from helpers.data import Readings
from helpers.degradation import Wiener
from helpers.degradation.gp import fit_gp
from helpers.errors import InputError
from helpers.replacement import Problem, renewal_cost, solve_gprl
from helpers.studies import load_record
from helpers.studies.replacement import dimensions, severson, trial
from helpers.studies.runner import Runner


def test_a_recorded_wiener_trial_repeats():
    record, name = load_record("wiener"), "Speeding up"
    again = trial(record["settings"]["cases"][name], 100, record["settings"]["seeds"][0])
    assert again == pytest.approx(record["trials"][name][0], abs=1e-5)


def test_a_trial_prices_its_threshold_against_the_known_optimum():
    """The paper's problem, whose optimum by quadrature is 534.684 for a replacement cost of 10,000."""
    case = {"drift": 0.01, "sigma": 0.001 * 50**0.5, "growth": 0, "limit": 0.2, "failure_ratio": 1.3}
    few, many = (trial(case | {"interval": 1, "steps": 20}, paths, seed=77) for paths in (2, 100))
    truth, problem = Wiener(0.01, case["sigma"]), Problem(0.2, 1e4, 1.3e4)
    learnt = solve_gprl(fit_gp(Readings.from_paths(truth.sample_paths(2, 20, seed=77))), problem)
    cost = renewal_cost(truth, problem, learnt.threshold)
    assert few["regret"] == pytest.approx(cost / 534.684 - 1, abs=3e-5)
    assert many["regret"] < 0.002 and abs(many["predicted"]) < 0.05


def test_dimensions_runs_and_every_policy_is_near_the_optimum(tmp_path):
    two = dimensions(Runner(tmp_path, quick=True))["machines"][0]
    for name in ("gprl", "learnt", "grid", "rule"):
        assert two[name]["cost"] == pytest.approx(two["optimum"], rel=0.03)


def test_severson_finds_that_only_a_linear_mean_extrapolates_a_level(tmp_path):
    capacity = 1.1 - np.cumsum(np.random.default_rng(0).normal(1e-3, 1e-4, 400))
    capacity[70] = 3  # an impossible spike
    cell = pd.DataFrame({"unit": "a", "cycle": np.arange(400), "capacity_ah": capacity})
    cell.to_csv(tmp_path / "cell.csv", index=False)
    (errors,) = severson(Runner(tmp_path, quick=True, data=tmp_path / "cell.csv"))["errors"]
    zero, constant, linear = errors["level"][:3]
    assert linear < min(zero, constant, errors["no_change"]) < 1e-5


def test_severson_names_what_is_wrong_with_its_data(tmp_path):
    with pytest.raises(InputError, match="--data"):
        severson(Runner(tmp_path))
    (tmp_path / "other.csv").write_text("a,b\n1,2\n")
    with pytest.raises(InputError, match="capacity_ah"):
        severson(Runner(tmp_path, data=tmp_path / "other.csv"))
