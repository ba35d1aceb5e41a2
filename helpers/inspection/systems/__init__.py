"""Inspection and replacement in a system that needs k of its n components."""

from helpers.inspection.systems.bound import lower_bound
from helpers.inspection.systems.environment import SystemEnv
from helpers.inspection.systems.model import FAILED, INSPECT, NOTHING, REPLACE, UNSEEN, Component, KOutOfN
from helpers.inspection.systems.planner import Controller, plan_system
from helpers.inspection.systems.simulator import (
    ReplaceOnFailure,
    SystemOutcome,
    SystemPolicy,
    simulate_system,
)
