"""Loads the cookbook, and ranks its worked examples by BM25 similarity to a question."""

import math
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import yaml

from toolkiln.question.linking import LinkedQuestion, link_question
from toolkiln.question.tokens import Piece
from toolkiln.question.words import STOP_WORDS, stem, words_of
from toolkiln.tools.data import Column, Profile
from toolkiln.tools.tool import MAIN_TABLE
from toolkiln.wording import CLOCK_TIME, word_set

COOKBOOK = Path(__file__).parent / "cookbook"
_PYTHON_ONLY = ("statistics", "charts", "named_answers")
# Of those, the topics whose figures a query can give as well.
_FIGURES_IN_SQL = word_set(
    "correlation bar-chart pie-chart chart-of-no-named-kind named-statistic named-count named-look-up"
)
_K1, _B = 1.2, 0.75  # BM25's usual parameters.
# Stop words are ignored, but for those that change the code.
_IGNORED_WORDS = STOP_WORDS - word_set("by per each which many any all than or not list t")


@dataclass(frozen=True)
class Example:
    id: str
    topic: str
    question: LinkedQuestion
    code: str
    needs_python: bool  # A test, a model, a chart, or an answer with named parts.

    @property
    def sql_can_check(self) -> bool:
        return not self.needs_python or self.topic in _FIGURES_IN_SQL

    @property
    def joins(self) -> bool:
        return len(self.question.profiles) > 1


def find_examples(question: LinkedQuestion, count: int, used: Collection[str] = ()) -> list[Example]:
    """The closest unused example of up to `count` topics. The closest comes last, next to the question."""
    asked = _terms(question)
    scores = {
        name: math.fsum(weight for term, weight in weights.items() if term in asked)
        for name, weights in _index().items()
        if name not in used
    }
    # A join is shown if there are further tables, and only then.
    joins = len(question.profiles) > 1
    unused = [example for example in load_examples() if example.id in scores]
    by_topic: dict[str, Example] = {}
    for example in sorted(unused, key=lambda one: (one.joins != joins, -scores[one.id])):
        by_topic.setdefault(example.topic, example)
    best = list(by_topic.values())[:count]
    # An example that has little to do with the question costs time, and a model may copy it.
    threshold = max(scores[example.id] for example in best) / 2
    return [one for one in best if one is best[0] or scores[one.id] >= threshold][::-1]


@cache
def load_examples() -> list[Example]:
    return [
        _example(topic, number, entry, path.stem in _PYTHON_ONLY)
        for path in sorted(set(COOKBOOK.glob("*.yaml")) - {COOKBOOK / "tables.yaml"})
        for topic, entries in read_yaml(path).items()
        for number, entry in enumerate(entries, start=1)
    ]


@cache
def example_tables() -> dict[str, list[Column]]:
    return {
        table: [Column(name=name, missing=0, **fields) for name, fields in columns.items()]
        for table, columns in read_yaml(COOKBOOK / "tables.yaml").items()
    }


def read_yaml(path: Path) -> Any:
    return yaml.load(path.read_bytes(), Loader=getattr(yaml, "CSafeLoader", yaml.SafeLoader))


def _example(topic: str, number: int, entry: dict[str, Any], needs_python: bool) -> Example:
    further = entry.get("with", ())
    tables = {MAIN_TABLE: entry["table"], **{name: name for name in further}}
    profiles = {name: _profile(table, entry["code"]) for name, table in tables.items()}
    signature = "".join(f", {name}: pd.DataFrame" for name in further)
    body = "".join(f"\n    {line}" for line in entry["code"].strip().splitlines())
    code = f"def run(df{signature}):{body}"
    return Example(f"{topic}-{number}", topic, link_question(entry["ask"], profiles), code, needs_python)


def _profile(table: str, code: str) -> Profile:
    """A profile of only the columns that an example uses, to keep the prompt short."""
    columns = example_tables()[table]
    used = [column for column in columns if f'"{column.name}"' in code]
    return Profile(rows=0, columns=used or columns[:2])


def _terms(question: LinkedQuestion) -> set[str]:
    columns = question.columns
    words = [word for piece in question.pieces for word in _masked(piece, columns)]
    # The first word counts even if it is a stop word: "is" or "does" sets the form of the answer.
    return {stem(word) for index, word in enumerate(words) if index == 0 or word not in _IGNORED_WORDS}


def _masked(piece: Piece, columns: dict[str, Column]) -> list[str]:
    """Replaces what belongs to one table by its kind, so that questions about different tables match."""
    if piece.columns:
        return [f"<{_kind(columns[piece.columns[0]])} column>"]
    if piece.cells:
        return ["<cell>"]
    if piece.quoted:
        return ["<text>"]
    if piece.number is not None:
        return ["<number>"]
    return list(words_of(piece.text))


def _kind(column: Column) -> str:
    if column.type == "date":
        return "date"
    if any(CLOCK_TIME.fullmatch(str(cell)) for cell in column.values[:1]):
        return "duration"
    return "number" if column.numeric else "category"


@cache
def _index() -> dict[str, dict[str, float]]:
    """Each example's weight for each of its terms. Those that it shares with a question sum to its score."""
    terms = {one.id: _terms(one.question) | set(map(stem, words_of(one.topic))) for one in load_examples()}
    counts = Counter(term for own in terms.values() for term in own)
    idf = {term: math.log(len(terms) / count) for term, count in counts.items()}
    mean_length = counts.total() / len(terms)
    index = {}
    for name, own in terms.items():
        length_factor = 1 + _K1 * (1 - _B + _B * len(own) / mean_length)
        index[name] = {term: idf[term] / length_factor for term in own}
    return index
