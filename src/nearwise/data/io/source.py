"""A table together with what it cannot tell about itself."""

import os
from collections.abc import Iterable
from dataclasses import KW_ONLY, dataclass
from pathlib import Path
from typing import Any

from nearwise.core.errors import InputError

PARQUET = (".parquet", ".pq")
SHEETS = (".xlsx", ".xlsm", ".xls", ".ods")
JSON = (".jsonl", ".ndjson", ".json")


@dataclass(frozen=True)
class Source:
    """Says how to read a `table`, which is a path or a frame. It goes wherever a table does.

    For text files: `encoding` is UTF-8 unless given. `separator` stands between cells, and " " is
    any run of blanks. `header` says whether the first row holds names. `quote` encloses cells,
    unless it is "". `escape` comes before a quote inside a cell, if that is not doubled. With
    `baskets`, each line lists one user's items. For a workbook, `sheet` names the one to read.

    For any table: `decimal` is "." or ",". `list_separator` stands between the categories or items
    in one cell. `missing` lists the values that mean "no value", each alone or as "column=value".
    Once it is given, rows of a history that lack an item or a rating are left out. `ignore` lists
    columns that are not features. `embed` is a pretrained model's hub name or folder. It reads the
    columns of free text in place of TF-IDF, and lets `table` be a folder of images.

    >>> rows = {"item": ["tea", "mug"], "price": [3, 9], "code": [7021, 4410]}
    >>> Catalog.from_features(Source(rows, ignore=["code"])).ids
    ('tea', 'mug')
    """

    table: Any
    _: KW_ONLY
    encoding: str | None = None
    separator: str | None = None
    header: bool | None = None
    quote: str = '"'
    escape: str | None = None
    decimal: str | None = None
    list_separator: str | None = None
    missing: Any = ()
    ignore: Any = ()
    embed: str | None = None
    baskets: bool = False
    sheet: str | None = None

    def __post_init__(self) -> None:
        for name in "missing", "ignore":
            given = getattr(self, name)
            many = given if isinstance(given, Iterable) and not isinstance(given, str) else [given]
            object.__setattr__(self, name, tuple(map(str, many)))
        if isinstance(self.embed, os.PathLike):
            object.__setattr__(self, "embed", os.fspath(self.embed))
        if self.embed is not None and (not isinstance(self.embed, str) or not self.embed):
            raise InputError(f"embed must be a model's hub name or folder, not {self.embed!r}")
        for name, mark in ("quote", self.quote), ("escape", self.escape or ""):
            if not isinstance(mark, str) or len(mark.encode()) > 1 or mark.isspace():
                raise InputError(f"{name} must be one ASCII character or none, not {mark!r}")
        if self.decimal not in (None, ".", ","):
            raise InputError(f"decimal must be '.' or ',', not {self.decimal!r}")
        for name in "separator", "list_separator", "sheet":
            text = getattr(self, name)
            if text is not None and (not isinstance(text, str) or not text or "\n" in text):
                raise InputError(f"{name} must be some text without a line break, not {text!r}")

    def __fspath__(self) -> str:
        return os.fspath(self.table)

    def __str__(self) -> str:
        return os.fspath(self) if is_path(self) else "the table"


def is_path(source: Any) -> bool:
    return isinstance(source.table if isinstance(source, Source) else source, str | os.PathLike)


def suffix_of(path: Any) -> str:
    """A folder is a set of Parquet parts."""
    name = os.fspath(path)
    return ".parquet" if Path(name).is_dir() else Path(name.lower().removesuffix(".gz")).suffix


def is_gzipped(path: Any) -> bool:
    return os.fspath(path).lower().endswith(".gz")


def option(flag: str, keyword: str) -> str:
    """One of `Source`'s options, named for users of the command line and of Python alike."""
    return f"{flag} (in Python, nearwise.Source(..., {keyword}))"
