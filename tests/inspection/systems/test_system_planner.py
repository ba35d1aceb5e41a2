from dataclasses import replace
from functools import cache, reduce
from itertools import product

import numpy as np
import pytest

from helpers.errors import InputError
from helpers.inspection.systems import Component, KOutOfN, lower_bound, plan_system, planner, simulate_system
from helpers.inspection.systems.bound import split

# From a separate program: the optimum when every state is seen.
ALL_SEEN = {1: 120.8, 2: 551.2, 3: 1307.6, 4: 2604.2, 5: 5443.4}


def joint(system, action):
    """The cost of each joint state, and the joint moves and signals, as dense matrices."""
    chosen = list(zip(system.components, action, strict=True))
    working = np.array([sum(s < 3 for s in state) for state in product(range(4), repeat=system.size)])
    price = sum([0, each.replace_cost, each.inspect_cost][a] for each, a in chosen)
    return (
        price + system.outage_cost * (working < system.k),
        reduce(np.kron, [each.moves[a] for each, a in chosen]),
        reduce(np.kron, [each.signals[a] for each, a in chosen]),
    )


def optimum(system):
    """Every action after every history, on the joint belief."""
    options = [joint(system, action) for action in product(range(3), repeat=system.size)]

    @cache
    def value(step, belief):
        costs = []
        for cost, moves, signals in options:
            total, after = cost @ belief, (belief @ moves) * signals.T
            if step == system.steps - 2:  # in the last step, it is best to do nothing
                total += system.discount * after.sum(axis=0) @ options[0][0]
            else:
                for each in after[after.any(axis=1)]:
                    total += (
                        system.discount * each.sum() * value(step + 1, tuple((each / each.sum()).round(13)))
                    )
            costs.append(total)
        return min(costs)

    return value(0, tuple(np.eye(4**system.size)[0]))


@pytest.mark.parametrize(("seed", "size", "steps"), [(0, 1, 6), (1, 1, 6), (2, 2, 4), (3, 2, 4), (4, 3, 3)])
def test_the_planner_and_the_bound_close_on_the_true_optimum(random_system, seed, size, steps):
    system = random_system(seed, size, steps)
    best, controller = optimum(system), plan_system(system, beliefs=60)
    assert best * (1 - 1e-9) <= controller.cost <= best * 1.001
    assert best * 0.995 <= lower_bound(controller, points=3000) <= best
    poor_guide = plan_system(system, beliefs=1, passes=1)
    for points in (1, 6**size, 9**size):
        assert lower_bound(poor_guide, points=points) <= best


@pytest.mark.parametrize("seed", [0, 2, 5])
def test_the_stated_cost_is_that_of_the_graph_and_of_acting_on_it(random_system, seed):
    system = random_system(seed, 3, 8)
    controller = plan_system(system, beliefs=15, passes=2)
    mass, total = {0: np.eye(64)[0]}, 0
    for step, nodes in enumerate(controller.nodes):
        later = {}
        for node, states in mass.items():
            cost, moves, signals = joint(system, nodes.actions[node])
            total += system.discount**step * cost @ states
            for successor, each in zip(nodes.successors[node], (states @ moves) * signals.T, strict=True):
                later[successor] = later.get(successor, 0) + each
        mass = later
    assert controller.cost == pytest.approx(total, rel=1e-10)
    outcome = simulate_system(controller, system, episodes=20_000, seed=5)
    assert outcome.inspections.any() and outcome.replacements.any()
    assert abs(outcome.cost.mean - total) < 3.5 * outcome.cost.standard_error


def test_scoring_in_parts_changes_nothing(random_system, monkeypatch):
    system = random_system(0, 3, 6)
    whole = plan_system(system, beliefs=10, passes=2).cost
    monkeypatch.setattr(planner, "CACHED", 1)
    assert plan_system(system, beliefs=10, passes=2).cost == pytest.approx(whole)


@pytest.mark.parametrize("k", [1, 3, 5])
def test_corners_alone_give_the_known_optimum_when_all_is_seen(k):
    guide = plan_system(KOutOfN.benchmark(k), beliefs=1, passes=1)
    assert lower_bound(guide, points=1) == pytest.approx(ALL_SEEN[k], rel=2e-4, abs=0.06)


