r"""The least that it costs not to know the scale, as a penalty on top of the relaxed table.

The *regret* of a decision is how much more it costs in the table of `relaxed` than the best decision for the
true $a$. Along any policy the table's values telescope, so

$$E[\text{cost}] \ge E\,w(R_0, 0) + E \sum_{\text{decisions}} \text{regret}.$$

A real policy makes one decision for all the $a$ that it still thinks possible, so it cannot avoid regret. The
least expected sum is a dynamic programme over the time, the damage and the belief. Every action shows the
damage, so the total wear $Y$ is known, and the belief is taken to be $p(a \mid Y)$.

The way $Y$ is split between readings says a little more about $a$. To allow for that, the belief after a
reading is written as a share of $p(a \mid Y)$ and a rest, for which $a$ is revealed. The share is the largest
that holds for every $a$ within `REACH` standard deviations. Regret is never negative, so whatever is left
out (that rest, rare wear, beliefs too narrow for the grid) only lowers the bound.

Unlike the table, the sum is integrated on a lattice, whose error has no guaranteed sign. Refine it to check.
"""

from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.special import betaln, gammainc, gammaln, softmax

from helpers.arrays import Array
from helpers.inspection.beliefs.relaxed import Relaxed

REACH = 3.5  # standard deviations of ln a
MOST_LIMITS = 6  # regret is counted until the total wear is this many times the limit


class Stage(NamedTuple):
    """What holds at one time, for each total wear."""

    used: float  # the share of the life's exposure that has passed
    centre: Array  # the belief's mean of the logarithm of a whole life's shape
    spread: Array  # and its standard deviation
    after: Array  # the regret to come after inspecting or repairing: (2, total wear, damage)


def least_regret(table: Relaxed, levels: int) -> float:
    """The least expected regret of a life, on a lattice with `levels` values of the damage."""
    model = table.model
    life = model.rate * model.scale_median * model.horizon**model.exponent  # wear is in units of shape
    width, step, times = model.rate * model.limit / levels, 1 / levels, 2 * levels
    log_sd = model.scale_log_sd
    if log_sd < step:
        return 0.0
    totals = width * np.maximum(np.arange((MOST_LIMITS + 1) * levels), 0.25)

    def posterior(logs: Array, used: float) -> Array:
        """The chance of each ln a, given each total wear."""
        shape = used * life * np.exp(logs)
        evidence = shape * np.log(totals[:, None]) - gammaln(shape) if used else np.zeros((totals.size, 1))
        return softmax(evidence - 0.5 * (logs / log_sd) ** 2, axis=1)

    # The chance of each rise, by (wait in times, ln a, rise).
    logs = np.arange(-5 * log_sd, 5 * log_sd, step)
    waited = np.outer(np.arange(1, times) / times, life * np.exp(logs))
    rises = np.diff(gammainc(waited[..., None], width * np.maximum(np.arange(levels + 1) - 0.5, 0)))

    # A decision is to wait for a share of the exposure that is left: the same share, whatever the scale.
    logs_left = np.arange(logs[0] - np.log(times), logs[-1], step)
    shares = np.append(0.0, np.geomspace(0.3 / times, 1, 7 * levels))
    regrets = _sample_regrets(table, life * np.exp(logs_left), shares, levels)

    stages: list[Stage] = []  # the later times, nearest first
    for used in np.arange(times)[::-1] / times:
        belief = posterior(logs, used)
        centre = belief @ logs
        spread = np.sqrt(np.maximum(belief @ logs**2 - centre**2, 0))
        counted = (spread > 0.6 * step) & (abs(centre) < REACH * log_sd)
        seen = np.flatnonzero(counted[: MOST_LIMITS * levels if used else 1])

        # The regret to come if the next action is at each later time. From the horizon on there is none.
        to_come = np.zeros((times + 1, 2, seen.size, levels), dtype=np.float32)
        for index, stage in enumerate(stages):
            chances = belief[seen] @ rises[index] * _share_unrevealed(used, stage, totals, seen, levels)
            ahead = sliding_window_view(stage.after, (levels, levels), axis=(1, 2)).diagonal(0, 3, 4)
            safe = chances.sum(axis=1) > 1e-3  # the others are all but sure to fail first
            to_come[index][:, safe] = np.einsum(
                "ty,atdy->atd", chances[safe].astype(np.float32), ahead[:, seen[safe], :levels]
            )
        to_come[1:] = np.minimum(to_come[1:], to_come[:-1])  # a wait between two times gets the lesser

        intervals, starts = np.unique((shares * (1 - used) * times).astype(int), return_index=True)
        weights = posterior(logs_left - np.log(1 - used), used)[seen].round(7).astype(np.float32)
        least = np.zeros((totals.size, levels))
        for damage in range(levels):
            now = np.minimum.reduceat(weights @ regrets[damage], starts, axis=2)
            least[seen, damage] = (now.transpose(2, 0, 1) + to_come[intervals, ..., damage]).min(axis=(0, 1))
        after = _after_actions(least, model.repair_effect)
        stages.insert(0, Stage(used, centre + np.log(life), spread, after))
    return float(least[0, 0])


def _sample_regrets(table: Relaxed, shapes: Array, shares: Array, levels: int) -> Array:
    """The table's regrets by (damage, action, shape left, share of it waited). Zero beyond its last row."""
    cells = np.arange(levels) * table.cells // levels
    regrets = np.zeros((levels, 2, shapes.size, shares.size), dtype=np.float32)
    for index, rows in enumerate(shapes[shapes < table.rows * table.spacing] / table.spacing):
        found = table.regrets(int(rows), (shares * rows).astype(int))
        regrets[:, :, index] = found[..., cells].transpose(2, 0, 1)
    return regrets


def _share_unrevealed(used: float, stage: Stage, totals: Array, seen: Array, levels: int) -> Array | float:
    """For each total wear and rise, how much of the exact belief is p(a | the new total).

    The two differ by the beta density of the split. That is log-concave in `a`, so it is least at an end.
    """
    if not used:
        return 1.0  # a first reading is the total
    reached = seen[:, None] + np.arange(levels)
    lives = np.exp(stage.centre + np.array([[0], [-REACH], [REACH]]) * stage.spread)
    before, since = used * lives, (stage.used - used) * lives
    split = totals[seen, None] / (totals[seen, None] + totals[:levels])
    density = before[:, reached] * np.log(split) + since[:, reached] * np.log1p(-split)
    middle, low, high = density - betaln(before, since)[:, reached]
    return np.exp(np.minimum(np.minimum(low, high) - middle, 0))


def _after_actions(least: Array, repair_effect: float) -> Array:
    """The regret to come after an inspection and after a repair, with zeros for damage past the limit."""
    damage = np.arange(least.shape[1])
    repaired = np.array([np.interp(repair_effect * damage, damage, each) for each in least])
    return np.pad([least, repaired], [(0, 0), (0, 0), (0, damage.size)]).astype(np.float32)
