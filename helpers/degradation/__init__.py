"""Wear models, behind one transition interface."""

from helpers.degradation.transition import Increment, Transition
from helpers.degradation.wiener import Normal, Wiener
