"""The studies of Part I: GPRL on simulated wear, the choice of a GP, and machines of several parts."""

import time
import tracemalloc
from collections.abc import Callable
from functools import reduce
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy import fft, stats

from helpers.arrays import Array
from helpers.data import Readings
from helpers.degradation import Transition, Wiener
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
from helpers.replacement.gprl import Solution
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


def true_wear(case: dict[str, float]) -> Transition:
    if not case["growth"]:
        return Wiener(case["drift"], case["sigma"])
    ends = np.array([-1.0, 1.5])
    drift = case["drift"] * (1 + case["growth"] * ends)
    return GPTransition(case["limit"] * ends, drift, 0 * ends, case["sigma"])


def trial(case: dict[str, Any], paths: int, seed: int) -> dict[str, list[float]]:
    """For each form: the threshold, and the excess of its true and predicted cost over the optimum."""
    truth, problem = true_wear(case), Problem(case["limit"], 1, case["failure_ratio"], case["interval"])
    optimum = renewal_cost(truth, problem, solve_gprl(truth, problem).threshold)
    fitted = fit_gp(Readings.from_paths(truth.sample_paths(paths, case["steps"], seed=seed)))
    solved = [solve_gprl(fitted, problem, form="state"), solve_gprl(fitted, problem, form="action")]
    thresholds = np.array([each.threshold for each in solved])
    return {
        "threshold": (thresholds / case["limit"]).round(5).tolist(),
        "regret": (renewal_cost(truth, problem, thresholds) / optimum - 1).round(6).tolist(),
        "predicted": [round(float(each.cost_rate / optimum - 1), 5) for each in solved],
    }


def wiener(runner: Runner) -> dict[str, Any]:
    """How much is lost by choosing a threshold from 100 simulated paths, rather than from the true wear."""
    cases = {name: dict(zip(COLUMNS, values, strict=True)) for name, values in CASES.items()}
    paths, seeds = (10, [1]) if runner.quick else (100, list(range(1, 21)))
    trials = {
        name: runner.map(trial, [{"case": case, "paths": paths, "seed": seed} for seed in seeds])
        for name, case in cases.items()
    }
    settings = {"cases": cases, "paths": paths, "seeds": seeds, "forms": ["state", "action"]}
    return {"settings": settings, "trials": trials}


CANDIDATES = [(mean, "squared-exponential") for mean in MEANS] + [("linear", k) for k in list(KERNELS)[1:]]
SPIKE = 0.05  # a reading further than this share from the median of its neighbours is impossible


def extrapolation_error(loss: Array, first: int, *, target: str, mean: str, kernel: str) -> float:
    """The mean squared error of one-step predictions after the `first` steps, which train the GP.

    The `target` of the regression is the next "level", as in the paper, or the "change".
    """
    level, wanted = loss[:-1], loss[1:] if target == "level" else np.diff(loss)
    model, _ = regress(level[:first], wanted[:first], mean=mean, kernel=kernel)
    return float(np.mean((model.predict(level[first:, None])[0][:, 0] - wanted[first:]) ** 2))


def errors(loss: list[float], first: int, candidates: list[list[str]]) -> dict[str, Any]:
    path, result = np.array(loss), {}
    for target in ("level", "change"):
        each = (extrapolation_error(path, first, target=target, mean=m, kernel=k) for m, k in candidates)
        result[target] = [float(f"{error:.4g}") for error in each]
    return {"first": first, "no_change": float(f"{np.mean(np.diff(path[first:]) ** 2):.4g}"), **result}


