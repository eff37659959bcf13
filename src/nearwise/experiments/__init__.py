"""Compare policies in simulations and on logs."""

from nearwise.experiments.off_policy.logged import evaluate_log
from nearwise.experiments.simulation.experiment import Environment, Experiment, Problem
from nearwise.experiments.simulation.runner import simulate

__all__ = ["Environment", "Experiment", "Problem", "evaluate_log", "simulate"]
