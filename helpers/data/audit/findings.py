"""What the audit doubts. Each function marks readings, or for an odd unit lives, and changes nothing."""

import numpy as np
import pandas as pd

from helpers.arrays import Array
from helpers.data.audit.paths import DEVIATIONS, FAR_BACK, Paths, median, middle
from helpers.data.read.words import FAILED, REPAIRED

LONGEST_RUN = 200  # readings off a path
TOO_GOOD = -0.5  # no unit is at a level so much better than new
ABRUPT = 3  # usual steps
APART = 5  # a factor that parts one scale from another


def outliers(paths: Paths) -> Array:
    """Runs of readings that leave the path abruptly, and come back by a step of the same size."""
    step, reach, found = paths.step, paths.reach, np.zeros(len(paths.level), bool)
    edges = np.flatnonzero((step < -reach / 2) | (step > np.maximum(reach / 2, ABRUPT * paths.usual)))
    start, end = edges[:-1], edges[1:]
    back, net = -np.minimum(step[start], step[end]), step[start] + step[end]
    slack, wear = (
        np.clip(back / 4, reach[start] / 2, reach[start]),
        2 * paths.usual[start] * (end - start + 1),
    )
    returns = (step[start] * step[end] < 0) & (net > -slack) & (net < slack + wear)
    returns &= (paths.unit[start] == paths.unit[end]) & (end - start <= LONGEST_RUN)
    # Where wear is known to jump that far, a return to new is a replacement.
    jump = step[np.setdiff1d(edges, np.r_[start[returns], end[returns]])].max(initial=0)
    runs = returns & (back > reach[start])
    runs &= (back > 2 * jump) | (paths.level[np.where(step[start] < 0, start, end)] > FAR_BACK)
    # The good readings between two runs would pass for one, so the shortest come first.
    for first, after in sorted(zip(start[runs], end[runs], strict=True), key=lambda run: run[1] - run[0]):
        found[first:after] |= not found[first - 1 : after + 1].any()
    return found | _lone_outliers(paths)


def _lone_outliers(paths: Paths) -> Array:
    """One reading needs less to be off its path: both neighbours, and theirs, keep to the unit's noise."""
    into, out = paths.step, paths.shifted(paths.step, -1)
    spread = np.maximum(np.maximum(paths.scatter, paths.noise), paths.notch)
    back = -np.minimum(into, out)
    steady = [np.abs(paths.shifted(into, by)) < back / 2 for by in (1, -2)]
    agree = np.abs(into + out - 2 * paths.usual) < 3 * spread
    return (back > np.maximum(4 * spread, 0.1 * paths.size)) & agree & steady[0] & steady[1]


def strays(paths: Paths) -> Array:
    """Readings that an abrupt step cuts off from the rest of their life, and that cannot be true."""
    level, step, value = paths.level, paths.step, paths.rows["value"].to_numpy()
    zero = (value == 0) | ((value < 0) & (value % 1 == 0) & (median(value) > 0))  # or -1, for "not read"
    before, ends = paths.shifted(level, 1), np.isnan(paths.shifted(level, -1))
    # A leap is absurd if it dwarfs those that units have survived.
    survived = np.nanmax((step / paths.gap)[~ends & (level < 1)], initial=0)
    absurd = step / paths.gap > max(np.clip(12 * survived, 1, 3), 6 * survived) * max(paths.size, 1)
    # On a falling signal a slipped decimal point, or a gauge in inches, makes only a small leap.
    absurd |= (np.abs(value) < paths.shifted(value, 1) / APART) & (
        step / paths.gap > max(2 * survived, FAR_BACK)
    )
    abrupt = np.abs(step) / paths.gap > np.maximum(
        0.6 * paths.reach, ABRUPT * np.fmax(paths.usual, paths.notch / 2)
    )
    from_zero = np.roll(zero, 1) & (before < -0.1)
    cuts = (step < -paths.reach) | absurd | (abrupt & (zero | from_zero | (before < TOO_GOOD)))

    pieces = pd.DataFrame({"level": level, "zero": zero, "absurd": absurd, "opens": np.isnan(step)})
    piece = pieces.groupby(np.cumsum(cuts | np.isnan(step)))
    low, high, count = (piece["level"].transform(each).to_numpy() for each in ("min", "max", "count"))
    opens, leapt = (piece[each].transform("first").to_numpy() for each in ("opens", "absurd"))
    placeholder = piece["zero"].transform("all").to_numpy() & (~opens | (np.abs(level) > 0.1))
    whole = paths.each(level, "count")
    found = (
        placeholder
        | ((high < TOO_GOOD) & (count <= whole / 2))
        | ((low >= 1) & (leapt | (opens & (count <= 3))))
    )
    broken = (paths.rows["event"].to_numpy() & FAILED > 0) & (step < -paths.reach)
    return (found & (count < whole)) | broken | ((whole == 1) & (np.abs(level) > 5))


