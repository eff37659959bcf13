"""What `nearwise serve` was told."""

from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class ServiceSettings:
    catalog: Path | None
    token: str | None = None
    strategy: str = "ucb"
    cache_megabytes: float = 256
    retention_days: float = 30
    access_log: bool = False
    keep_alive: int = 75
    refit_seconds: float | None = None
    history: Path | None = None
    is_demo: bool = False  # so that the web page says that nothing is kept
    refit_flags: tuple[str, ...] = ()  # for `nearwise refit`, such as how to read the history
