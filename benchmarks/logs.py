"""Estimates from logs, beside those of Open Bandit Pipeline for the same inputs.

python benchmarks/logs.py PYTHON LOG...

PYTHON is the interpreter of an environment that has `obp`. Each LOG is a file of the Open Bandit
Dataset, whose items count from 0 and positions from 1.
"""

import json
import subprocess
import sys
import tempfile

import numpy as np
import pandas as pd
from measure import report

from nearwise.data.io.reader import read_table
from nearwise.experiments import evaluate_log
from nearwise.experiments.off_policy import logged as _logged
from nearwise.experiments.off_policy.log_rows import read_rows

PEER = """
import json, sys, numpy, obp.ope as ope
kinds = {
    "replay": ope.ReplayMethod,
    "inverse propensity": ope.InverseProbabilityWeighting,
    "self-normalised": ope.SelfNormalizedInverseProbabilityWeighting,
    "doubly robust": ope.DoublyRobust,
}
inputs = dict(numpy.load(sys.argv[1]))
print(json.dumps({name: kind().estimate_policy_value(**inputs) for name, kind in kinds.items()}))
"""


def theirs(python: str, path: str, chances: np.ndarray) -> dict[str, float]:
    """Both sides get our model of the clicks, since doubly robust estimates depend on it."""
    log, rows = pd.read_csv(path), read_rows(read_table(path), None, None, None)
    models = np.empty((len(log), *chances.shape))
    for half, model in _logged.cross_fitted(rows):
        models[half] = model
    with tempfile.NamedTemporaryFile(suffix=".npz") as file:
        np.savez(
            file.name,
            reward=log["click"],
            action=log["item_id"],
            position=log["position"] - 1,
            pscore=log["propensity_score"],
            action_dist=np.broadcast_to(chances, models.shape),
            estimated_rewards_by_reg_model=models,
        )
        return json.loads(subprocess.check_output([python, "-c", PEER, file.name]))


def compare(python: str, path: str) -> None:
    log = pd.read_csv(path)
    items, slots = log["item_id"].nunique(), log["position"].nunique()
    page = log.groupby("item_id")["click"].sum().nlargest(slots).index
    policies = {"uniform": np.full((items, slots), 1 / items), "a page": np.eye(items)[page].T}
    for policy, chances in policies.items():
        peer = theirs(python, path, chances)
        for ours in evaluate_log(path, dict(enumerate(chances)))["estimates"]:
            name = ours["estimator"]
            # Their replay plays a policy's likeliest item, so it suits one page alone.
            if ours["slot"] is None and (name != "replay" or policy == "a page"):
                gap = f"differs from obp by {abs(ours['estimate'] - peer[name]):.0e}"
                report(f"{policy}, {name}", ours["estimate"], "", gap)


if __name__ == "__main__":
    for path in sys.argv[2:]:
        print(f"\n{path}")
        compare(sys.argv[1], path)