def severson(runner: Runner) -> dict[str, Any]:
    """The paper's choice of GP mean and kernel: fit a cell's first cycles, and predict the rest of its steps.

    `--data` names a CSV with the columns unit, cycle and capacity_ah, or a folder of them called
    severson_lfp_batch*.csv. The cells are those of Severson et al., Nature Energy 4, 383-391 (2019).
    """
    every, firsts = (60, [50]) if runner.quick else (6, [50, 100, 200, 300])
    cells = [cell for cell in _losses(runner.data).items() if len(cell[1]) > max(firsts) + 50][::every]
    if not cells:
        raise InputError(f"No cell has more than {max(firsts) + 50} cycles.")
    tasks = [{"loss": loss, "first": n, "candidates": CANDIDATES} for _, loss in cells for n in firsts]
    settings = {"cells": [name for name, _ in cells], "every": every, "firsts": firsts, "spike": SPIKE}
    return {"settings": settings | {"candidates": CANDIDATES}, "errors": runner.map(errors, tasks)}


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


MACHINE = {
    "drifts": [0.10, 0.07, 0.12, 0.085],
    "sigmas": [0.045, 0.04, 0.05, 0.04],
    "correlation": 0.5,
    "part_cost": 1.0,
    "failure_cost": 6.0,
    "setup_cost": 2.0,
}
SWEEPS = Sweeps(tolerance=1e-4, leap=False)


def machine(parts: int, design: dict[str, Any] = MACHINE) -> Components:
    """The true machine. Every limit is 1."""
    wear = [Wiener(*pair) for pair in zip(design["drifts"], design["sigmas"], strict=True)][:parts]
    problem = Problem(1.0, design["part_cost"], design["failure_cost"])
    correlation = np.where(np.eye(parts), 1.0, design["correlation"])
    return Components(wear, [problem] * parts, correlation, design["setup_cost"])


def measure(truth: Components, *, machines: int = 100, steps: int = 14, seed: int = 0) -> list[Readings]:
    """Readings of each part, from machines left to wear."""
    rng, levels = np.random.default_rng(seed), np.zeros((steps + 1, machines, len(truth.units)))
    for step in range(steps):
        levels[step + 1] = truth.step(levels[step], rng.standard_normal(levels[step].shape))
    return [Readings.from_paths(paths) for paths in levels.T]


def lattice_optimum(truth: Components, cells: int) -> float:
    """The optimal cost on a fine, even lattice. Constant drift lets an FFT take the expectation."""
    parts, width = len(truth.units), 1 / (cells + 0.5)  # the limit falls midway between two levels
    wear = [transition.increment(0.0) for transition in truth.transitions]
    mean, sigma = np.array([each.mean for each in wear]), np.sqrt([each.variance for each in wear])
    down, up = int(np.ceil(max(4.5 * sigma - mean) / width)), int(np.ceil(max(mean + 4.5 * sigma) / width))
    jumps = np.stack(np.meshgrid(*[width * np.arange(-down, up + 1)] * parts, indexing="ij"), axis=-1)
    kernel = stats.multivariate_normal(mean, truth.correlation * np.outer(sigma, sigma)).pdf(jumps)
    levels = width * np.arange(-down, cells + 1)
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


def rule(thresholds: Array, early: Array) -> Callable[[Array], Array]:
    """When any part reaches its threshold, also replace every part that is within `early` of its own."""
    return lambda levels: (levels >= thresholds).any(axis=1, keepdims=True) & (levels >= thresholds - early)


def tune_rule(truth: Components, *, opportunistic: bool, pairs: int, seed: int) -> Array:
    """(thresholds, early) by compass search, on the same simulated machines throughout."""

    def cost(setting: Array) -> float:
        costs = simulate_components(truth, rule(*setting), pairs=pairs, steps=100, warm_up=50, seed=seed)
        return float(costs.mean())

    parts = len(truth.units)
    best = np.array([[0.83] * parts, [0.3 * opportunistic] * parts])
    lowest = cost(best)
    moves = np.eye(2 * parts)[: parts * (1 + opportunistic)].reshape(-1, 2, parts) * [[1], [4]]
    for stride in (0.04, 0.02, 0.01, 0.005):
        for move in stride * np.concatenate([moves, -moves]):
            while (best + move).min() >= 0 and (trial := cost(best + move)) < lowest:
                best, lowest = best + move, trial
    return best


