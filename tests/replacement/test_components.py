from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

from helpers.data import Readings
from helpers.degradation import Wiener
from helpers.errors import InputError
from helpers.replacement import (
    Components,
    Problem,
    Sweeps,
    fit_components,
    renewal_cost,
    simulate_components,
    solve_gprl,
    solve_system,
)
from helpers.studies.replacement import lattice_optimum, machine, measure, rule

TWO = machine(2)


@pytest.mark.parametrize("form", ["state", "action"])
def test_two_parts_against_a_fine_lattice(form):
    solved = solve_system(TWO, TWO.axes(points=30), form=form, sweeps=Sweeps(leap=False))
    assert solved.iteration.gain == pytest.approx(lattice_optimum(TWO, 100), rel=0.004)


@pytest.mark.parametrize("form", ["state", "action"])
def test_leaps_end_where_sweeps_do(form):
    leapt, swept = (solve_system(TWO, TWO.axes(), form=form, sweeps=Sweeps(leap=x)) for x in (True, False))
    assert leapt.iteration.gain == pytest.approx(swept.iteration.gain, rel=1e-5)
    assert len(leapt.iteration.history) < len(swept.iteration.history) / 5


def test_without_a_set_up_cost_unlike_parts_are_separate_problems():
    wear = [Wiener(0.1, 0.05), Wiener(30, 12), Wiener(2e-4, 1e-4)]
    problems = [Problem(1, 1, 4), Problem(250, 3, 20, inspect_cost=0.1), Problem(2e-3, 2, 5, downtime_cost=9)]
    system = Components(wear, problems, np.eye(3), 0)
    apart = sum(solve_gprl(*pair).cost_rate for pair in zip(wear, problems, strict=True))
    assert solve_system(system, system.axes(12)).iteration.gain == pytest.approx(apart, rel=0.003)


def test_a_policy_fitted_from_paths_is_nearly_optimal():
    transitions, correlation = fit_components(measure(TWO, seed=5))
    assert correlation[0, 1] == pytest.approx(0.5, abs=0.06)
    fitted = Components(transitions, TWO.problems, correlation, TWO.setup_cost)
    policy = solve_system(fitted, fitted.axes()).renews
    assert simulate_components(TWO, policy).mean() == pytest.approx(lattice_optimum(TWO, 100), rel=0.005)
    assert policy(np.array([[0.1, 0.1], [1.2, 0.05], [0.9, 0.7]])).tolist() == [[0, 0], [1, 0], [1, 1]]


def test_the_simulation_against_the_renewal_equation():
    costs = simulate_components(machine(1), rule(np.array([0.9, 0.9])))
    exact = renewal_cost(TWO.transitions[0], Problem(1, 3, 8), 0.9)
    assert costs.mean() == pytest.approx(exact, abs=4 * stats.sem(costs))


@pytest.mark.parametrize(
    "change",
    [
        {"correlation": np.ones((2, 2))},
        {"correlation": np.eye(3)},
        {"setup_cost": -1},
        {"problems": [Problem(1, 1, 6), Problem(1, 1, 6, interval=2)]},
        {"problems": [Problem(1, 1, 6, detect="immediate")] * 2},
    ],
)
def test_refusals(change):
    with pytest.raises(InputError):
        replace(TWO, **change)


def test_a_lattice_too_large_for_memory_is_refused():
    with pytest.raises(InputError, match="memory"):
        solve_system(machine(4), machine(4).axes(points=40))


def test_the_simulated_cost_is_per_unit_of_time():
    slow = Components([Wiener(0.01, 0.01)], [Problem(1, 3, 8, interval=10)], np.eye(1), 0)
    exact = renewal_cost(slow.transitions[0], slow.problems[0], 0.9)
    assert simulate_components(slow, lambda levels: levels >= 0.9).mean() == pytest.approx(exact, rel=0.01)


def test_skewed_parts_keep_their_skew_and_their_correlation():
    shocks = np.random.default_rng(0).multivariate_normal([0, 0], TWO.correlation, (60, 20))
    paths = np.pad(stats.gamma(2, scale=0.04).ppf(stats.norm.cdf(shocks)).cumsum(1), ((0, 0), (1, 0), (0, 0)))
    wear, correlation = fit_components([Readings.from_paths(paths[..., i]) for i in range(2)])
    system = Components(wear, TWO.problems, correlation, 0)
    steps = system.step(np.full((20_000, 2), 0.5), np.random.default_rng(1).standard_normal((20_000, 2)))
    assert correlation[0, 1] == pytest.approx(0.5, abs=0.06)
    assert stats.skew(steps) == pytest.approx(2**0.5, rel=0.25)
    apart = sum(solve_gprl(*pair).cost_rate for pair in zip(wear, TWO.problems, strict=True))
    assert solve_system(system, system.axes(14)).iteration.gain == pytest.approx(apart, rel=0.01)
