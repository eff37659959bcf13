"""The ways in which a column becomes features. The names in each `saved` are a file format."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

from nearwise.core.compiling import slices
from nearwise.core.errors import InputError
from nearwise.data.features import cells, terms
from nearwise.data.io.table import Table

TEXTS_AT_ONCE = 50_000


class Scale(NamedTuple):
    """A quantity is one feature. If the fit met blanks, a second says where they are."""

    lowest: float
    fill: float
    flags_blanks: bool

    @classmethod
    def fit(cls, values: np.ndarray) -> "Scale":
        known = values[~np.isnan(values)]
        return cls(float(known.min()), float(known.mean()), len(known) < len(values))

    @classmethod
    def read(cls, saved: dict[str, Any]) -> "Scale":
        lowest = float(saved["offset"])
        return cls(lowest, float(saved.get("fill", lowest)), bool(saved.get("flags_blanks")))

    def saved(self) -> dict[str, Any]:
        return {"offset": self.lowest, "fill": self.fill, "flags_blanks": self.flags_blanks}

    def encode(self, values: np.ndarray, from_lowest: bool) -> "Block":
        is_blank = np.isnan(values)
        filled = np.where(is_blank, self.fill, values) - self.lowest * from_lowest
        features = np.column_stack([filled, is_blank] if self.flags_blanks else [filled])
        return Block(features, int(is_blank.sum()))


class Block(NamedTuple):
    features: np.ndarray | sp.csr_array
    blanks: int


class Quantities(NamedTuple):
    name: str
    scale: Scale

    @property
    def width(self) -> int:
        return 1 + self.scale.flags_blanks

    @classmethod
    def read(cls, saved: dict[str, Any]) -> "Quantities":
        return cls(saved["name"], Scale.read(saved))

    def saved(self) -> dict[str, Any]:
        return {"kind": "numbers", "name": self.name} | self.scale.saved()

    def encode(self, table: Table, column: int, from_lowest: bool) -> Block:
        return self.scale.encode(cells.numbers(table, column), from_lowest)


class Dates(NamedTuple):
    """Seconds since 1970."""

    name: str
    scale: Scale
    example: str | None  # tells the day from the month where a few later rows cannot

    @property
    def width(self) -> int:
        return 1 + self.scale.flags_blanks

    @classmethod
    def read(cls, saved: dict[str, Any]) -> "Dates":
        return cls(saved["name"], Scale.read(saved), saved["example"])

    def saved(self) -> dict[str, Any]:
        return {"kind": "dates", "name": self.name, "example": self.example} | self.scale.saved()

    def encode(self, table: Table, column: int, from_lowest: bool) -> Block:
        return self.scale.encode(cells.seconds(table, column, self.example), from_lowest)


class OneHot(NamedTuple):
    """A cell holds one category or a list. Those that the fit did not keep count for nothing."""

    name: str
    categories: list[str]
    separator: str

    @property
    def width(self) -> int:
        return len(self.categories)

    @classmethod
    def read(cls, saved: dict[str, Any]) -> "OneHot":
        return cls(saved["name"], saved["categories"], saved.get("separator", "|"))

    def saved(self) -> dict[str, Any]:
        own = {"categories": self.categories, "separator": self.separator}
        return {"kind": "categories", "name": self.name} | own

    def tags(self, table: Table, column: int) -> cells.Tags:
        return table.tags(column, table.source.list_separator or self.separator)

    def encode(self, table: Table, column: int, from_lowest: bool) -> Block:
        return _indicators(self.categories, *self.tags(table, column))


class Codes(NamedTuple):
    """Whole numbers that name things, such as brands, and so are categories."""

    name: str
    categories: list[str]

    @property
    def width(self) -> int:
        return len(self.categories)

    @classmethod
    def read(cls, saved: dict[str, Any]) -> "Codes":
        return cls(saved["name"], saved["categories"])

    def saved(self) -> dict[str, Any]:
        return {"kind": "codes", "name": self.name, "categories": self.categories}

    def encode(self, table: Table, column: int, from_lowest: bool) -> Block:
        return _indicators(self.categories, *cells.codes(table, column))


class Words(NamedTuple):
    """Free text, as sparse unit rows of TF-IDF. Words and runs of letters count equally."""

    name: str
    words: terms.Vocabulary
    runs: terms.Vocabulary

    @property
    def width(self) -> int:
        return len(self.words.terms) + len(self.runs.terms)

    @classmethod
    def read(cls, saved: dict[str, Any]) -> "Words":
        return cls(saved["name"], *map(terms.Vocabulary.read, (saved["words"], saved["runs"])))

    def saved(self) -> dict[str, Any]:
        own = {"words": self.words.saved(), "runs": self.runs.saved()}
        return {"kind": "words", "name": self.name} | own

    def encode(self, table: Table, column: int, from_lowest: bool) -> Block:
        texts = [text or "" for text in table.texts(column)]
        parts = [self._weigh(texts[some]) for some in slices(len(texts), TEXTS_AT_ONCE)]
        return Block(sp.vstack(parts, "csr"), texts.count(""))

    def _weigh(self, texts: list[str]) -> sp.csr_array:
        words = self.words.weigh(terms.count_words, texts)
        both = sp.hstack([words, self.runs.weigh(terms.count_runs, texts)], "csr")
        return terms.unit_rows(both.sorted_indices())


class Embedded(NamedTuple):
    """Texts or images, as a pretrained model's dense unit rows. A blank is a row of zeros."""

    name: str
    model: str
    width: int
    medium: str  # "text" or "image"
    fingerprint: tuple[float, ...] | None = None  # of the model; the first releases kept none

    @classmethod
    def fit(cls, name: str, model: str, medium: str) -> "Embedded":
        from nearwise.data.features.embedding import fingerprint
        from nearwise.data.features.pretrained import lasting_name

        found = fingerprint(model, medium)
        return cls(name, lasting_name(model), len(found), medium, found)

    @classmethod
    def read(cls, saved: dict[str, Any]) -> "Embedded":
        known = tuple(map(float, saved.get("fingerprint") or ())) or None
        return cls(saved["name"], saved["model"], int(saved["width"]), saved["medium"], known)

    def saved(self) -> dict[str, Any]:
        own = {"model": self.model, "width": self.width, "medium": self.medium}
        return {"kind": "embedded", "name": self.name, "fingerprint": self.fingerprint} | own

    def encode(self, table: Table, column: int, from_lowest: bool) -> Block:
        inputs: Sequence[Any]
        if self.medium == "text":
            inputs, rows = distinct_texts(table, column)
        elif table.images:
            inputs, rows = table.images, np.arange(len(table))
        else:
            raise InputError(f"the features were images, and {table.name} is no folder of images")
        features = np.zeros((len(rows), self.width), np.float32)
        if len(inputs):
            features[rows >= 0] = self._vectors(inputs)[rows[rows >= 0]]
        return Block(features, int(np.count_nonzero(rows < 0)))

    def _vectors(self, inputs: Sequence[Any]) -> np.ndarray:
        from nearwise.data.features.embedding import embed_images, embed_texts, require_same_model

        require_same_model(self.model, self.medium, self.width, self.fingerprint)
        if self.medium == "text":
            return embed_texts(self.model, inputs)
        return embed_images(self.model, inputs)


