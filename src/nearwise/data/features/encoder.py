"""A table's columns as features, and what the user should hear about them."""

import re
from collections.abc import Container, Iterable, Mapping
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import scipy.sparse as sp

from nearwise.core.errors import InputError, did_you_mean
from nearwise.data.features.column_fitting import UNSHARED, Unusable, fit_column, note
from nearwise.data.features.column_kinds import (
    Codes,
    Column,
    Dates,
    Embedded,
    OneHot,
    Quantities,
    Words,
    read_column,
)
from nearwise.data.features.pretrained import IMAGE_MODEL
from nearwise.data.features.text_fitting import (
    MOST_TERMS,
    PHRASE,
    SEVERAL_WORDS,
    fit_text,
    has_words,
)
from nearwise.data.io.header import MOST_LISTED, listed
from nearwise.data.io.source import Source, option
from nearwise.data.io.table import Table

EMBED_FLAG = option("--embed", "embed=...")
FEW_QUANTITIES = 2
FEW_UNKNOWN = 10  # rows, which may all be of new categories by chance

Matrix: TypeAlias = np.ndarray | sp.csr_array


class TableEncoder(NamedTuple):
    """Fitted on one table, it encodes any other that has columns of the same names."""

    columns: list[Column]

    @classmethod
    def fit(
        cls,
        table: Table,
        offered: Iterable[int],
        widest: float = np.inf,
        most_terms: int = MOST_TERMS,
        title: int | None = None,
    ) -> "TableEncoder":
        """Leaves out, with a warning, what cannot be used or has more categories than `widest`.

        If that leaves nothing, or nothing for a model to embed, the `title` and any other column
        of short phrases are read as text. So is the title beside a mere price or date.
        """
        if table.images:
            require_model(table.source)
            note(table, f"images embedded by {table.source.embed}")
            return cls([Embedded.fit("id", str(table.source.embed), "image")])
        columns: list[Column] = []
        left_out: dict[int, Unusable] = {}
        for at in offered:
            table.mark_missing(at)
            column = _fit_within(table, at, widest, most_terms)
            if isinstance(column, Unusable):
                left_out[at] = column
            else:
                columns.append(column)
        unshared = [at for at, why in left_out.items() if why == UNSHARED]
        has_text = any(isinstance(column, Embedded) for column in columns)
        if not columns or (table.source.embed and not has_text):
            texts = [at for at in unshared if has_words(table, at, PHRASE)]
            texts += [title] if title is not None and has_words(table, title, 0.5) else []
            columns += [fit_text(table, at, most_terms) for at in texts]
            left_out = {at: why for at, why in left_out.items() if at not in texts}
        elif title is not None and _says_little(columns) and has_words(table, title, PHRASE):
            columns.append(fit_text(table, title, most_terms))
        if not columns and unshared and widest == np.inf:  # it still lists the items
            name, tags = table.columns[unshared[-1]], set().union(*table.tags(unshared[-1])[0])
            note(table, f"no column makes two rows alike, as {name!r} seldom repeats", warn=True)
            return cls([OneHot(name, sorted(tags), table.source.list_separator or "|")])
        causes = [
            f"column {table.columns[at]!r} is left out, since {why.reason}"
            for at, why in left_out.items()
        ]
        if not columns:
            why_not = "; ".join(causes[:MOST_LISTED]) or "its titles hold no words"
            raise InputError(f"{table.name} has no feature columns that can be used: {why_not}")
        for text in causes:
            note(table, text, warn=True)
        note_texts(table, columns)
        return cls(columns)

    @classmethod
    def read(cls, saved: list[dict[str, Any]]) -> "TableEncoder":
        return cls([*map(read_column, saved)])

    def saved(self) -> list[dict[str, Any]]:
        return [column.saved() for column in self.columns]

    def encode(self, table: Table) -> "Encoded":
        return Encoded(self, [*self._blocks(table, from_lowest=False)])

    def dense(self, table: Table) -> np.ndarray:
        return _dense(self._blocks(table, from_lowest=False))

    def compact(self, table: Table) -> tuple[Matrix, Matrix]:
        """The plain columns, and those of texts or images. Both are float32, and may be sparse.

        Numbers count from their column's lowest, or float32 would blur timestamps.
        """
        plain, texts = ([np.zeros((len(table), 0), np.float32)] for _ in range(2))
        for column, block in zip(self.columns, self._blocks(table, from_lowest=True), strict=True):
            (texts if isinstance(column, Words | Embedded) else plain).append(block.astype("f4"))
        return _side_by_side(plain), _side_by_side(texts)

    def _blocks(self, table: Table, from_lowest: bool) -> Iterable[Any]:
        table.respell(column.name for column in self.columns)
        places, blanks = [_find(table, column.name) for column in self.columns], {}
        table.features = [*dict.fromkeys(places)]
        for column, at in zip(self.columns, places, strict=True):
            table.mark_missing(at)
            features, blanks[column.name] = column.encode(table, at, from_lowest)
            if isinstance(column, OneHot | Codes) and not features.sum():
                _note_unknown(table, column, len(table) - blanks[column.name])
            yield features
        note_blanks(table, blanks)


