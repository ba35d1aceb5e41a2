"""The paper's benchmark: cut the level into bins, count the moves between them, and solve that finite MDP."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import scipy

from helpers.arrays import Array
from helpers.data import Readings
from helpers.errors import InputError
from helpers.replacement.iteration import Iteration, Sweeps, iterate
from helpers.replacement.problem import Problem

MOST_BINS = 2_000
LARGEST_LEAP = 3_000  # states; a leap solves a dense system
ONE_INTERVAL = 0.25  # a step within this share of the interval counts as one interval


@dataclass(frozen=True, eq=False)
class DiscreteSolution:
    threshold: float  # the lowest bin edge at which the unit is replaced; infinity means run to failure
    cost_rate: float  # the bins' own estimate, per unit of time


def solve_mdp(chains: Any, costs: Any, sweeps: Sweeps | None = None) -> tuple[Array, Iteration]:
    """The best action in each state, and its values.

    `chains` has a (from, to) matrix for each action: an array, nested lists or a sparse matrix. `costs` has
    shape (actions, from). An infinite cost bars an action, whose row of chances is then not used.
    """
    moves, costs = _checked(chains, costs)
    states = np.arange(costs.shape[1])

    def action_values(values: Array) -> Array:
        return costs + (moves @ values).reshape(costs.shape)

    def chain(values: Array) -> Array:
        return moves[action_values(values).argmin(axis=0) * len(states) + states].toarray()

    iteration = iterate(
        lambda values: action_values(values).min(axis=0),
        np.zeros(len(states)),
        sweeps,
        chain if len(states) <= LARGEST_LEAP else None,
    )
    return action_values(iteration.values).argmin(axis=0), iteration


def solve_discrete(readings: Readings, problem: Problem, *, width: float) -> DiscreteSolution:
    """The best policy on bins of this width. The first bin is a new unit, and also holds levels below 0."""
    if problem.detect != "inspection" or problem.downtime_cost or problem.lead_time:
        raise InputError("Counted moves say nothing of what happens between two inspections.")
    edges, steps = _edges(problem.limit, width), readings.steps
    usable = (np.abs(steps.dt / problem.interval - 1) <= ONE_INTERVAL) & (steps.level < problem.limit)
    start, end = _bin(steps.level[usable], edges), _bin((steps.level + steps.change)[usable], edges)
    if not (end > start).any():
        raise InputError("No two readings one interval apart move up a bin, so there is no wear to count.")
    chain = _count(start, end, len(edges))

    failed = np.arange(len(edges)) == len(edges) - 1
    costs = [np.where(failed, np.inf, problem.running_cost(0, 1)), problem.cycle_cost(failed, 1)]
    renewed = np.broadcast_to(chain[0], chain.shape)  # the new unit wears during the same interval
    actions, iteration = solve_mdp([chain, renewed], costs)
    threshold = float(edges[:-1][actions[:-1] == 1].min(initial=np.inf))
    return DiscreteSolution(threshold, iteration.gain / problem.interval)


def markov_test(readings: Readings, *, width: float, top: float) -> pd.DataFrame:
    """For each bin, a chi-square test that the next bin does not depend on the previous one.

    The last bin holds every level from `top` up. The p-value is NaN where there is nothing to compare.
    """
    edges, gaps = _edges(top, width), np.diff(readings.time)
    usual = (np.diff(readings.unit) == 0) & (np.abs(gaps / np.median(readings.steps.dt) - 1) <= ONE_INTERVAL)
    middle = np.flatnonzero(usual[:-1] & usual[1:]) + 1
    before, now, after = (_bin(readings.value[middle + shift], edges) for shift in (-1, 0, 1))
    rows = []
    for state, edge in enumerate(edges):
        counts = scipy.stats.contingency.crosstab(before[now == state], after[now == state]).count
        test = min(counts.shape) > 1 and scipy.stats.chi2_contingency(counts, correction=False)
        p_value = test.pvalue if test else np.nan
        rows.append({"level": edge, "triples": int(counts.sum()), "p_value": p_value})
    return pd.DataFrame(rows)


def _checked(chains: Any, costs: Any) -> tuple[Any, Array]:
    """The actions' matrices, one below the other, and the costs as an array."""
    try:
        costs = np.asarray(costs, dtype=float)
        matrices = [
            scipy.sparse.csr_array(m if scipy.sparse.issparse(m) else np.asarray(m), dtype=float)
            for m in chains
        ]
        actions, states = costs.shape
        fits = costs.size and [m.shape for m in matrices] == [(states, states)] * actions
    except (TypeError, ValueError):
        fits = False
    if not fits:
        raise InputError(
            "Give a square matrix of chances for each action, and costs of shape (actions, states)."
        )
    if len(bad := np.flatnonzero(~np.isfinite(costs.min(axis=0)))):
        raise InputError(f"State {bad[0]} needs an action of finite cost, and no cost may be NaN or -inf.")

    moves = scipy.sparse.vstack(matrices)
    totals, least = moves.sum(axis=1), moves.min(axis=1).toarray().ravel()
    unused = np.isinf(costs.ravel()) & np.isfinite(totals)
    if len(bad := np.flatnonzero(~unused & ~(np.isclose(totals, 1) & (least >= 0)))):
        action, row = divmod(bad[0], states)
        raise InputError(
            f"Row {row} of the matrix for action {action} sums to {totals[bad[0]]:g}, and its least entry is "
            f"{least[bad[0]]:g}. Chances must be zero or more and add up to 1. Rows and actions count from 0."
        )
    return moves, costs


def _edges(top: float, width: float) -> Array:
    if not top / MOST_BINS <= width < top:
        raise InputError(f"The bin width must be from {top / MOST_BINS:g} to below {top:g}, not {width:g}.")
    return np.append(width * np.arange(np.ceil(top / width - 1e-9)), top)


def _bin(level: Array, edges: Array) -> Array:
    return np.maximum(np.searchsorted(edges, level, side="right") - 1, 0)


def _count(start: Array, end: Array, states: int) -> Array:
    """Counted chances. Bins that are empty, or would hold a unit for ever, borrow the jumps of all bins."""
    counts = np.zeros((states, states))
    np.add.at(counts, (start, end), 1)
    counts[-1, -1] = 1

    def borrow(bins: Array) -> None:
        for state in bins:
            counts[state] = np.bincount(np.clip(state + end - start, 0, states - 1), minlength=states)

    borrow(np.flatnonzero(counts.sum(axis=1) == 0))
    reached = scipy.sparse.csgraph.breadth_first_order  # along the moves reversed, from "failed"
    while len(stuck := np.setdiff1d(np.arange(states), reached(counts.T, states - 1)[0])):
        borrow(stuck[-1:])
    return counts / counts.sum(axis=1, keepdims=True)