def rivals(parts: int, design: dict[str, Any], cells: int, tuning: dict, test: dict) -> dict[str, Any]:
    truth = machine(parts, design)
    result: dict[str, Any] = {
        "optimum": round(lattice_optimum(truth, cells), 5),
        "coarser_optimum": round(lattice_optimum(truth, cells * 3 // 4), 5),
    }
    for name in ("separate", "opportunistic"):
        setting = tune_rule(truth, opportunistic=name == "opportunistic", **tuning)
        result[name] = {"setting": setting.round(3), **_score(truth, rule(*setting), test)}
    return result


def solvers(parts: int, design: dict[str, Any], points: int, fine: int, test: dict) -> dict[str, Any]:
    """Both solvers are given the true wear, so any error is their own."""
    truth = machine(parts, design)
    solution, gprl = _solve(truth, points, fine)
    gprl |= _score(truth, solution.renews, test)
    for rung in count():
        try:
            solution, grid = _solve(truth, round(points * 1.5 ** (rung / parts)), 1)
        except InputError:  # too large for memory
            break
        if grid["seconds"] >= gprl["seconds"]:
            break
    return {"gprl": gprl, "grid": grid | _score(truth, solution.renews, test)}


def learnt(
    parts: int, design: dict[str, Any], points: int, fine: int, seed: int, test: dict
) -> dict[str, Any]:
    truth, start = machine(parts, design), time.process_time()
    transitions, correlation = fit_components(measure(truth, seed=seed))
    fitting = round(time.process_time() - start, 2)
    fitted = Components(transitions, truth.problems, correlation, truth.setup_cost)
    solution, result = _solve(fitted, points, fine)
    return {"parts": parts, "fit_seconds": fitting, **result, **_score(truth, solution.renews, test)}


def dimensions(runner: Runner) -> dict[str, Any]:
    """GPRL on machines of one to four parts, against the optimum, a plain grid and two tuned rules.

    Every policy is scored on the true wear, with the same test seed. The rules are tuned on the true wear
    too, which favours them. The grid gets at least as much time as GPRL took, as far as memory allows.
    """
    cells = {1: 60, 2: 30} if runner.quick else {1: 2_000, 2: 200, 3: 60, 4: 36}
    seeds = [1] if runner.quick else [1, 2, 3]
    tuning = {"pairs": 10 if runner.quick else 500, "seed": 100}
    test = {"pairs": 10 if runner.quick else 750, "steps": 400, "seed": 200}
    lattice = {"points": 10, "fine": 3}
    common: list[dict[str, Any]] = [{"parts": parts, "design": MACHINE, "test": test} for parts in cells]
    others = runner.map(rivals, [each | {"cells": cells[each["parts"]], "tuning": tuning} for each in common])
    solved = runner.map(solvers, [each | lattice for each in common])
    fitted = runner.map(learnt, [each | lattice | {"seed": seed} for each in common for seed in seeds])
    settings = {
        "cells": cells,
        "training_seeds": seeds,
        "training_machines": 100,
        "tuning": tuning,
        "test": test,
    }
    return {
        "settings": MACHINE | lattice | settings,
        "machines": [{"parts": n, **a, **b} for n, a, b in zip(cells, others, solved, strict=True)],
        "learnt": fitted,
    }


def _solve(system: Components, points: int, fine: int) -> tuple[Solution, dict[str, Any]]:
    tracemalloc.start()
    try:
        start = time.process_time()
        solution = solve_system(system, system.axes(points, fine), sweeps=SWEEPS)
        seconds, peak = time.process_time() - start, tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    spent = {"points": points, "seconds": round(seconds, 3), "megabytes": round(peak / 1e6)}
    return solution, {**spent, "predicted": round(solution.iteration.gain, 5)}


def _score(truth: Components, policy: Callable[[Array], Array], test: dict[str, int]) -> dict[str, float]:
    costs = simulate_components(truth, policy, **test)
    return {"cost": round(float(costs.mean()), 5), "standard_error": round(float(stats.sem(costs)), 5)}
