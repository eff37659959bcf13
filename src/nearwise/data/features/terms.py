"""Texts as TF-IDF vectors, of words and of the runs of letters inside them."""

import re
import unicodedata
from collections.abc import Callable, Iterable, Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

# Thai, Lao, Burmese, Khmer, Japanese and Chinese put no blanks between words.
UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff"
LONGEST_TEXT = 20_000  # characters; the rest is not read
SAMPLE_TEXTS, SAMPLE_CHARACTERS = 50_000, 3_000_000
TINY = 50  # among so few texts, a term that occurs once may well recur in later ones
RUN_LENGTHS = range(2, 6)
_BREAKS = r"\s!-/:-@\[-`{-~¡«»¿،؟।\u2010-\u205e\u3001-\u3003\u3008-\u301f"
_EMOJI = "\u2600-\u27bf\U0001f300-\U0001faff"
_STRETCH = re.compile(f"[^{_BREAKS}]+")
_WORD = re.compile(f"[{UNSPACED}{_EMOJI}]|[^{_BREAKS}{UNSPACED}{_EMOJI}]+")

Places = dict[str, int]
Counting = Callable[[Sequence[str], Places, bool], sp.csr_array]


class Vocabulary(NamedTuple):
    terms: list[str]
    holders: list[int]  # how many of the fitted texts hold each term
    texts: int

    @classmethod
    def fit(cls, count: Counting, texts: Sequence[str], most: int) -> "Vocabulary":
        """The commonest terms."""
        places: Places = {}
        holders = np.bincount(count(texts, places, True).indices, minlength=len(places))
        kept = np.argsort(-holders, kind="stable")[:most]
        kept, terms = kept[holders[kept] >= (2 if len(texts) > TINY else 1)], list(places)
        return cls([terms[at] for at in kept.tolist()], holders[kept].tolist(), len(texts))

    @classmethod
    def read(cls, saved: dict[str, Any]) -> "Vocabulary":
        terms, holders = [*map(str, saved["terms"])], [*map(int, saved["holders"])]
        if len(terms) != len(holders):
            raise ValueError("its terms do not match their counts")
        return cls(terms, holders, int(saved["texts"]))

    def saved(self) -> dict[str, Any]:
        return {"terms": self.terms, "holders": self.holders, "texts": self.texts}

    def weigh(self, count: Counting, texts: Sequence[str]) -> sp.csr_array:
        """Unit rows of (1 + log count) × smoothed inverse document frequency."""
        matrix = count(texts, {term: at for at, term in enumerate(self.terms)}, False)
        rarity = 1 + np.log((1 + self.texts) / (1 + np.array(self.holders, np.float32)))
        matrix.data = (1 + np.log(matrix.data)) * rarity[matrix.indices]
        return with_unit_rows(matrix)


def sample_of(texts: Sequence[str]) -> Sequence[str]:
    """Evenly spaced, and small enough to count every term of."""
    characters = sum(min(len(text), LONGEST_TEXT) for text in texts)
    return texts[:: max(len(texts) // SAMPLE_TEXTS, characters // SAMPLE_CHARACTERS) + 1]


def count_words(texts: Sequence[str], places: Places, grow: bool) -> sp.csr_array:
    """Words and pairs of words. In a script without blanks, each character counts as a word."""
    worded = (_WORD.findall(_plain(text)) for text in texts)
    return _counts(([*words, *map(" ".join, pairwise(words))] for words in worded), places, grow)


def count_runs(texts: Sequence[str], places: Places, grow: bool) -> sp.csr_array:
    """Runs of characters. Each distinct word is cut only once, which is most of the speed."""
    stretches: Places = {}
    by_text = _counts((_STRETCH.findall(_plain(text)) for text in texts), stretches, True)
    return by_text @ _counts(map(_runs, stretches), places, grow)


def with_unit_rows(matrix: sp.csr_array) -> sp.csr_array:
    """In place. An empty row stays empty."""
    lengths = np.sqrt(matrix.power(2).sum(axis=1))
    matrix.data /= np.repeat(lengths, np.diff(matrix.indptr))
    return matrix


def _plain(text: str) -> str:
    return unicodedata.normalize("NFKC", text[:LONGEST_TEXT]).lower()


def _runs(stretch: str) -> list[str]:
    padded = f" {stretch} "
    return [padded[at : at + size] for size in RUN_LENGTHS for at in range(len(padded) - size + 1)]


def _counts(rows: Iterable[list[str]], places: Places, grow: bool) -> sp.csr_array:
    """(rows, places). With `grow` a new term gets the next place, and otherwise it is skipped."""
    columns: list[int] = []
    ends = [0]
    for terms in rows:
        if grow:
            columns += [places.setdefault(term, len(places)) for term in terms]
        else:
            columns += [at for at in map(places.get, terms) if at is not None]
        ends.append(len(columns))
    parts = np.ones(len(columns), np.float32), np.array(columns, "i4"), np.array(ends, "i4")
    matrix = sp.csr_array(parts, (len(ends) - 1, len(places)))
    matrix.sum_duplicates()
    return matrix
