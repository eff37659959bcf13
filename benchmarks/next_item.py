"""What comes next, on the public sets and protocols of papers on sequential recommendation.

python benchmarks/next_item.py last FILE             # Beauty, Last.fm: find each user's last item
python benchmarks/next_item.py sessions TRAIN TEST   # Diginetica: find each next click
python benchmarks/next_item.py sasrec FILE           # as `last`, with RecTools' SASRec

A file has one user's or session's item numbers on each line, in order, and may be gzipped.
`sasrec` needs `pip install "rectools[torch]"`, which is best kept in an environment of its own.
"""

import gzip
import sys
import time

import numpy as np
import pandas as pd
from measure import report, timed

TOP, PATIENCE, START, MINUTE = 20, 10, 1.6e9, 60


def read(*paths: str) -> list[list[np.ndarray]]:
    """Items are renumbered, since their first numbers give away when they first appear."""
    opened = [(gzip.open if path.endswith(".gz") else open)(path, "rt") for path in paths]
    files = [[np.array(line.split(), int) for line in file] for file in opened]
    size = 1 + max(items.max() for file in files for items in file)
    numbers = np.random.default_rng(0).permutation(size)
    return [[numbers[items] for items in file] for file in files]


def as_log(sequences: list[np.ndarray]) -> pd.DataFrame:
    """Only the order is known, so each sequence starts a minute after the last, at one a minute."""
    log = pd.DataFrame({"item": sequences}).explode("item").astype(int).reset_index(names="user")
    return log.assign(time=START + MINUTE * (log["user"] + log.groupby("user").cumcount()))


def report_places(places: list[float]) -> None:
    """Each is the answer's place among the picks, from 1, or infinite."""
    found = np.array(places)
    for name, values in {
        "NDCG@10": (found <= 10) / np.log2(1 + found),
        "HR@20": found <= TOP,
        "MRR@20": 1 / found,
    }.items():
        report(name, values.mean(), "", f"± {values.std() / len(values) ** 0.5:.4f}")


def place_of(answer: int, picks: list[int]) -> float:
    return picks.index(answer) + 1 if answer in picks else np.inf


def play(past: list[np.ndarray], cases: list[np.ndarray], repeat: bool) -> None:
    """A case is a sequence whose last item is to be found in the whole catalogue."""
    from nearwise import Catalog, Recommender

    log, places = as_log(past), []
    Catalog.from_events(as_log(past[:200]))  # compiles
    seconds, catalog = timed(lambda: Catalog.from_events(log))
    report("build", seconds, "s")
    for items in cases:
        times = log["time"].max() + MINUTE * np.arange(1, len(items) + 1)
        person = Recommender(catalog, unknown="ignore")
        person.add_events({"item": items[:-1], "time": times[:-1]})
        places.append(place_of(items[-1], person.recommend(TOP, repeat=repeat, now=times[-1])))
    report_places(places)


def users_of(path: str) -> list[np.ndarray]:
    (sequences,) = read(path)
    return [sequences[at] for at in np.random.default_rng(0).permutation(len(sequences))]


def last(path: str) -> None:
    """Nobody's last two items are in the build, as the papers keep one for validation."""
    sequences = users_of(path)
    play([items[:-2] for items in sequences], sequences, repeat=False)


def sessions(train: str, test: str) -> None:
    past, later = read(train, test)
    cases = [items[:end] for items in later for end in range(2, len(items) + 1)]
    play(past, cases, repeat=True)


def sasrec(path: str) -> None:
    """On its defaults, until ten epochs bring no gain on each user's last item but one."""
    from rectools.dataset import Dataset
    from rectools.models import SASRecModel

    def without_last(count: int) -> Dataset:
        log = as_log([items[:-count] for items in sequences])
        log = log.assign(datetime=pd.to_datetime(log["time"], unit="s"), weight=1)
        return Dataset.construct(log.rename(columns={"user": "user_id", "item": "item_id"}))

    def places(back: int) -> np.ndarray:
        picks = model.recommend(
            range(len(sequences)), shown[back], TOP, True, on_unsupported_targets="ignore"
        )
        lists = picks.groupby("user_id")["item_id"].agg(list)
        return np.array(
            [place_of(own[-back], lists.get(at, [])) for at, own in enumerate(sequences)]
        )

    sequences, model = users_of(path), SASRecModel()
    shown, gains, seconds = {back: without_last(back) for back in (1, 2)}, [], np.zeros(2)
    while not gains or len(gains) - np.argmax(gains) <= PATIENCE:
        start = np.array([time.perf_counter(), time.process_time()])
        model.fit_partial(shown[2], min_epochs=1, max_epochs=1)
        seconds += [time.perf_counter(), time.process_time()] - start
        found = places(2)
        gains.append(np.mean((found <= 10) / np.log2(1 + found)))
        report(
            f"training to epoch {len(gains)}", seconds[0], "s", f"{seconds[1]:.0f} s of processor"
        )
        if gains[-1] == max(gains):
            report_places([*places(1)])


if __name__ == "__main__":
    {"last": last, "sessions": sessions, "sasrec": sasrec}[sys.argv[1]](*sys.argv[2:])
