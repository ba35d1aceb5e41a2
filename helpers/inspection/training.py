"""Train an agent with PPO, keep the checkpoint that validates best, and set it against simple rules."""

import math
import warnings
from dataclasses import dataclass, replace
from importlib.util import find_spec
from typing import NamedTuple

from tqdm import tqdm

from helpers.checks import Whole, checked
from helpers.errors import InputError
from helpers.inspection.agent import Agent
from helpers.inspection.baselines import simple_rules
from helpers.inspection.imitation import Examples
from helpers.inspection.model import PAPER_MODEL, Model, Wear
from helpers.inspection.observations import Observation, features_of
from helpers.inspection.presets import PRESETS, Settings
from helpers.inspection.simulator import Estimate, compare, run

VALIDATION_SEED, VERDICT_SEED = 1001, 1007
CRITIC_SHARE = 0.2  # of the rollouts after imitation: an untrained critic's advice would spoil the copy


class WeakAgentWarning(UserWarning):
    """Training ended no better than a simple rule."""


class Checkpoint(NamedTuple):
    episodes: int  # trained on so far
    greedy: float  # mean cost on the validation episodes, taking the likeliest action
    sampled: float  # the same, drawing each action


class Verdict(NamedTuple):
    """An agent against the cheapest simple rule, on episodes that played no part in choosing the agent."""

    baseline: str
    baseline_cost: float
    saving: Estimate

    @property
    def better(self) -> bool:
        return self.saving.mean > 2 * self.saving.standard_error

    def __str__(self) -> str:
        return (
            f"The agent is {'better' if self.better else 'no better'} than {self.baseline}: it costs "
            f"{self.baseline_cost - self.saving.mean:,.1f} against {self.baseline_cost:,.1f}, "
            f"and the difference has a standard error of {self.saving.standard_error:.2g}."
        )


@dataclass(frozen=True, eq=False)
class Training:
    """The result of one run."""

    agent: Agent  # the better of the next two on the validation episodes; the greedy one in a tie
    greedy: Agent  # the best checkpoint for greedy actions
    sampled: Agent  # and for sampled ones
    copy: Agent | None  # the greedy agent after imitation, before any PPO
    checkpoints: list[Checkpoint]
    curve: list[float]  # mean cost in training, at its prices, of each `settings.environments` episodes
    verdict: Verdict


@checked
def train(
    observation: Observation = "Z3",
    preset: str | Settings = "fast",
    model: Model = PAPER_MODEL,
    *,
    examples: Examples | None = None,
    seed: Whole = 0,
    progress: bool = True,
) -> Training:
    """Train on a setup ("Z1" to "Z4", "history") or a list of features, with a progress bar on stderr.

    With `examples` from `demonstrate`, the agent first learns to copy them. It warns if the agent ends no
    better than the cheapest of doing nothing, a tuned periodic rule and a tuned spaced rule.
    """
    features, settings = features_of(observation), PRESETS.get(preset) if isinstance(preset, str) else preset
    if not isinstance(settings, Settings):
        raise InputError(f"Unknown preset {preset!r}. Choose from {', '.join(PRESETS)}, or pass Settings.")
    if examples is not None and (examples.features != features or settings.lstm):
        raise InputError("Imitation needs examples of the same observation, and a network without an LSTM.")
    if examples is None and preset == "imitation":
        raise InputError("The imitation preset needs examples=demonstrate(teacher, observation, model).")
    if not all(find_spec(name) for name in ("torch", "stable_baselines3", "sb3_contrib")):
        raise InputError('Training needs stable-baselines3. In the checkout, run: pip install ".[train]"')

    from helpers.inspection.learner import Learner, one_thread

    validation = Wear(model, range(settings.validation_episodes), VALIDATION_SEED, reuse=True)
    per_rollout = settings.environments * settings.rollout
    rollouts = math.ceil(settings.decisions / per_rollout)
    due = {math.ceil(rollouts * k / settings.checkpoints) for k in range(settings.checkpoints + 1)}
    checkpoints, kept = [], []
    with one_thread(), tqdm(total=rollouts, desc="PPO", unit="rollout", disable=not progress) as bar:
        learner = Learner(features, settings, model, seed)
        if examples is not None:
            learner.imitate(examples)
        for done in range(rollouts + 1):
            if done in due:  # the start is one of them: the copy, or doing nothing, may beat all the rest
                kept.append(agent := learner.agent())
                costs = [
                    float(run(each, validation).cost.mean()) for each in (agent, replace(agent, sampled=True))
                ]
                episodes = done * per_rollout // math.ceil(model.steps / settings.period)
                checkpoints.append(Checkpoint(episodes, *costs))
                bar.set_postfix(greedy=f"{costs[0]:.0f}", sampled=f"{costs[1]:.0f}")
            if done < rollouts:
                share = done / rollouts
                learner.improve(share, critic_only=examples is not None and share < CRITIC_SHARE)
                bar.update()

    _, greedy_costs, sampled_costs = zip(*checkpoints, strict=True)
    greedy = kept[greedy_costs.index(min(greedy_costs))]
    sampled = replace(kept[sampled_costs.index(min(sampled_costs))], sampled=True)
    agent = greedy if min(greedy_costs) <= min(sampled_costs) else sampled
    verdict = judge(agent, model, settings.validation_episodes)
    if not verdict.better:
        advice = 'Try the "thorough" preset, the "history" observation, or a teacher: see demonstrate.'
        warnings.warn(f"{verdict} {advice}", WeakAgentWarning, stacklevel=3)
    copy = None if examples is None else kept[0]
    return Training(agent, greedy, sampled, copy, checkpoints, learner.episodes.mean_costs, verdict)


def judge(agent: Agent, model: Model, episodes: int) -> Verdict:
    """Tune the simple rules on up to 1,000 validation episodes, and compare on fresh ones."""
    rules = simple_rules(model, episodes=min(episodes, 1000), seed=VALIDATION_SEED)
    outcomes = compare({**rules, "agent": agent}, model, episodes=min(4 * episodes, 4000), seed=VERDICT_SEED)
    best = min(rules, key=lambda name: outcomes[name].cost.mean)
    return Verdict(best, outcomes[best].cost.mean, outcomes[best].minus(outcomes["agent"]))