class Encoded(NamedTuple):
    """A table's features, kept apart by the column that they came from."""

    encoder: TableEncoder
    blocks: list[Matrix]  # one for each of the encoder's columns

    @property
    def shape(self) -> tuple[int, int]:
        return self.blocks[0].shape[0], sum(block.shape[1] for block in self.blocks)

    def matrix(self) -> Matrix:
        """Each column's first block, side by side. It is dense unless one of them is words."""
        first: dict[str, tuple[Column, Matrix]] = {}
        for column, block in zip(self.encoder.columns, self.blocks, strict=True):
            first.setdefault(column.name, (column, block))
        columns, blocks = zip(*first.values(), strict=True)
        has_words = any(isinstance(column, Words) for column in columns)
        return _side_by_side([*blocks]) if has_words else _dense(blocks)


def other_columns(table: Table, skipped: Container[int | None]) -> list[int]:
    """Every named column that has no role."""
    return [at for at, name in enumerate(table.columns) if name and at not in skipped]


def feature_columns(
    table: Table, skipped: Container[int | None], has_title: bool = False
) -> list[int]:
    """Every named column that has no role and is not to be ignored."""
    ignored = table.source.ignore
    for name in ignored:
        if name not in table.columns:
            hint = did_you_mean(name, table.columns)
            raise InputError(f"{table.name} has no column {name!r} to ignore; {hint}")
    if ignored:
        note(table, f"ignored: {', '.join(map(repr, ignored))}")
    names = [{name, re.sub(r" \(\d+\)$", "", name)} for name in table.columns]  # with its repeats
    offered = [at for at in other_columns(table, skipped) if names[at].isdisjoint(ignored)]
    if not offered and not (table.images or has_title):
        raise InputError(f"{table.name} has no feature columns")
    return offered


def note_blanks(table: Table, counts: Mapping[str, int]) -> None:
    if each := [f"{count:,} in {name!r}" for name, count in counts.items() if count]:
        total, more = sum(counts.values()), ", …" * (len(each) > MOST_LISTED)
        some = ", ".join(each[:MOST_LISTED]) + more
        note(table, f"{total:,} blank{'s' * (total > 1)} filled ({some})")


def note_texts(table: Table, columns: list[Column]) -> None:
    texts = ", ".join(repr(each.name) for each in columns if isinstance(each, Words | Embedded))
    if texts:
        note(table, f"read as text by {table.source.embed or 'TF-IDF'}: {texts}")
    elif table.source.embed:
        note(table, f"no column holds free text, so {EMBED_FLAG} has no effect", warn=True)


def require_model(folder: Source) -> None:
    if not folder.embed:
        hint = option(f"--embed {IMAGE_MODEL}", "embed=...")
        raise InputError(f"{folder} is a folder of images, which needs a model, such as {hint}")


def _note_unknown(table: Table, column: OneHot | Codes, rows: int) -> None:
    if rows >= FEW_UNKNOWN:
        known = listed(column.categories)
        note(table, f"column {column.name!r} has none of the fit's values ({known})", warn=True)


def _says_little(columns: list[Column]) -> bool:
    return len(columns) <= FEW_QUANTITIES and all(
        isinstance(c, Quantities | Dates) for c in columns
    )


def _fit_within(table: Table, at: int, widest: float, most_terms: int) -> Column | Unusable:
    column = fit_column(table, at, most_terms)
    if isinstance(column, Unusable | Words | Embedded) or column.width <= widest:
        return column
    if has_words(table, at, SEVERAL_WORDS):
        return fit_text(table, at, most_terms)
    return Unusable(f"it has more than {widest} categories")


def _side_by_side(blocks: list[Any]) -> Matrix:
    if any(map(sp.issparse, blocks)):
        return sp.hstack([*map(sp.csr_array, blocks)], "csr")
    return np.hstack(blocks)


def _dense(blocks: Iterable[Any]) -> np.ndarray:
    return np.hstack([block.toarray() if sp.issparse(block) else block for block in blocks])


def _find(table: Table, name: str) -> int:
    if name in table.source.ignore:
        raise InputError(f"column {name!r} is already a feature, so only a rebuild can ignore it")
    if name not in table.columns and (repeat := re.fullmatch(r"(.*) \((\d\d?)\)", name)):
        before = repeat[1] if repeat[2] == "2" else f"{repeat[1]} ({int(repeat[2]) - 1})"
        if before in table.columns:  # this export repeats the column less often
            return table.add_column(name, "NULL::VARCHAR")
    if (count := table.columns.count(name)) != 1:
        raise InputError(
            f"{table.name} needs one column {name!r}, which was a feature of the fit, and has "
            f"{count}; its columns are {listed(table.columns)}"
        )
    return table.columns.index(name)
