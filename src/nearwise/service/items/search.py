"""Finding items by what people type, which seldom has a title's accents or punctuation."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from functools import lru_cache

_APOSTROPHES = re.compile("['’ʼ`]")
_ACCENTS = re.compile("[\u0300-\u036f]")
_PUNCTUATION = re.compile(r"[!-/:-@\[-`{-~\xa1-\xbf\u2010-\u205e\u3001-\u3003\u3008-\u301f]")
_ASIDE = re.compile(r"(?<=\S)\s*\(.*")
_ARTICLE = re.compile(r"^(the|an?) |, (the|an?|l[aeo]s?|el|il|d(er|ie|as))$")
_LETTERS = str.maketrans({"ø": "o", "ł": "l", "đ": "d", "ı": "i", "æ": "ae", "œ": "oe"})


@lru_cache(2**18)  # so that a changed catalogue folds only its new titles
def searchable(title: str) -> str:
    """Its words, then the same without breaks at punctuation, then as it is: a line for each."""
    plain = _plain(title)
    return f" {_spaced(plain)} \n {_PUNCTUATION.sub('', plain)} \n{title.casefold()}"


def search(texts: Sequence[str], query: str, among: Iterable[int]) -> list[int]:
    """The places of the `searchable` texts that hold every word, the closest matches first."""
    found = list(among)
    for word in dict.fromkeys(query.split()):
        spaced, joined = _spaced(_plain(word)) or word, _PUNCTUATION.sub("", _plain(word)) or word
        typed = word.casefold()
        found = [
            at for at in found if spaced in (text := texts[at]) or joined in text or typed in text
        ]
    if not (words := _spaced(_plain(query)).split()):
        return found
    name, phrase = _name(query), f" {' '.join(words)} "
    whole, beginnings = [f" {word} " for word in words], [f" {word}" for word in words]

    def distance(at: int) -> int:
        text = texts[at]
        if not all(map(text.__contains__, whole)):
            return 4 if all(map(text.__contains__, beginnings)) else 5
        if _name(text.split("\n", 2)[2]) == name:
            return 0
        return 1 if text.removeprefix(" the").startswith(phrase) else 2 if phrase in text else 3

    return sorted(found, key=distance)


def _plain(text: str) -> str:
    letters = _ACCENTS.sub("", unicodedata.normalize("NFKD", text.casefold()))
    return " ".join(_APOSTROPHES.sub("", letters.translate(_LETTERS)).split())


def _spaced(plain: str) -> str:
    return " ".join(_PUNCTUATION.sub(" ", plain).split())


def _name(title: str) -> str:
    """The same for "the matrix" and "Matrix, The (1999)"."""
    return _spaced(_ARTICLE.sub("", _ASIDE.sub("", _plain(title)))).replace(" ", "")