def mistimed(paths: Paths) -> Array:
    """A life's first or last reading, if a very long gap with hardly any wear parts it from the others."""
    long = (paths.gap > APART) & (paths.dt > APART * pd.Series(paths.dt).quantile(0.9))
    idle = long & (np.abs(paths.step) < paths.usual * paths.gap / APART)
    second, last = (np.isnan(paths.shifted(paths.level, by)) for by in (2, -1))
    return (idle & last) | np.roll(idle & second, -1)


def backwards(paths: Paths) -> Array:
    """Lives in which nearly every step goes back, and far in all."""
    back, forward = paths.by_life(paths.step < 0, "sum"), paths.by_life(paths.step > 0, "sum")
    return (back > 3 * forward) & (back > 1) & (paths.by_life(paths.step, "sum") < -paths.reach[paths.first])


def off_scale(paths: Paths) -> Array:
    """Lives that lie mostly far outside the way from new to the limit, where the rest do not."""
    typical = paths.by_life(paths.level, "median")
    others = max(1, abs(median(typical)) if len(typical) > 2 else 0)
    far = (np.abs(typical) > 3 * others) | (paths.by_life(paths.level, "min") > 2 * others)
    return far & (paths.last - paths.first > 1) & (paths.by_life(paths.step == 0, "mean") < 0.6)


def stuck(paths: Paths) -> Array:
    """Lives that end on more equal readings than chance explains. Fewer do if wear should have shown."""
    idle = pd.Series(paths.step == 0)[::-1].groupby(paths.unit[::-1]).cummin()[::-1].to_numpy()
    earlier = np.where(idle | np.isnan(paths.step), np.nan, paths.step == 0)
    chance = (paths.by_life(earlier, "sum") + 1) / (paths.by_life(earlier, "count") + 2)
    chance = np.fmax(chance, pd.Series(earlier).mean()) ** paths.by_life(idle, "sum")
    moving, still = (paths.by_life(paths.dt * each, "sum") for each in (~idle, idle))
    lost = paths.by_life(paths.step, "sum") * still > 0.8 * FAR_BACK * moving
    return (chance < np.where(lost, 0.01, 1e-9)) & (paths.level[paths.last] < 1)


def unworn(paths: Paths) -> Array:
    """The slowest lives, if a wide gap parts them from the rest: a few, or any that show no wear at all."""
    lasted = paths.by_life(paths.dt, "sum")
    worn = paths.by_life(np.where(paths.step < -paths.reach, 0, paths.step), "sum")
    worn = np.fmax(worn, 3 * paths.by_life(paths.level, "std"))  # if noise hid a replacement
    error = np.maximum(paths.scatter[paths.first], np.abs(paths.step[np.abs(paths.step) > 0]).min(initial=1))
    rate = (worn + error) / np.where(lasted > 0, lasted, np.nan)  # at the most
    watched = np.flatnonzero(lasted * median(rate) > 2 * FAR_BACK * paths.size)
    slowest = watched[np.argsort(rate[watched])]
    share = np.arange(1, len(slowest)) / max(len(slowest), 1)
    flat = np.cumsum(worn[slowest] > 3 * error[slowest])[:-1] == 0
    gaps = (rate[slowest[1:]] > APART * rate[slowest[:-1]]) & (share <= np.where(flat, 0.5, 0.2))
    return np.isin(range(len(rate)), slowest[: np.flatnonzero(gaps).max(initial=-1) + 1])


