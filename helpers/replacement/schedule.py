"""A schedule in which the last reading sets the time to the next inspection.

Policy iteration on a semi-Markov decision process, started from the best fixed interval. The true level
and the unit's rate are hidden, so each band of readings takes the action that is best on average over
the units found there. With noisy readings or unequal rates that is only a local search, but the cost
reported is still the exact cost of the schedule found.
"""

from dataclasses import dataclass, replace

import numpy as np

from helpers.arrays import Array
from helpers.replacement.cycles import Cycle
from helpers.replacement.optimum import Priced
from helpers.replacement.problem import Problem
from helpers.replacement.renewal import Grid
from helpers.replacement.rules import Schedule, ThresholdRule

MOST_ROUNDS = 30


def best_schedule(
    grid: Grid, threshold: float, waits: Array, max_failure_chance: float = 1.0, edges: Array | None = None
) -> Priced:
    """The cheapest found that chooses among `waits` and the grid's interval, whose best is `threshold`.

    `edges` are the levels at which a band of readings may end.
    """
    edges = np.union1d(grid.levels[: grid.new : -2] if edges is None else edges, [threshold])
    search = _PolicyIteration(grid, threshold, np.union1d(waits, [grid.problem.interval]), edges)
    problem = grid.problem
    found = search.improve(problem)
    if min(found, key=lambda each: each.cost_rate).cycle.failure_chance > max_failure_chance:
        for factor in 2.0 ** np.arange(0, 14, 0.5):  # price failures higher until the cap is met
            dearer = problem.failure_cost + factor * 0.1 * max(problem.failure_cost, problem.replace_cost)
            found += search.improve(replace(problem, failure_cost=dearer))
            if found[-1].cycle.failure_chance <= max_failure_chance:
                break
    allowed = [each for each in found if each.cycle.failure_chance <= max_failure_chance]
    return min([found[0], *allowed], key=lambda each: each.cost_rate)


@dataclass(frozen=True)
class _Waits:
    """Indices of waits: for a new unit, and for each band of readings below the threshold."""

    first: int
    by_band: tuple[int, ...]


class _PolicyIteration:
    def __init__(self, grid: Grid, threshold: float, waits: Array, edges: Array) -> None:
        self.grid, self.waits, self.edges = grid, waits, edges
        self.shares = grid.rates[1]
        moves, tallies = zip(*map(grid.interval, waits), strict=True)
        self.moves = np.stack(moves, axis=1)  # rate, wait, from, to
        self.tallies = np.stack(tallies, axis=1)  # rate, wait, from, 4
        self.bands = np.diff(grid.reads_below(self.edges), axis=0, prepend=0)  # band, level
        usual = int(np.searchsorted(waits, grid.problem.interval))
        self.start = _Waits(usual, (usual,) * (int(np.searchsorted(self.edges, threshold)) + 1))

    def improve(self, costs: Problem) -> list[Priced]:
        """Every schedule that policy iteration visits under these costs."""
        policy, found = self.start, dict[_Waits, Priced]()
        while policy not in found and len(found) < MOST_ROUNDS:
            rest_of_cycle, visits = self._evaluate(policy)
            cycle = Cycle(*(self.shares @ rest_of_cycle[:, policy.first, self.grid.new]))
            found[policy] = self._priced(policy, cycle)
            policy = self._greedy(rest_of_cycle, visits, costs, float(cycle.cost_rate(costs)))
        return list(found.values())

    def _evaluate(self, policy: _Waits) -> tuple[Array, Array]:
        """The tallies from taking each wait now and the policy after it, and how often each level is met."""
        takes_wait = np.eye(len(self.waits))[list(policy.by_band)].T @ self.bands[: len(policy.by_band)]
        replaces = 1 - takes_wait.sum(axis=0)
        next_level = np.einsum("wi,rwij->rij", takes_wait, self.moves)
        next_tallies = np.einsum("wi,rwik->rik", takes_wait, self.tallies)
        next_tallies += replaces[:, None] * self.grid.awaiting_swap
        later_visits = np.linalg.inv(np.eye(len(replaces)) - next_level)
        rest_of_cycle = self.tallies + self.moves @ (later_visits @ next_tallies)[:, None]
        first_move = self.moves[:, policy.first, self.grid.new]
        return rest_of_cycle, np.einsum("ri,rij->rj", first_move, later_visits)

    def _greedy(self, rest_of_cycle: Array, visits: Array, costs: Problem, cost_rate: float) -> _Waits:
        def excess(tallies: Array) -> Array:
            """The cost to go, less the cost rate times the time to go."""
            rest = Cycle(*np.moveaxis(tallies, -1, 0))
            return rest.cost(costs) - cost_rate * rest.length

        of_waiting = excess(rest_of_cycle)  # rate, wait, level
        over_replacing = of_waiting - excess(self.grid.awaiting_swap)[:, None]
        by_band = self.bands @ np.einsum("r,ri,rwi->iw", self.shares, visits + 1e-9, over_replacing)
        worth_keeping = np.append(by_band.min(axis=1) < 0, False)
        waits = by_band.argmin(axis=1)[: max(int(np.argmin(worth_keeping)), 1)]
        first = int(np.argmin(self.shares @ of_waiting[:, :, self.grid.new]))
        # More wear never means a longer wait, so the schedule is safe for a unit read at another age.
        return _Waits(first, tuple(np.minimum.accumulate(np.minimum(waits, first)).tolist()))

    def _priced(self, policy: _Waits, cycle: Cycle) -> Priced:
        waits = self.waits[list(policy.by_band)]
        ends = np.flatnonzero(np.diff(waits, append=-1))
        schedule = Schedule(float(self.waits[policy.first]), self.edges[ends], waits[ends])
        rule = ThresholdRule(float(schedule.edges[-1]), schedule=schedule)
        return Priced(rule, cycle, float(cycle.cost_rate(self.grid.problem)))
