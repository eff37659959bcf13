"""What the benchmarks share: timing, peak memory, the report's lines and Fashion-MNIST."""

import gzip
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

FASHION = Path("/usr/share/datasets/fashion-mnist")  # Debian's dataset-fashion-mnist


def timed(work: Callable[[], Any]) -> tuple[float, Any]:
    start = time.perf_counter()
    result = work()
    return time.perf_counter() - start, result


def median_seconds(work: Callable[[], Any], repeats: int = 5) -> float:
    return float(np.median([timed(work)[0] for _ in range(repeats)]))


def medians_in_turn(*works: Callable[[], Any], turns: int = 5) -> list[float]:
    """Each one's median seconds. They take turns, since the machine's speed drifts."""
    return np.median([[timed(work)[0] for work in works] for _ in range(turns)], axis=0).tolist()


def in_fresh_process(code: str) -> tuple[float, float]:
    """The seconds and the peak resident gigabytes of a script. Linux only."""
    report = "\nprint(open('/proc/self/status').read().split('VmHWM:')[1].split()[0])"
    command = [sys.executable, "-c", code + report]
    seconds, output = timed(lambda: subprocess.check_output(command, cwd=Path(__file__).parent))
    return seconds, int(output.split()[-1]) * 1024 / 1e9


def report(what: str, figure: float, unit: str = "", note: str = "") -> None:
    print(f"{what:58} {figure:10.4g} {unit:5} {note}", flush=True)


def fashion_mnist(components: int = 64) -> tuple[np.ndarray, np.ndarray]:
    """All 70,000 images as principal components of pixels in 0 to 1, and their classes."""

    def read(kind: str, header: int) -> np.ndarray:
        files = (FASHION / f"{part}-{kind}-ubyte.gz" for part in ("train", "t10k"))
        content = b"".join(gzip.decompress(file.read_bytes())[header:] for file in files)
        return np.frombuffer(content, np.uint8)

    pixels = read("images-idx3", 16).reshape(-1, 784).astype(np.float32) / 255
    pixels -= pixels.mean(axis=0)
    axes = np.linalg.eigh(pixels.T @ pixels)[1][:, ::-1][:, :components]
    return pixels @ np.ascontiguousarray(axes), read("labels-idx1", 8).astype(int)


def run_named(benchmarks: dict[str, Callable[[], None]]) -> None:
    """Run those named on the command line, or all."""
    for name in sys.argv[1:] or benchmarks:
        print(f"\n{name}")
        benchmarks[name]()