Column = Quantities | Dates | OneHot | Codes | Words | Embedded
KINDS: dict[str, type[Column]] = {
    "numbers": Quantities,
    "dates": Dates,
    "categories": OneHot,
    "codes": Codes,
    "words": Words,
    "embedded": Embedded,
}


def read_column(saved: dict[str, Any]) -> Column:
    """The first release had two kinds, and did not name them."""
    return KINDS[saved.get("kind", "numbers" if "offset" in saved else "categories")].read(saved)


def distinct_texts(table: Table, column: int) -> tuple[list[str], np.ndarray]:
    """The distinct cells, and each row's index into them, which is −1 for a blank."""
    places: dict[str, int] = {}
    texts = ((text or "").strip() for text in table.texts(column))
    rows = [places.setdefault(text, len(places)) if text else -1 for text in texts]
    return list(places), np.array(rows)


def _indicators(categories: Sequence[str], distinct: list[set[str]], rows: np.ndarray) -> Block:
    """A blank is the row without any 1."""
    places = {tag: at for at, tag in enumerate(categories)}
    any_case = {
        tag.casefold(): at for tag, at in places.items()
    }  # a spreadsheet saves true as TRUE
    found = ({places.get(tag, any_case.get(tag.casefold())) for tag in tags} for tags in distinct)
    pairs = [(at, place) for at, own in enumerate(found) for place in own if place is not None]
    where = tuple(np.array(pairs, np.int64).reshape(-1, 2).T)
    matrix = sp.csr_array((np.ones(len(pairs), np.float32), where), (len(distinct), len(places)))
    return Block(matrix[rows], int(np.array([not tags for tags in distinct])[rows].sum()))
