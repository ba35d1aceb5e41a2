"""The studies of Part I: GPRL on simulated wear, the choice of a GP, and machines of several parts."""

import time
import tracemalloc
from collections.abc import Callable
from functools import reduce
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy import fft, optimize, stats

from helpers.arrays import Array
from helpers.data import Readings
from helpers.degradation import Wiener
from helpers.degradation.gp import GPTransition, fit_gp
from helpers.degradation.regression import KERNELS, MEANS, regress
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
from helpers.replacement.iteration import iterate
from helpers.studies.runner import Runner

# The wear rate is drift (1 + growth s / limit). Training paths have `steps` readings, one unit of time apart.
COLUMNS = ("drift", "sigma", "growth", "limit", "failure_ratio", "interval", "steps")
CASES = {
    "Paper, read every cycle": (2e-4, 1e-3, 0, 0.2, 1.3, 50, 1_000),
    "Paper, read every epoch": (0.01, 1e-3 * 50**0.5, 0, 0.2, 1.3, 1, 20),
    "Tiny scale": (2e-7, 1e-7, 0, 3e-6, 3, 1, 15),
    "Large scale, dear failure": (500, 400, 0, 20_000, 10, 1, 40),
    "Very noisy": (1, 2, 0, 25, 2, 1, 25),
    "Nearly regular": (1, 0.2, 0, 12.5, 2, 1, 13),
    "Speeding up": (2, 1.5, 2, 80, 3, 1, 24),
    "Slowing down": (0.06, 0.02, -0.6, 1, 3, 1, 28),
}


def trial(case: dict[str, Any], paths: int, seed: int) -> dict[str, float]:
    """How far the learnt threshold's true and predicted costs are above the optimum, as shares of it."""
    ends, problem = np.array([-1.0, 1.5]), Problem(case["limit"], 1, case["failure_ratio"], case["interval"])
    drift = case["drift"] * (1 + case["growth"] * ends)
    truth = GPTransition(case["limit"] * ends, drift, 0 * ends, case["sigma"])
    learnt = solve_gprl(
        fit_gp(Readings.from_paths(truth.sample_paths(paths, case["steps"], seed=seed))), problem
    )
    optimum, cost = renewal_cost(
        truth, problem, np.array([solve_gprl(truth, problem).threshold, learnt.threshold])
    )
    return {"regret": round(cost / optimum - 1, 6), "predicted": round(learnt.cost_rate / optimum - 1, 6)}


def wiener(runner: Runner) -> dict[str, Any]:
    """How much is lost by choosing a threshold from 100 simulated paths, rather than from the true wear."""
    cases = {name: dict(zip(COLUMNS, values, strict=True)) for name, values in CASES.items()}
    paths, seeds = (10, [1]) if runner.quick else (100, list(range(1, 21)))
    trials = {
        name: runner.map(trial, [{"case": case, "paths": paths, "seed": seed} for seed in seeds])
        for name, case in cases.items()
    }
    return {"settings": {"cases": cases, "paths": paths, "seeds": seeds}, "trials": trials}


CANDIDATES = [(mean, "squared-exponential") for mean in MEANS] + [("linear", k) for k in list(KERNELS)[1:]]
FIRST, FEWEST_CYCLES = 200, 350  # the steps of a cell to train on, and the cycles that it must outlast
SPIKE = 0.05  # a reading further than this share from the median of its neighbours is impossible


def errors(loss: list[float]) -> dict[str, Any]:
    """The mean squared error of each GP's prediction of the next level, after its training."""
    now, following, squares = np.array(loss[:-1]), np.array(loss[1:]), []
    for mean, kernel in CANDIDATES:
        model, _ = regress(now[:FIRST], following[:FIRST], mean=mean, kernel=kernel)
        squares.append(np.mean((model.predict(now[FIRST:, None])[0][:, 0] - following[FIRST:]) ** 2))
    return {"no_change": np.mean((following - now)[FIRST:] ** 2), "level": squares}


