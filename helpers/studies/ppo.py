"""The PPO studies: train agents, test them on fresh episodes, and keep the best.

Four sets of episodes never meet. Training draws its own. Validation episodes choose each run's checkpoint
and whether it samples its actions. Selection episodes choose among the runs. Test episodes only report.
"""

import time
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace
from functools import lru_cache
from typing import Any

from helpers.inspection import (
    PRESETS,
    SETUPS,
    Agent,
    Model,
    Settings,
    WeakAgentWarning,
    compare,
    imitation,
    registry,
    train,
)
from helpers.inspection.baselines import simple_rules
from helpers.inspection.beliefs import Planner
from helpers.inspection.model import PAPER_MODEL
from helpers.inspection.observations import HISTORY_GROUPS
from helpers.inspection.training import VALIDATION_SEED
from helpers.studies.runner import Runner

SELECTION_SEED, SELECTION_EPISODES = 1002, 5000
TEST_SEED, TEST_EPISODES = 1003, 10_000

# More features take more episodes and more exploration. Deciding half as often pays for them.
HISTORY = replace(
    PRESETS["fast"], decisions=2_560_000, period=20, rollout=100, batch=1600, entropy=0.01, idle_bias=2.5
)
RECURRENT = replace(
    HISTORY, decisions=5_120_000, environments=128, batch=3200, lstm=32, layers=(32,), checkpoints=20
)


def ppo(runner: Runner) -> dict[str, Any]:
    """The paper's experiment with the fast preset: four observation setups, ten seeds each."""
    setups = {name: SETUPS[name] for name in ("Z4", "Z3", "Z2", "Z1")}
    return run_agents(runner, setups, PRESETS["fast"], dict.fromkeys(setups, 10), ship=list(setups))


def ppo_paper(runner: Runner) -> dict[str, Any]:
    """Z2 and Z3 with the authors' settings, one seed each: does the fast preset change a conclusion?"""
    setups = {name: SETUPS[name] for name in ("Z2", "Z3")}
    return run_agents(runner, setups, PRESETS["paper"], dict.fromkeys(setups, 1))


def ppo_history(runner: Runner) -> dict[str, Any]:
    """PPO alone on a longer history, ten seeds. The ablation has Z4 alone, and with one group of features."""
    setups = {"history": SETUPS["history"], "Z4": SETUPS["Z4"]}
    setups |= {f"Z4 + {name}": SETUPS["Z4"] + group for name, group in HISTORY_GROUPS.items()}
    return run_agents(runner, setups, HISTORY, dict.fromkeys(setups, 3) | {"history": 10})


def ppo_imitation(runner: Runner) -> dict[str, Any]:
    """The same history, but each of ten seeds copies the planner before PPO. The best is `ppo-history`."""
    setups = {"history": SETUPS["history"]}
    return run_agents(runner, setups, PRESETS["imitation"], {"history": 10}, ship=["history"], watched=20_000)


def ppo_recurrent(runner: Runner) -> dict[str, Any]:
    """Recurrent PPO on Z1, for a few minutes of one core: can an LSTM replace the features that Z1 lacks?"""
    return run_agents(runner, {"Z1": SETUPS["Z1"]}, RECURRENT, {"Z1": 1})


def ppo_costs(runner: Runner) -> dict[str, Any]:
    """PPO on the history where a failure is cheap or very dear, with the curriculum and without, one seed."""
    failure_costs, episodes = ([300], 16) if runner.quick else ([300, 600, 15_000], 4000)
    settings = _shrunk(PRESETS["fast"]) if runner.quick else PRESETS["fast"]
    settings = replace(settings, second_run=False)  # to report the two runs apart
    shared: dict[str, Any] = {"settings": asdict(settings), "episodes": episodes}
    return {
        "settings": {**shared["settings"], "failure_costs": failure_costs, "seed": 0}
        | {"test_seed": TEST_SEED, "test_episodes": episodes},
        "costs": runner.map(train_at_cost, [{"failure_cost": each, **shared} for each in failure_costs]),
    }


def train_at_cost(failure_cost: float, settings: dict[str, Any], episodes: int) -> dict[str, Any]:
    model, plain = Model(failure_cost=failure_cost), replace(Settings(**settings), curriculum=False)
    rules = simple_rules(model, episodes=min(episodes, 1000), seed=VALIDATION_SEED)
    with warnings.catch_warnings(action="ignore", category=WeakAgentWarning):  # the record shows it
        agents = {
            name: train("history", each, model, progress=False).agent
            for name, each in {"no curriculum": plain, "curriculum": Settings(**settings)}.items()
        }
    policies = {**rules, **agents, "planner": Planner(model)}
    outcomes = compare(policies, model, episodes=episodes, seed=TEST_SEED)
    return {name: each.summary() for name, each in outcomes.items()}


