"""Compare policies in simulations and on logs."""

from nearwise.experiments._experiment import Environment, Experiment, Problem
from nearwise.experiments._logged import evaluate_log
from nearwise.experiments.runner import simulate

__all__ = ["Environment", "Experiment", "Problem", "evaluate_log", "simulate"]
