"""Finding items by what people type, which seldom has a title's accents or punctuation."""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from functools import lru_cache

MOST_WORDS = 12  # of a query, since each costs a pass over the titles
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


def search(
    texts: Sequence[str], query: str, among: Sequence[int], ids: Sequence[object] = ()
) -> list[int]:
    """The places of the `searchable` texts that hold most of the words, or whose id is the query.

    They rank by the share of the words that they hold, and then by how close they are.
    """
    if not (typed_words := [*dict.fromkeys(query.split())][:MOST_WORDS]):
        return list(among)
    held: Counter[int] = Counter()
    for word in typed_words:
        spaced, joined = _spaced(_plain(word)) or word, _PUNCTUATION.sub("", _plain(word)) or word
        typed = word.casefold()
        held.update(
            at for at in among if spaced in (text := texts[at]) or joined in text or typed in text
        )
    wanted, size = query.strip().casefold(), len(typed_words)
    named = {at for at in among if str(ids[at]).casefold() == wanted} if ids else set()
    for at in named:
        held[at] = size
    found = [at for at in held if 2 * held[at] > size] or [
        at for at in held if 2 * held[at] == size
    ]
    words = _spaced(_plain(query)).split()
    name, phrase = _name(query), f" {' '.join(words)} "
    whole, beginnings = [f" {word} " for word in words], [f" {word}" for word in words]

    def distance(at: int) -> int:
        text = texts[at]
        if missing := len(whole) - sum(map(text.__contains__, whole)):
            if at in named:
                return 4
            return 5 if all(map(text.__contains__, beginnings)) else 5 + missing
        if _name(text.split("\n", 2)[2]) == name:
            return 0
        return 1 if text.removeprefix(" the").startswith(phrase) else 2 if phrase in text else 3

    return sorted(found, key=lambda at: (-held[at], distance(at) if words else 0, at))


def _plain(text: str) -> str:
    letters = _ACCENTS.sub("", unicodedata.normalize("NFKD", text.casefold()))
    return " ".join(_APOSTROPHES.sub("", letters.translate(_LETTERS)).split())


def _spaced(plain: str) -> str:
    return " ".join(_PUNCTUATION.sub(" ", plain).split())


def _name(title: str) -> str:
    """The same for "the matrix" and "Matrix, The (1999)"."""
    return _spaced(_ARTICLE.sub("", _ASIDE.sub("", _plain(title)))).replace(" ", "")