def run_agents(
    runner: Runner,
    setups: Mapping[str, Sequence[str]],
    settings: Settings,
    seeds: Mapping[str, int],
    ship: Sequence[str] = (),
    watched: int = 0,
) -> dict[str, Any]:
    """Train `seeds[name]` agents on each setup's features. Save the best of each setup in `ship`.

    If `watched` is above 0, all agents first copy what the planner did in that many episodes.
    """
    selection, test = SELECTION_EPISODES, TEST_EPISODES
    if runner.quick:
        settings, watched = _shrunk(settings), min(watched, 4)
        selection, test, seeds = 8, 16, {name: min(count, 2) for name, count in seeds.items()}
    plan = [(name, seed) for name in setups for seed in range(seeds[name])]
    long = max(seeds.values()) == 1 and not runner.quick  # few long runs need a bar each
    shared = {"settings": asdict(settings), "watched": watched, "progress": long}
    trained = runner.map(train_agent, [{"features": setups[name], "seed": k, **shared} for name, k in plan])
    results = {}
    for name in setups:
        runs = [run for (owner, _), run in zip(plan, trained, strict=True) if owner == name]
        best = _score_runs(runner, runs, selection, test)
        if name in ship:
            for folder in [runner.folder, registry.AGENTS] if runner.publish else [runner.folder]:
                Agent.from_json(best["agents"][best["actions"]]).save(folder / f"ppo-{name.lower()}.json")
        runs = [{key: value for key, value in run.items() if key != "agents"} for run in runs]
        results[name] = {"features": setups[name], "best_seed": best["seed"], "runs": runs}
    return {
        "settings": {
            **asdict(settings),
            "seeds": {name: list(range(seeds[name])) for name in setups},
            **({"watched_episodes": watched, "watched_seed": imitation.SEED} if watched else {}),
            "validation_seed": VALIDATION_SEED,
            "selection_seed": SELECTION_SEED,
            "selection_episodes": selection,
            "test_seed": TEST_SEED,
            "test_episodes": test,
        },
        "setups": results,
    }


def _score_runs(runner: Runner, runs: list[dict[str, Any]], selection: int, test: int) -> dict[str, Any]:
    """Add each run's costs on so many selection and test episodes, and return the run that is selected."""
    chosen = {str(run["seed"]): run["agents"][run["actions"]] for run in runs}
    every = {f"{run['seed']} {actions}": text for run in runs for actions, text in run["agents"].items()}
    selecting = {"agents": chosen, "episodes": selection, "seed": SELECTION_SEED}
    scores, tests = runner.map(
        score_agents, [selecting, {"agents": every, "episodes": test, "seed": TEST_SEED}]
    )
    for run in runs:
        run["selection_cost"] = scores[str(run["seed"])]["mean"]
        run["test"] = {actions: tests[f"{run['seed']} {actions}"] for actions in run["agents"]}
    return min(runs, key=lambda run: run["selection_cost"])


def train_agent(
    features: Sequence[str], settings: dict[str, Any], seed: int, watched: int, progress: bool
) -> dict[str, Any]:
    """One run, with its best greedy and best sampled checkpoints as the text of agent files."""
    examples = planner_examples(tuple(features), watched) if watched else None
    start = time.process_time()
    with warnings.catch_warnings(action="ignore", category=WeakAgentWarning):  # the record shows it
        training = train(features, Settings(**settings), examples=examples, seed=seed, progress=progress)
    agents = {"greedy": training.greedy, "sampled": training.sampled, "copy": training.copy}
    return {
        "seed": seed,
        "agents": {name: agent.to_json() for name, agent in agents.items() if agent},
        "actions": "sampled" if training.agent.sampled else "greedy",
        "checkpoints": [[round(value, 1) for value in each] for each in training.checkpoints],
        "curve": [round(cost) for cost in training.curve],
        "cpu_seconds": round(time.process_time() - start, 1),
    }


@lru_cache(maxsize=1)
def planner_examples(features: tuple[str, ...], episodes: int) -> imitation.Examples:
    return imitation.demonstrate(Planner(PAPER_MODEL), features, episodes=episodes)


def score_agents(agents: Mapping[str, str], episodes: int, seed: int) -> dict[str, dict[str, float]]:
    """The summary of each agent, given as the text of its file, on the same episodes."""
    policies = {name: Agent.from_json(text) for name, text in agents.items()}
    return {name: each.summary() for name, each in compare(policies, episodes=episodes, seed=seed).items()}


def _shrunk(settings: Settings) -> Settings:
    return replace(
        settings,
        decisions=512,
        environments=8,
        rollout=32,
        batch=64,
        imitation_updates=20,
        validation_episodes=8,
    )
