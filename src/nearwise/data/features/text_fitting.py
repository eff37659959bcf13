"""Which columns are free text rather than categories, and how they become features."""

import re
from collections import Counter

from nearwise.data.features import terms
from nearwise.data.features.column_kinds import Embedded, Words, distinct_texts
from nearwise.data.io.literals import mean_words
from nearwise.data.io.table import Table

MOST_TERMS = 50_000  # of words, and again of runs of letters
PHRASE, SEVERAL_WORDS, SENTENCE = 1.5, 2.5, 6  # mean words; people's names stay below several
FEW_SENTENCES = 20  # a questionnaire's answers are long, yet they are categories
SAMPLE = 2_000
_TEXT_NAME = r"(?i)text|descr|comment|message|review|summary|subject|title|query|question|body"


def is_free_text(table: Table, at: int, separator: str) -> bool:
    """Several words that seldom repeat as a whole. A list is judged by its entries."""
    name = table.columns[at]
    if not _holds_strings(table, at) or name.endswith("_seq"):  # RecBole's mark for a list
        return False
    entries = Counter(
        entry.strip() for cell in sample(table, at) for entry in cell.split(separator) if entry
    )
    words = mean_words([*entries])
    if words >= SENTENCE and len(entries) > FEW_SENTENCES:
        return True
    if words < (PHRASE if re.search(_TEXT_NAME, name) else SEVERAL_WORDS):
        return False
    is_varied = table.aggregate(f"count(DISTINCT c{at}) / count(c{at})") > 0.5
    return is_varied and len(entries) > entries.total() / 2


def has_words(table: Table, at: int, least: float) -> bool:
    return _holds_strings(table, at) and mean_words(sample(table, at)) >= least


def _holds_strings(table: Table, at: int) -> bool:
    return table.types[at].startswith(("VARCHAR", "ENUM")) and not table.is_list(at)


def sample(table: Table, at: int) -> list[str]:
    """Filled cells from all over the column, the same each time."""
    filled = f"SELECT c{at}::VARCHAR FROM t WHERE c{at} IS NOT NULL"
    return [cell for (cell,) in table.query(f"{filled} ORDER BY hash(rowid) LIMIT {SAMPLE}")]


def fit_text(table: Table, at: int, most_terms: int = MOST_TERMS) -> Words | Embedded:
    if model := table.source.embed:
        return Embedded.fit(table.columns[at], model, "text")
    return fit_words(table, at, most_terms)


def fit_words(table: Table, at: int, most_terms: int = MOST_TERMS) -> Words:
    name, some = table.columns[at], terms.sample_of(distinct_texts(table, at)[0])
    words = terms.Vocabulary.fit(terms.count_words, some, most_terms)
    return Words(name, words, terms.Vocabulary.fit(terms.count_runs, some, most_terms))
