import numpy as np
import pytest

from helpers.errors import InputError
from helpers.inspection import (
    Corrective,
    Model,
    Periodic,
    Spaced,
    compare,
    free_inspection,
    load_policy,
    search_periodic,
    simulate,
    trace,
)


def test_the_baselines_agree_with_a_separate_implementation():
    policies = {"corrective": Corrective(), "paper": Periodic(118, 16), "tuned": load_policy("periodic")}
    policies["spaced"] = Spaced(578, 15.5)
    reference = {"corrective": 1603.3, "paper": 426.9, "tuned": 409.6, "spaced": 368.2, "free": 230.1}
    found = compare(policies, episodes=4000) | {"free": free_inspection(episodes=1500)}
    for name, expected in reference.items():
        assert abs(found[name].cost.mean - expected) < 3 * found[name].cost.standard_error, name


def test_the_periodic_rule_repairs_in_the_step_after_a_high_reading():
    episode = trace(Periodic(118, 16))
    assert np.flatnonzero(episode.action == 1).tolist() == list(range(117, 2000, 118))
    assert (np.flatnonzero(episode.action == 2) == np.flatnonzero(episode.reading >= 16) + 1).all()


@pytest.mark.parametrize("exponent", [1, 2, 3])
def test_the_spaced_rule_inspects_evenly_in_a_power_of_the_age(exponent):
    steps = np.flatnonzero(trace(Spaced(604, 15.5, exponent)).action % 2) + 1
    expected = [
        next(t for t in range(4000) if t**exponent >= k * 604**exponent) for k in range(1, len(steps) + 2)
    ]
    assert steps.tolist() == expected[:-1] and expected[-1] > 2000


@pytest.mark.parametrize("kind", [Periodic, Spaced])
@pytest.mark.parametrize("reading_sd", [0, 2])
def test_the_search_gives_the_simulators_costs(reading_sd, kind):
    model = Model(scale_median=0.03, horizon=60, time_step=1, reading_sd=reading_sd)
    intervals, thresholds = [1, 2, 6, 59, 61], [0, 14.5, 30]
    surface = search_periodic(intervals, thresholds, model, rule=kind, episodes=40, seed=2)
    for (row, column), cost in np.ndenumerate(surface.costs):
        rule = kind(intervals[row], thresholds[column])
        assert cost == pytest.approx(simulate(rule, model, episodes=40, seed=2).cost.mean)
    assert simulate(surface.best, model, episodes=40, seed=2).cost.mean == surface.costs.min()


def test_bad_rules_and_empty_grids_are_refused():
    with pytest.raises(InputError, match="interval must be a whole number"):
        Periodic(11.8, 16)
    with pytest.raises(InputError, match="threshold"):
        Periodic(118, np.nan)
    with pytest.raises(InputError, match="at least one"):
        search_periodic([], [16])


def test_only_the_authors_prior_gives_the_papers_cost_of_doing_nothing():
    printed = [Model().with_prior(mean=0.002, sd=sd) for sd in (0.001**0.5, 0.001)]
    costs = [simulate(Corrective(), each, episodes=1500).cost.mean for each in [*printed, Model()]]
    assert [abs(cost - 1593.75) < 3 * 363.09 / 128**0.5 for cost in costs] == [False, False, True]
