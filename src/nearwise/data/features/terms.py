"""Texts as TF-IDF vectors, of words and of the runs of letters inside them."""

import re
import unicodedata
from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

from nearwise.data.io.literals import UNSPACED

LONGEST_TEXT = 20_000  # characters; the rest is not read
SAMPLE_TEXTS, SAMPLE_CHARACTERS = 50_000, 3_000_000
TINY = 50  # among so few texts, a term that occurs once may well recur in later ones
RUN_LENGTHS = range(2, 6)
_BREAKS = r"\s!-/:-@\[-`{-~¡«»¿،؟।\u2010-\u205e\u3001-\u3003\u3008-\u301f"
_EMOJI = "\u2600-\u27bf\U0001f300-\U0001faff"
_STRETCH = re.compile(f"[^{_BREAKS}]+")
_WORD = re.compile(f"[{UNSPACED}{_EMOJI}]|[^{_BREAKS}{UNSPACED}{_EMOJI}]+")

Counts = tuple[sp.csr_array, list[str]]  # (texts, terms), and the terms
Counting = Callable[[Sequence[str], list[str] | None], Counts]  # of given terms, or else of all


class Vocabulary(NamedTuple):
    terms: list[str]
    document_frequencies: list[int]  # how many of the fitted texts hold each term
    texts: int

    @classmethod
    def fit(cls, count: Counting, texts: Sequence[str], most: int) -> "Vocabulary":
        """The commonest terms."""
        counts, terms = count(texts, None)
        frequencies = np.bincount(counts.indices, minlength=len(terms))
        kept = np.argsort(-frequencies, kind="stable")[:most]
        kept = kept[frequencies[kept] >= (2 if len(texts) > TINY else 1)]
        return cls([terms[at] for at in kept.tolist()], frequencies[kept].tolist(), len(texts))

    @classmethod
    def read(cls, saved: dict[str, Any]) -> "Vocabulary":
        terms, holders = [*map(str, saved["terms"])], [*map(int, saved["holders"])]
        if len(terms) != len(holders):
            raise ValueError("its terms do not match their counts")
        return cls(terms, holders, int(saved["texts"]))

    def saved(self) -> dict[str, Any]:
        return {"terms": self.terms, "holders": self.document_frequencies, "texts": self.texts}

    def idf(self) -> np.ndarray:
        frequencies = np.array(self.document_frequencies, np.float32)
        return 1 + np.log((1 + self.texts) / (1 + frequencies))

    def weigh(self, count: Counting, texts: Sequence[str]) -> sp.csr_array:
        """Unit rows of (1 + log count) × smoothed inverse document frequency."""
        from sklearn.feature_extraction.text import TfidfTransformer

        counts, tfidf = count(texts, self.terms)[0], TfidfTransformer(sublinear_tf=True)
        tfidf.idf_ = self.idf()
        return sp.csr_array(tfidf.transform(counts, copy=False)) if self.terms else counts


def sample_of(texts: Sequence[str]) -> Sequence[str]:
    """Evenly spaced, and small enough to count every term of."""
    characters = sum(min(len(text), LONGEST_TEXT) for text in texts)
    return texts[:: max(len(texts) // SAMPLE_TEXTS, characters // SAMPLE_CHARACTERS) + 1]


def count_words(texts: Sequence[str], terms: list[str] | None) -> Counts:
    return _count(words_and_pairs, texts, terms)


def count_runs(texts: Sequence[str], terms: list[str] | None) -> Counts:
    """Character n-grams. Each distinct word is cut only once, which is most of the speed."""
    by_text, stretches = _count(lambda text: _STRETCH.findall(_plain(text)), texts, None)
    by_stretch, terms = _count(_runs, stretches, terms)
    return by_text @ by_stretch, terms


def unit_rows(matrix: sp.csr_array) -> sp.csr_array:
    from sklearn.preprocessing import normalize

    return sp.csr_array(normalize(matrix, copy=False)) if matrix.nnz else matrix


def words_and_pairs(text: str) -> list[str]:
    """In a script without blanks, each character counts as a word."""
    words = _WORD.findall(_plain(text))
    return [*words, *map(" ".join, pairwise(words))]


def runs_in(text: str) -> list[str]:
    """What `count_runs` counts."""
    return [run for stretch in _STRETCH.findall(_plain(text)) for run in _runs(stretch)]


def _plain(text: str) -> str:
    return unicodedata.normalize("NFKC", text[:LONGEST_TEXT]).lower()


def _runs(stretch: str) -> list[str]:
    padded = f" {stretch} "
    return [padded[at : at + size] for size in RUN_LENGTHS for at in range(len(padded) - size + 1)]


def _count(
    analyzer: Callable[[str], list[str]], texts: Sequence[str], terms: list[str] | None
) -> Counts:
    """New terms come in the order in which they were met."""
    from sklearn.feature_extraction.text import CountVectorizer

    if terms == [] or not any(map(analyzer, texts)):  # which scikit-learn refuses
        return sp.csr_array((len(texts), len(terms or ())), dtype=np.float32), terms or []
    vectorizer = CountVectorizer(analyzer=analyzer, vocabulary=terms, dtype=np.float32)
    counts, places = sp.csr_array(vectorizer.fit_transform(texts)), vectorizer.vocabulary_
    return (counts, terms) if terms else (counts[:, [*places.values()]], [*places])
