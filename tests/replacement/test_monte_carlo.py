from dataclasses import dataclass, replace

import numpy as np
import pytest
from scipy import integrate, stats

from helpers.degradation import Wiener
from helpers.errors import InputError
from helpers.replacement import Problem, best_age, renewal_cost, simulate_ages, simulate_thresholds

WEAR, PAPER = Wiener(0.01, 0.001 * 50**0.5), Problem(0.2, 10_000, 13_000)


@dataclass(frozen=True)
class Hidden(Wiener):
    noise: float = 0.01
    rate_spread: float = 0.3


@pytest.mark.parametrize(
    ("wear", "options"),
    [
        (WEAR, {}),
        (WEAR, {"interval": 3, "inspect_cost": 200, "downtime_cost": 4_000}),
        (WEAR, {"interval": 3, "inspect_cost": 200, "detect": "immediate"}),
        (Hidden(0.01, 0.005), {}),
    ],
)
def test_thresholds_against_the_renewal_equation(wear, options):
    problem, thresholds = replace(PAPER, **options), np.array([0.1, 0.17, 0.183, 0.19, np.inf])
    search = simulate_thresholds(wear, problem, thresholds, units=30_000)
    assert (abs(search.cost_rate - renewal_cost(wear, problem, thresholds)) < 4 * search.standard_error).all()


def test_the_standard_error_matches_the_scatter_between_seeds():
    searches = [simulate_thresholds(WEAR, PAPER, 0.183, units=300, seed=seed) for seed in range(100)]
    scatter = np.std([search.cost_rate for search in searches])
    assert np.mean([search.standard_error for search in searches]) == pytest.approx(scatter, rel=0.2)


def test_common_random_numbers_find_the_best_threshold():
    search = simulate_thresholds(WEAR, PAPER, np.arange(150, 200) / 1000, units=30_000)
    assert search.settings[search.best] == pytest.approx(0.1837, abs=0.001)


def test_age_replacement_against_the_inverse_gaussian_life():
    problem = replace(PAPER, failure_cost=30_000, detect="immediate")
    life = stats.invgauss(20 / 800, scale=800)  # mean H / drift, shape H² / σ²
    exact = [(10_000 + 20_000 * life.cdf(age)) / integrate.quad(life.sf, 0, age)[0] for age in range(10, 25)]
    search = simulate_ages(WEAR, problem, np.arange(10, 25), units=10_000)
    assert search.cost_rate == pytest.approx(exact, rel=0.015)
    assert best_age(WEAR, problem, units=10_000).age == 10 + np.argmin(exact)


def test_no_age_pays_when_failure_is_no_dearer():
    best = best_age(WEAR, replace(PAPER, failure_cost=10_000))
    assert best.age == np.inf
    assert best.cost_rate == pytest.approx(10_000 / 20.72, rel=0.005)


def test_a_missing_threshold_is_refused():
    with pytest.raises(InputError):
        simulate_thresholds(WEAR, PAPER, np.nan)
