"""PPO from stable-baselines3, set up for the inspection problem. Importing this needs the `train` extra."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from sb3_contrib import RecurrentPPO
from sb3_contrib.ppo_recurrent import MlpLstmPolicy
from stable_baselines3 import PPO
from stable_baselines3.common.logger import Logger
from stable_baselines3.common.vec_env import VecNormalize

from helpers.arrays import Array
from helpers.inspection.agent import CLIP, Agent, Layer
from helpers.inspection.imitation import Examples
from helpers.inspection.model import NOTHING, Model
from helpers.inspection.observations import Feature
from helpers.inspection.presets import Settings
from helpers.inspection.vector import InspectionVecEnv

IMITATION_RATE, IMITATION_BATCH = 1e-2, 512


class Learner:
    """A PPO run that advances one rollout at a time."""

    def __init__(self, features: tuple[Feature, ...], settings: Settings, model: Model, seed: int) -> None:
        self.features, self.settings, self.model = features, settings, model
        self.episodes = InspectionVecEnv(settings.environments, features, model, period=settings.period)
        self.normaliser = VecNormalize(self.episodes, gamma=1.0, clip_obs=CLIP)  # its own gamma is 0.99
        network: dict[str, Any] = {
            "net_arch": list(settings.layers),
            "optimizer_kwargs": {"eps": 1e-5, "fused": True},  # the library's eps, in one faster kernel
        }
        if settings.lstm:
            network["lstm_hidden_size"] = settings.lstm
        method: Any = RecurrentPPO if settings.lstm else PPO
        self.ppo = method(
            WholeSequencePolicy if settings.lstm else "MlpPolicy",
            self.normaliser,
            learning_rate=settings.learning_rate,
            n_steps=settings.rollout,
            batch_size=settings.batch,
            n_epochs=settings.epochs,
            gamma=1.0,
            gae_lambda=settings.gae_lambda,
            clip_range=settings.clip,
            ent_coef=settings.entropy,
            vf_coef=settings.value_coefficient,
            max_grad_norm=settings.gradient_norm,
            policy_kwargs=network,
            seed=seed,
            device="cpu",
        )
        self.episodes.seed(seed * settings.environments)  # PPO gives runs 0 and 1 nearly the same seeds
        self.ppo.set_logger(Logger(None, []))  # the default leaves a folder behind at each call
        self.ppo.policy.action_net.bias.data[NOTHING] = settings.idle_bias

    def imitate(self, examples: Examples) -> None:
        """Fit the actor to the examples by cross-entropy, and fix the scaling of observations at theirs."""
        moments: Any = self.normaliser.obs_rms
        moments.update(examples.observations.astype(float))
        moments.count = 1e15  # so that PPO's observations, which are spread differently, cannot move it
        inputs = torch.as_tensor(np.asarray(self.normaliser.normalize_obs(examples.observations)))
        targets = torch.as_tensor(examples.targets(self.settings.period))
        actor, updates = self._actor(), self.settings.imitation_updates
        optimiser = torch.optim.Adam(actor.parameters(), fused=True)
        schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, IMITATION_RATE, total_steps=updates)
        for _ in range(updates):
            batch = torch.randint(len(inputs), (IMITATION_BATCH,))
            optimiser.zero_grad()
            torch.nn.functional.cross_entropy(actor(inputs[batch]), targets[batch]).backward()
            optimiser.step()
            schedule.step()

    def _actor(self) -> Any:
        policy: Any = self.ppo.policy
        return torch.nn.Sequential(*policy.mlp_extractor.policy_net, policy.action_net)

    def improve(self, share: float, *, critic_only: bool = False) -> None:
        """Collect one rollout and update the networks, when this share of the run is done."""
        settings = self.settings
        if settings.price_ramp:  # episodes that have begun keep their price
            price = self.model.inspection_cost * min(1, share / settings.price_ramp)
            self.episodes.set_attr("model", replace(self.model, inspection_cost=price))
        self._actor().requires_grad_(not critic_only)
        self.ppo.lr_schedule = lambda _: settings.learning_rate * (1 - share if settings.anneal else 1)
        self.ppo.learn(settings.environments * settings.rollout, reset_num_timesteps=False)

    def agent(self) -> Agent:
        """A greedy copy of the actor and the normalisation as they are now."""
        policy: Any = self.ppo.policy
        moments: Any = self.normaliser.obs_rms
        lstm = None
        if self.settings.lstm:
            cell = policy.lstm_actor
            weights = torch.hstack([cell.weight_ih_l0, cell.weight_hh_l0])
            lstm = Layer(_copy(weights.T), _copy(cell.bias_ih_l0 + cell.bias_hh_l0))
        return Agent(
            features=self.features,
            period=self.settings.period,
            sampled=False,
            mean=moments.mean.astype(np.float32),
            sd=np.sqrt(moments.var + self.normaliser.epsilon).astype(np.float32),
            layers=[Layer(_copy(each.weight.T), _copy(each.bias)) for each in self._actor()[::2]],
            lstm=lstm,
            trained_on=self.model,
        )


class WholeSequencePolicy(MlpLstmPolicy):
    """The library's LSTM policy, without its step-by-step loop where episodes start only with a sequence."""

    @staticmethod
    def _process_sequence(features: Any, lstm_states: Any, episode_starts: Any, lstm: Any) -> Any:
        starts = episode_starts.reshape(lstm_states[0].shape[1], -1)
        if not starts[:, 1:].any():
            lstm_states = tuple(state * (1 - starts[:, :1]) for state in lstm_states)
            episode_starts = torch.zeros_like(episode_starts)
        return MlpLstmPolicy._process_sequence(features, lstm_states, episode_starts, lstm)


@contextmanager
def one_thread() -> Iterator[None]:
    """With networks this small, more threads only cost time."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(threads)


def _copy(tensor: torch.Tensor) -> Array:
    return tensor.detach().numpy().copy()
