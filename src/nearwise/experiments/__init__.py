"""Compare policies in simulations and on logs."""

from nearwise.experiments._experiment import Environment, Experiment, Problem
from nearwise.experiments._logged import evaluate_log
from nearwise.experiments._simulate import simulate

__all__ = ["Environment", "Experiment", "Problem", "evaluate_log", "simulate"]
