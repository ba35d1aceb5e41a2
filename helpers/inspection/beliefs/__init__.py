"""Planning on beliefs: the filter, the planner, a lower bound, and plans from your own readings."""

from helpers.inspection.beliefs.bound import Bound, lower_bound
from helpers.inspection.beliefs.filter import Belief, Tracker
from helpers.inspection.beliefs.inspection_plan import Advice, InspectionPlan, plan_inspections
from helpers.inspection.beliefs.planner import Planner
from helpers.inspection.beliefs.wear_fit import fit_wear
