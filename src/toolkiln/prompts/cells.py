"""Finds the cells that share words with a question, so that a model spells a filter as the table does."""

import re
from collections.abc import Iterable

from toolkiln.question.linking import AMBIGUOUS_WORDS, LinkedQuestion
from toolkiln.question.words import singular, stem, words_of

Cell = tuple[str, str]  # A column, and one of its values.
_MOST_WORDS = 12

# A profile lists only a column's commonest values, so this runs in the sandbox. First come the cells that
# hold most of the words and little else, and among equals the commonest.
SEARCH = r"""
import pandas as pd

def run(df, columns, patterns):
    found = []
    for name in columns:
        counts = df[name].value_counts()
        cells = pd.Series(counts.index, dtype="str")
        cells = cells[(cells.str.len() <= 80) & cells.str.contains("|".join(patterns), case=False)]
        shared = sum(cells.str.contains(pattern, case=False) for pattern in patterns)
        scores = (shared**2 / (1 + cells.str.count(r"[\s:-]+"))).nlargest(20)
        found += [(-score, -counts.iloc[row], name, cells[row]) for row, score in scores.items()]
    return pd.DataFrame([match[2:] for match in sorted(found)[:20]], columns=["column", "cell"])
"""


def search_patterns(question: LinkedQuestion) -> list[str]:
    """A regular expression for each word that is neither in a column's name nor part of any question."""
    in_names = {stem(word) for name in question.columns for word in words_of(name)}
    words = [
        singular(word)
        for word in re.findall(r"[^\W\d_]{3,}", question.text.lower())
        if word not in AMBIGUOUS_WORDS and stem(word) not in in_names
    ]
    return [rf"(?:^|\W){word}(?:e?s)?(?:\W|$)" for word in dict.fromkeys(words)][:_MOST_WORDS]


def best_matches(found: Iterable[Cell], patterns: list[str], most: int) -> list[Cell]:
    """The first cells that each hold a word which no earlier one of the same column holds."""
    chosen: list[Cell] = []
    seen: set[tuple[str, str]] = set()
    for column, cell in found:
        if held := {(column, pattern) for pattern in patterns if re.search(pattern, cell, re.I)} - seen:
            chosen.append((column, cell))
            seen |= held
    return chosen[:most]