def racing(paths: Paths) -> Array:
    """A few lives that wear many times as fast as nearly all others, and yet were read again and again."""
    pace = paths.by_life(paths.step, "sum") / np.fmax(paths.by_life(paths.dt, "sum"), 1e-300)
    read_often = paths.by_life(paths.step > 0, "sum") > 5  # a unit that is truly so fast is soon gone
    brisk = pd.Series(pace).quantile(0.9, interpolation="lower")
    beyond = paths.by_life(paths.level > 2, "sum") > 2  # or else its clock may count in another unit
    beyond |= paths.by_life(paths.dt, "max") < median(paths.dt) / APART
    return read_often & beyond & (pace > 3 * brisk) & (pace > APART * median(pace)) & (brisk > 0)


def rounds(paths: Paths, day: Array) -> Array:
    """Rounds of inspection at which the fleet steps back as one, or leaps and then comes back or stops."""
    days, visit = np.unique(day, return_inverse=True)
    number = np.cumsum(np.diff(days, prepend=0) > median(day - paths.shifted(day, 1)) / 4)[visit]
    renewed = (paths.step < -paths.reach) & (paths.level < -paths.step)
    off = np.where(renewed, np.nan, paths.step - paths.dt * paths.each(paths.step / paths.dt, "median"))
    side = np.sign(off) * (np.abs(off) > 2.5 * 1.48 * median(np.abs(off)))
    table = pd.DataFrame({"step": paths.step, "off": off, "side": side, "working": paths.level < 1}).groupby(
        number
    )
    usual, as_one = table.median(), (table["side"].mean().abs() >= 0.8) & (table["side"].count() >= 3)
    back = as_one & (usual["step"] < -0.02 * paths.size)
    leapt = usual["off"].shift() > -usual["off"] / 2
    last_leap = as_one & (usual["off"] > np.maximum(FAR_BACK, 2 * usual["step"].shift()))
    # A log may well end because its units broke, or its last few be past a knee.
    last_leap &= table["working"].sum() >= table.size().max() / 4
    odd = (back & ~leapt) | (back & leapt).shift(-1, fill_value=last_leap[-1:].any())
    return np.isin(number, odd.index[odd])


def setbacks(paths: Paths) -> Array:
    """Steps back that are more than noise, and less than that where a repair is logged."""
    level, back = paths.level, -paths.step
    before = middle(*(paths.shifted(level, by) for by in (1, 2, 3)))
    after = middle(*(paths.shifted(level, by) for by in (0, -1, -2)))
    # Noise can hide a single step, but not a change in the median of three readings.
    steepest = ~(paths.shifted(back, 1) > back) & ~(paths.shifted(back, -1) > back)
    lasting = (before - after > np.maximum(paths.reach * 4.5 / DEVIATIONS, FAR_BACK * paths.size)) & steepest
    repaired = paths.rows["event"].to_numpy() & REPAIRED > 0
    mended = (repaired | np.roll(repaired, 1)) & (back > np.maximum(3 * paths.noise, 0.05))
    # Some units recover a little by themselves, as rested batteries do.
    recovers = paths.each(np.where(back < FAR_BACK * paths.size, back, 0), "max")
    far = (back > paths.reach) | (lasting & (back > paths.reach / 2))
    return (far & (back > 2 * recovers)) | mended