def test_a_small_plan_beats_the_published_agents_and_is_near_its_bound():
    controller = plan_system(KOutOfN.benchmark(3), beliefs=40, passes=3)
    assert controller.cost < 1578.24 - 14.88
    assert 1 < controller.cost / lower_bound(controller, points=15_000) < 1.05


@pytest.mark.parametrize("seed", range(5))
def test_the_informant_keeps_the_mean_of_every_belief(seed):
    rng = np.random.default_rng(seed)
    beliefs = np.pad(rng.dirichlet([0.1, 1, 0.3], 200), [(0, 0), (0, 1)])  # many lie along the edges
    grid, beliefs = np.vstack([np.eye(4), beliefs[:25]]), np.vstack([beliefs, np.eye(4)])
    chances = split(beliefs, grid)
    assert chances.min() >= 0
    assert chances @ grid == pytest.approx(beliefs, abs=1e-9)
    assert chances[:, 4:].sum() > 100


@pytest.mark.parametrize("wear", [np.eye(4)[:3], np.eye(4)[1:], [[0, 0, 0, 1]] * 3])
@pytest.mark.parametrize("accuracy", [0, 1])
def test_certain_wear_leaves_no_gap(wear, accuracy):
    component = Component(wear=wear, replace_cost=10, inspect_cost=0, accuracy=accuracy)
    system = KOutOfN(components=[component] * 2, k=2, outage_cost=100, steps=6, discount=1)
    controller = plan_system(system)
    assert simulate_system(controller, system, episodes=2).costs == pytest.approx(controller.cost)
    assert lower_bound(controller) == pytest.approx(controller.cost, rel=1e-4)


def test_what_is_too_large_is_refused():
    five = KOutOfN.benchmark(4)
    with pytest.raises(InputError, match="at most 7 components, not 8"):
        plan_system(replace(five, components=five.components[:4] * 2))
    for system, beliefs in [(five, 100_000), (replace(five, steps=10**6), 200)]:
        with pytest.raises(InputError, match="GB"):
            plan_system(system, beliefs=beliefs)
    with pytest.raises(InputError, match="points must be .* to 10 million"):
        lower_bound(plan_system(replace(five, steps=1)), points=10**9)
    with pytest.raises(InputError, match="result of plan_system"):
        lower_bound(five)


def test_a_controller_refuses_what_would_make_it_lose_its_place():
    wear = [[0.5, 0, 0.5, 0], [0, 1, 0, 0], [0, 0, 0, 1]]
    component = Component(wear=wear, replace_cost=10, inspect_cost=1)
    controller = plan_system(KOutOfN(components=[component], k=1, outage_cost=100, steps=3))
    controller.reset(2)
    for step, seen, message in [
        (1, [[-1], [-1]], "in order"),
        (0, [[-1]], "shape"),
        (0, [[-1], [4]], "from -1 to 3"),
        (0, [[-1], [3]], "new components"),
    ]:
        with pytest.raises(InputError, match=message):
            controller.act(step, seen)
    assert controller.act(0, [[-1], [-1]]).tolist() == [[2], [2]]
    with pytest.raises(InputError, match="no reading"):
        controller.act(1, [[0], [-1]])
    assert controller.act(1, [[0], [2]]).tolist() == [[0], [1]]
    controller.act(2, [[-1], [-1]])
    with pytest.raises(InputError, match="in order"):
        controller.act(3, [[-1], [-1]])


@pytest.mark.parametrize(("discount", "action", "cost"), [(1, 1, 60), (0.5, 0, 50)])
def test_a_backup_weighs_a_replacement_against_a_discounted_outage(discount, action, cost):
    component = Component(wear=np.eye(4)[1:], replace_cost=60, inspect_cost=1)  # state 2 always fails
    system = KOutOfN(components=[component], k=1, outage_cost=100, discount=discount)
    actions, _, vectors = planner.back_up(system, np.array([[[0, 0, 1.0, 0]]]), 100 * np.eye(4)[:, 3:])
    assert (actions[0, 0], vectors[2, 0]) == (action, cost)
