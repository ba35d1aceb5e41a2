"""Any stable-baselines3 model as a policy for the simulator."""

from dataclasses import dataclass
from typing import Any

from gymnasium import spaces

from helpers.arrays import Array
from helpers.checks import Count, checked
from helpers.errors import InputError
from helpers.inspection.model import Model
from helpers.inspection.observations import Feature, Observation, Observer, features_of

SETUP = ("features", "period", "model")  # the attributes of our environment that a policy must match


def as_policy(
    sb3_model: Any,
    observation: Observation | None = None,
    period: int | None = None,
    *,
    sampled: bool = False,
    normaliser: Any = None,
) -> Observer:
    """A policy that shows `sb3_model` this observation in every `period`-th step.

    The observation, the period and the `VecNormalize` default to those of the model's environment. A model
    loaded without one has lost them: give them here, or get Z3, every step, and no normalising.
    """
    if not hasattr(sb3_model, "predict") or getattr(sb3_model, "action_space", None) != spaces.Discrete(4):
        raise InputError("as_policy needs a stable-baselines3 model that chooses among the four actions.")
    env = sb3_model.get_env()
    own_features, own_period, trained_on = "Z3", 1, None
    if env is not None and all(env.has_attr(name) for name in SETUP):
        own_features, own_period, trained_on = (env.get_attr(name, 0)[0] for name in SETUP)
    features = features_of(own_features if observation is None else observation)
    period = own_period if period is None else period
    if sb3_model.observation_space.shape != (len(features),):
        raise InputError(
            f"The model takes observations of shape {sb3_model.observation_space.shape}, but this "
            f"observation has {len(features)} features. Give the one that it was trained on."
        )
    normaliser = normaliser or sb3_model.get_vec_normalize_env()
    return _Adapter(sb3_model, features, period, sampled, normaliser, trained_on)


@checked
@dataclass(eq=False)
class _Adapter(Observer):
    sb3_model: Any
    features: tuple[Feature, ...]
    period: Count
    sampled: bool
    normaliser: Any
    trained_on: Model | None

    def reset(self, n: int) -> None:
        super().reset(n)
        self._memory = None  # of a recurrent model

    def decide(self, observations: Array) -> Array:
        import torch

        if self.normaliser is not None:
            observations = self.normaliser.normalize_obs(observations)
        with torch.random.fork_rng(devices=[]):  # the library samples from torch's global stream
            torch.default_generator.manual_seed(int(self._rng.integers(2**63)))
            actions, self._memory = self.sb3_model.predict(
                observations, self._memory, deterministic=not self.sampled
            )
        return actions
