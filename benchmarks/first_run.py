"""The first `recommend` after an install, and the next: python benchmarks/first_run.py [SRC ...].

Each SRC is the `src` folder of another checkout, such as the last release, to compare with.
"""

import os
import shutil
import subprocess
import sys
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from measure import timed


def nearwise(folder: str, source: str, cache: str, *arguments: str) -> None:
    variables = os.environ | {"PYTHONPATH": source, "NUMBA_CACHE_DIR": str(Path(folder, cache))}
    command = [sys.executable, "-m", "nearwise", *arguments]
    subprocess.run(command, cwd=folder, env=variables, check=True, capture_output=True)


def first_and_next(source: str) -> None:
    rows = np.random.default_rng(0).integers([300, 500, 5], size=(20_000, 3))
    with TemporaryDirectory() as folder:
        np.savetxt(Path(folder, "r.csv"), rows, "%d", ",", header="user,item,rating", comments="")
        fresh = shutil.copytree(source, f"{folder}/src", ignore=shutil.ignore_patterns("*.nb[ic]"))
        run = partial(nearwise, folder, fresh)
        build = timed(partial(run, "built", "build", "--ratings", "r.csv", "--out", "c"))[0]
        first, again, after_build = (
            timed(partial(run, cache, "recommend", "c", "--rate", "1=4"))[0]
            for cache in ("empty", "empty", "built")
        )
    print(
        f"{source}: first recommend {first:.1f} s, the next {again:.1f} s; "
        f"first build {build:.1f} s, and then the first recommend {after_build:.1f} s"
    )


if __name__ == "__main__":
    for source in Path(__file__).parent.parent / "src", *sys.argv[1:]:
        first_and_next(str(Path(source).resolve()))
