"""From an answer to the next row in `nearwise label --review`, beside the first fit.

python benchmarks/review.py [ROWS]

The answers go over HTTP to the real command, at a person's pace, while its model is refitting.
"""

import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import httpx
import numpy as np
from measure import report, timed
from sklearn.datasets import make_classification

from nearwise.data.io.source import Source
from nearwise.data.io.writer import write_columns
from nearwise.data.labelled import LabelColumns, read_rows
from nearwise.semi_supervised import AutoClassifier

ANSWERS, PAUSE, GIVEN = 60, 0.3, 100


def write_table(path: Path, size: int) -> np.ndarray:
    values, classes = make_classification(size, 20, n_informative=12, n_classes=10, random_state=0)
    truth = np.array([f"class {one}" for one in classes], object)
    columns = {f"x{at}": column.round(4) for at, column in enumerate(values.T)}
    write_columns(path, columns | {"label": np.where(np.arange(size) < GIVEN, truth, "")})
    return truth


def first_fit(path: Path) -> float:
    rows, given = read_rows(Source(str(path)), None, LabelColumns())
    return timed(lambda: AutoClassifier().fit(rows.features, given.codes))[0]


def answer_rows(address: str, truth: np.ndarray) -> list[float]:
    waits = []
    with httpx.Client(base_url=address, timeout=60, trust_env=False) as http:
        state = http.get("/api/state").json()
        for _ in range(ANSWERS):
            row = state["card"]["row"]
            body = {"version": state["version"], "row": row, "label": truth[row]}
            start = time.perf_counter()
            state = http.post("/api/answer", json=body).raise_for_status().json()
            waits.append(time.perf_counter() - start)
            time.sleep(PAUSE)
    return waits


def main(size: int) -> None:
    with tempfile.TemporaryDirectory() as folder:
        truth = write_table(path := Path(folder, "rows.csv"), size)
        command = ["-m", "nearwise", "label", path, "--review", "--no-browser", "--port=0"]
        with subprocess.Popen(
            [sys.executable, *command], stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True
        ) as server:
            try:
                found = (re.search(r"http://\S+", line) for line in server.stderr)
                waits = answer_rows(next(filter(None, found))[0], truth)
            finally:
                server.kill()
        fit = first_fit(path)  # last, so that it does not include compiling
    report(f"first fit, {size:,} rows", fit, "s")
    for name, share in ("median", 0.5), ("95th percentile", 0.95), ("slowest", 1):
        wait = np.quantile(waits, share)
        report(f"answer to next row, {name}", 1e3 * wait, "ms", f"1/{fit / wait:.0f} of the fit")


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 100_000)