def severson(runner: Runner) -> dict[str, Any]:
    """The paper's choice of GP mean and kernel: fit a cell's first cycles, and predict the rest of its steps.

    `--data` names a CSV with the columns unit, cycle and capacity_ah, or a folder of them called
    severson_lfp_batch*.csv. The cells are those of Severson et al., Nature Energy 4, 383-391 (2019).
    """
    every = 60 if runner.quick else 6
    cells = [cell for cell in _losses(runner.data).items() if len(cell[1]) > FEWEST_CYCLES][::every]
    if not cells:
        raise InputError(f"No cell has more than {FEWEST_CYCLES} cycles.")
    names, losses = zip(*cells, strict=True)
    settings = {"cells": names, "every": every, "first": FIRST, "spike": SPIKE, "candidates": CANDIDATES}
    return {"settings": settings, "errors": runner.map(errors, [{"loss": loss} for loss in losses])}


def _losses(data: Path | None) -> dict[str, list[float]]:
    files = [] if data is None else [data] if data.is_file() else sorted(data.glob("severson_lfp_batch*.csv"))
    if not files:
        raise InputError("Give --data: a CSV of the Severson cells, or a folder of severson_lfp_batch*.csv.")
    try:
        types = {"unit": str, "cycle": float, "capacity_ah": float}
        table = pd.concat(pd.read_csv(file, usecols=list(types), dtype=types) for file in files).dropna()
    except ValueError as error:
        raise InputError(f"The data need the columns unit, cycle and capacity_ah: {error}") from None
    losses = {}
    for name, cell in table.groupby("unit", sort=False):
        capacity = cell.sort_values("cycle")["capacity_ah"]
        usual = capacity.rolling(5, center=True, min_periods=1).median()
        capacity = capacity.where((capacity / usual - 1).abs() <= SPIKE, usual)
        losses[str(name)] = (1 - capacity / capacity.iloc[0]).round(6).tolist()
    return losses


MACHINE: dict[str, Any] = {
    "drifts": [0.10, 0.07, 0.12, 0.085],
    "sigmas": [0.045, 0.04, 0.05, 0.04],
    "correlation": 0.5,
    "part_cost": 1.0,
    "failure_cost": 6.0,
    "setup_cost": 2.0,
}
SWEEPS = Sweeps(tolerance=1e-4, leap=False)


def machine(parts: int) -> Components:
    """The true machine. Every limit is 1."""
    wear = [Wiener(*pair) for pair in zip(MACHINE["drifts"], MACHINE["sigmas"], strict=True)][:parts]
    problem = Problem(1.0, MACHINE["part_cost"], MACHINE["failure_cost"])
    correlation = np.where(np.eye(parts), 1.0, MACHINE["correlation"])
    return Components(wear, [problem] * parts, correlation, MACHINE["setup_cost"])


def measure(truth: Components, seed: int) -> list[Readings]:
    """Readings of each part, from 100 machines left to wear for 14 steps. The drift is constant."""
    shocks = np.random.default_rng(seed).standard_normal((14, 100, len(truth.units)))
    levels = np.insert(truth.step(0 * shocks, shocks).cumsum(axis=0), 0, 0, axis=0)
    return [Readings.from_paths(paths) for paths in levels.T]


