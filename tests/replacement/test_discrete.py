import numpy as np
import pytest
from scipy import optimize, sparse

from helpers.data import Readings, nasa_cells
from helpers.degradation import Wiener
from helpers.errors import ConvergenceError, InputError
from helpers.replacement import Problem, Sweeps, markov_test, solve_discrete, solve_mdp


@pytest.mark.parametrize("leap", [True, False])
def test_tijms_maintenance_example(leap):
    """Tijms, A First Course in Stochastic Models, example 6.1.1. The last state is a repair's second day."""
    chains = np.zeros((2, 6, 6))
    chains[0, :4, :5] = [
        [0.9, 0.1, 0, 0, 0],
        [0, 0.8, 0.1, 0.05, 0.05],
        [0, 0, 0.7, 0.1, 0.2],
        [0, 0, 0, 0.5, 0.5],
    ]
    chains[0, 4, 5] = chains[0, 5, 0] = chains[1, :, 0] = 1
    costs = np.array([[0, 0, 0, 0, 10, 0], [np.inf, 7, 7, 5, np.inf, np.inf]])
    actions, iteration = solve_mdp(chains, costs, Sweeps(leap=leap))
    assert actions.tolist() == [0, 0, 0, 1, 0, 0]
    assert iteration.gain == pytest.approx(95 / 219)
    low, high = iteration.history.T
    assert (low <= 95 / 219 + 1e-12).all() and (high >= 95 / 219 - 1e-12).all()


def test_a_periodic_chain_needs_damping():
    ring, costs = np.roll(np.eye(4), 1, axis=1)[None], np.array([[0, 0, 0, 8.0]])
    assert solve_mdp(ring, costs, Sweeps(leap=False))[1].gain == pytest.approx(2)
    with pytest.raises(ConvergenceError):
        solve_mdp(ring, costs, Sweeps(leap=False, damping=0, most=500))


@pytest.mark.parametrize(
    ("limit", "threshold", "cost", "papers"),
    [(0.2, 0.18, 1422, 0.16), (0.3, 0.28, 823, 0.26), (0.4, 0.36, 637, 0.34)],
)
def test_the_nasa_cells(limit, threshold, cost, papers):
    best = solve_discrete(nasa_cells(), Problem(limit, 10_000, 13_000), width=0.02)
    assert (best.threshold, round(best.cost_rate)) == (pytest.approx(threshold), cost)
    assert best.threshold - 0.02 == pytest.approx(papers)  # the last bin that is kept


def test_empty_and_stuck_bins_borrow_the_common_jumps():
    paths = np.array([[0.5, 1.5, 2.5, 2.6]])  # nothing leaves bin 2, and bins 3 and 4 are empty
    best = solve_discrete(Readings.from_paths(paths), Problem(5, 1, 9, inspect_cost=0.1), width=1)
    assert best.threshold == 4
    assert best.cost_rate == pytest.approx(0.1 + 1 / (1 + 1 + 1.5 + 1.5))


@pytest.mark.parametrize(("memory", "rejects"), [(0, False), (0.8, True)])
def test_the_markov_test_tells_memory_from_none(memory, rejects):
    jumps = np.random.default_rng(0).integers(1, 3, (300, 20))
    repeats = np.random.default_rng(1).random(jumps.shape) < memory
    for step in range(1, 20):
        jumps[:, step] = np.where(repeats[:, step], jumps[:, step - 1], jumps[:, step])
    p_values = markov_test(Readings.from_paths(jumps.cumsum(axis=1)), width=1, top=20)["p_value"][4:18]
    assert (p_values < 0.001).tolist() == [rejects] * 14


@pytest.mark.parametrize(
    ("options", "width"),
    [
        ({"detect": "immediate"}, 1),
        ({"downtime_cost": 1}, 1),
        ({"lead_time": 1}, 1),
        ({"interval": 3}, 1),
        ({}, 0),
        ({}, 20),
    ],
)
def test_refusals(options, width):
    readings = Readings.from_paths(Wiener(1, 0.3).sample_paths(5, 12))
    with pytest.raises(InputError):
        solve_discrete(readings, Problem(10, 1, 3, **options), width=width)


@pytest.mark.parametrize("seed", range(20))
def test_random_sparse_problems_against_linear_programming(seed):
    """The first action often splits the states into groups that never meet. The second joins them."""
    rng, n = np.random.default_rng(seed), 8
    chains = rng.random((3, n, n)) * (rng.random((3, n, n)) < 0.1) + 0.1 * np.eye(n)
    chains[1] += np.roll(np.eye(n), 1, axis=1)
    chains /= chains.sum(axis=2, keepdims=True)
    costs = rng.integers(0, 9, (3, n)) + np.array([[0], [4], [0]])
    balance = np.vstack([np.hstack([np.eye(n) - chain.T for chain in chains]), np.ones(3 * n)])
    optimum = optimize.linprog(costs.ravel(), A_eq=balance, b_eq=np.eye(n + 1)[-1]).fun
    given = chains.tolist() if seed % 2 else [sparse.coo_matrix(chain) for chain in chains]
    assert solve_mdp(given, costs.tolist())[1].gain == pytest.approx(optimum, rel=1e-5, abs=1e-9)


def test_a_large_sparse_chain():
    n = 50_000  # dense, it would take 20 GB
    onward = sparse.eye_array(n, k=1) + sparse.coo_array(([1], ([n - 1], [n - 1])), shape=(n, n))
    back = sparse.coo_array((np.ones(n), (np.arange(n), np.zeros(n, dtype=int))), shape=(n, n))
    assert solve_mdp([(onward + back) / 2], [np.arange(n) == 0])[1].gain == pytest.approx(0.5)


@pytest.mark.parametrize(
    ("second", "costs", "message"),
    [
        ([[0.5, 0.4], [1, 0]], [[0, 0], [1, 1]], "Row 0 of the matrix for action 1 sums to 0.9"),
        ([[1, 0], [1.5, -0.5]], [[0, 0], [1, 1]], "Row 1 of the matrix for action 1 .* least entry is -0.5"),
        ([[1, 0], [np.nan, 0]], [[0, 0], [1, 1]], "Row 1 of the matrix for action 1"),
        ([[1, 0], [1]], [[0, 0], [1, 1]], "square"),
        ([[1, 0], [1, 0]], [0, 1], "shape"),
        ([[1, 0], [1, 0]], [[0, np.inf], [1, np.inf]], "State 1"),
        ([[1, 0], [1, 0]], [[np.nan, 0], [1, 1]], "State 0"),
    ],
)
def test_a_faulty_mdp_is_named(second, costs, message):
    with pytest.raises(InputError, match=message):
        solve_mdp([[[0, 1], [0, 1]], second], costs)


def test_a_barred_action_needs_no_chances():
    actions, iteration = solve_mdp([[[0, 1], [0, 0]], [[0, 0], [1, 0]]], [[1, np.inf], [np.inf, 5]])
    assert actions.tolist() == [0, 1] and iteration.gain == pytest.approx(3)


def test_the_cost_is_per_unit_of_time():
    regular = Readings.from_paths(np.arange(6.0)[None], dt=10)
    assert solve_discrete(regular, Problem(5, 8, 99, interval=10), width=1).cost_rate == pytest.approx(8 / 40)
