"""How long it takes to read ratings: python benchmarks/reading.py [MILLIONS OF ROWS] [SRC ...].

Each SRC is the `src` folder of another checkout, such as the last release, to compare with.
"""

import os
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import duckdb
from measure import report

ROWS = """SELECT range // 140 + 1 AS userId, hash(range) % 27000 + 1 AS movieId,
    (hash(range + 1) % 10 + 1) / 2 AS rating, 1000000000 + range AS timestamp FROM range({})"""
READ = """
import sys, time
try:
    from nearwise.data.interaction_tables import read_interactions
    read = lambda path: read_interactions(path, "ratings")
except ImportError:  # release c8b794c
    from nearwise.catalog.build.history import read_ratings
    read = lambda path: read_ratings(path, None, None, None, None)
wall, processor = time.perf_counter(), time.process_time()
read(sys.argv[1])
print(time.perf_counter() - wall, time.process_time() - processor)
"""


def main() -> None:
    millions, *others = sys.argv[1:] or ["20"]
    rows = int(float(millions) * 1e6)
    with TemporaryDirectory() as folder:
        path = str(Path(folder, "ratings.csv"))
        duckdb.sql(ROWS.format(rows)).write_csv(path)
        for source in [str(Path(__file__).parents[1] / "src"), *others]:
            environment = os.environ | {"PYTHONPATH": source}
            output = subprocess.check_output([sys.executable, "-c", READ, path], env=environment)
            wall, processor = map(float, output.split())
            report(f"{rows:,} ratings, {source}", wall, "s", f"{processor:.3g} s of processor time")


if __name__ == "__main__":
    main()