def lattice_optimum(truth: Components, bins: int) -> float:
    """The optimal cost on a fine, even lattice. Constant drift lets an FFT take the expectation."""
    parts, width = len(truth.units), 1 / (bins + 0.5)  # the limit falls midway between two levels
    wear = [transition.increment(0.0) for transition in truth.transitions]
    mean, sigma = np.array([each.mean for each in wear]), np.sqrt([each.variance for each in wear])
    dip = max(*(4.5 * sigma - mean), *(4 * sigma**2 / mean))  # in one step, or over many
    down, up = int(np.ceil(dip / width)), int(np.ceil(max(mean + 4.5 * sigma) / width))
    jumps = np.stack(np.meshgrid(*[width * np.arange(-down, up + 1)] * parts, indexing="ij"), axis=-1)
    kernel = stats.multivariate_normal(mean, truth.correlation * np.outer(sigma, sigma)).pdf(jumps)
    levels = width * np.arange(-down, bins + 1)
    shape, size = [len(levels)] * parts, [fft.next_fast_len(len(levels) + down + up, real=True)] * parts
    spectrum = fft.rfftn(kernel / kernel.sum(), size).conj()
    running = truth.running_cost(np.ix_(*[levels] * parts))

    def sweep(ahead: Array) -> Array:
        keep = np.pad(running + ahead.reshape(shape), (0, 1), constant_values=np.inf)
        options = (
            action.cost + keep[tuple(slice(down, down + 1) if r else slice(None) for r in action.renews)]
            for action in truth.actions
        )
        value = np.pad(reduce(np.minimum, options), (down, up - 1), mode="edge")
        return fft.irfftn(fft.rfftn(value, size) * spectrum, size)[tuple(map(slice, shape))].ravel()

    return iterate(sweep, np.zeros(running.size), SWEEPS).gain


def rule(setting: Array) -> Callable[[Array], Array]:
    """When any part is due, also replace every part that is worn. `setting` holds both sets of levels."""
    due, worn = np.split(setting, 2)
    return lambda levels: (levels >= due).any(axis=1, keepdims=True) & (levels >= worn)


def tuned_rule(truth: Components, pairs: int) -> Callable[[Array], Array]:
    """By Powell's search, on the same simulated machines throughout."""

    def cost(setting: Array) -> float:
        return simulate_components(truth, rule(setting), pairs=pairs, steps=100, warm_up=50, seed=100).mean()

    bounds = np.repeat([(0.7, 1), (0, 0.7)], len(truth.units), axis=0)
    return rule(optimize.minimize(cost, bounds.mean(axis=1), method="Powell", bounds=bounds, tol=0.005).x)


def compare(parts: int, bins: int, grid_points: int, pairs: int) -> dict[str, Any]:
    """The optimum, and for each policy its cost on the true machine, with the same test seed."""
    truth = machine(parts)
    wear, correlation = fit_components(measure(truth, seed=1))
    fitted = Components(wear, truth.problems, correlation, truth.setup_cost)

    def score(policy: Callable[[Array], Array]) -> dict[str, float]:
        costs = simulate_components(truth, policy, pairs=pairs, seed=200)
        return {"cost": round(costs.mean(), 5), "standard_error": round(stats.sem(costs), 5)}

    def solve(system: Components, points: int, fine: int) -> dict[str, float]:
        tracemalloc.start()
        start = time.process_time()
        solution = solve_system(system, system.axes(points, fine), sweeps=SWEEPS)
        spent = {"seconds": time.process_time() - start, "bytes": tracemalloc.get_traced_memory()[1]}
        tracemalloc.stop()
        return spent | score(solution.renews)

    solved = {
        "gprl": solve(truth, 10, 3),
        "learnt": solve(fitted, 10, 3),
        "grid": solve(truth, grid_points, 1),
    }
    return {"optimum": lattice_optimum(truth, bins), "rule": score(tuned_rule(truth, pairs)), **solved}


def dimensions(runner: Runner) -> dict[str, Any]:
    """GPRL on two to four parts, against the optimum, a plain grid and a rule tuned on the true wear."""
    sizes = [(2, 30, 15, 10)] if runner.quick else [(2, 200, 15, 600), (3, 60, 13, 600), (4, 36, 12, 600)]
    tasks = [dict(zip(("parts", "bins", "grid_points", "pairs"), each, strict=True)) for each in sizes]
    seeds = {"training": 1, "tuning": 100, "test": 200}
    return {"settings": MACHINE | {"sizes": tasks, "seeds": seeds}, "machines": runner.map(compare, tasks)}
