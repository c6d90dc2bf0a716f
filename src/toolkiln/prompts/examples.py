"""Loads the cookbook and finds the worked examples most like a question."""

import math
import re
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import yaml

from toolkiln.question import Reading, read_question
from toolkiln.question.concepts import CONCEPTS
from toolkiln.question.words import stem, words_of
from toolkiln.tools.data import Column, Profile
from toolkiln.tools.tool import MAIN_TABLE
from toolkiln.wording import CLOCK_TIME, word_set

COOKBOOK = Path(__file__).parent / "cookbook"
_FILLER = word_set(
    "a an the of in is are was were what s for to and me our we it this there do does dataset please"
)
_BEFORE_A_FLAG = re.compile(
    r"(?:\b(?:that|who|which) (?:is|are|was|were)|\bnot|\bnon|n't)[ -]$", re.IGNORECASE
)
_RELEVANT = 0.5
_LONG_QUESTION = 30  # Words. Past it come instructions about method and format, which mislead a search.
_EVERYDAY = {
    "mean",
    "median",
    "sum",
    "count",
    "highest",
    "lowest",
    "each",
    "standard deviation",
    "variance",
    "calendar",
}
_NAMED_METHODS = {concept.name for concept in CONCEPTS if concept.advice.startswith("kit.")}


@dataclass(frozen=True)
class Example:
    id: str
    topic: str
    code: str
    reading: Reading


def find_examples(reading: Reading, count: int, used: Collection[str] = ()) -> list[Example]:
    """The closest unused example from each of up to `count` topics, the best last, next to the question."""
    rarity, features = _index()
    traits, words = _traits(reading), _words(reading)

    def likeness(example: Example) -> float:
        # A small model copies what it sees, so what an example does beyond the question counts against it.
        its_traits, its_words = features[example.id]
        fit = sum(weight if trait in traits else -0.6 * weight for trait, weight in its_traits.items())
        shared, extra = (
            sum(rarity[word] for word in part) for part in (its_words & words, its_words - words)
        )
        return fit + 0.7 * shared - 0.05 * extra

    offered = [example for example in load_examples() if example.id not in used and _suits(example, reading)]
    ranked = sorted(offered, key=likeness, reverse=True)
    best = list({example.topic: example for example in reversed(ranked)}.values())
    best = sorted(best, key=ranked.index)[:count]
    # An example that has little to do with the question costs time and gives the model a wrong idea.
    if likeness(best[-1]) < _RELEVANT * likeness(best[0]):
        best.pop()
    # Filters and groups can outweigh the very method that is asked for, which a model cannot guess.
    if not methods_shown(reading, [example.id for example in best]) & _NAMED_METHODS:
        showing = [one for one in ranked if methods_shown(reading, [one.id]) & _NAMED_METHODS]
        showing.sort(key=lambda one: len(set(one.reading.concepts) - _EVERYDAY - set(reading.concepts)))
        best = [*showing[:1], *best][:count]
    # After a lone example a small model falls back on its own habits.
    return (best if len(best) > 1 else ranked[:2])[::-1]


def methods_shown(reading: Reading, examples: Collection[str]) -> set[str]:
    """Which of the question's less usual calculations these examples show how to do."""
    shown = {
        name for example in load_examples() if example.id in examples for name in example.reading.concepts
    }
    return shown.intersection(reading.concepts) - _EVERYDAY


def _suits(example: Example, reading: Reading) -> bool:
    """Examples with further tables or named answers would be copied where neither is wanted."""
    its = example.reading
    return (len(its.profiles) == 1 or len(reading.profiles) > 1) and (not its.keys or bool(reading.keys))


@cache
def load_examples() -> list[Example]:
    tables = example_tables()
    examples = []
    for path in sorted(set(COOKBOOK.glob("*.yaml")) - {COOKBOOK / "tables.yaml"}):
        for topic, entries in _read(path).items():
            for number, entry in enumerate(entries, start=1):
                names = {MAIN_TABLE: entry["table"], **{name: name for name in entry.get("with", ())}}
                profiles = {name: _narrowed(tables[table], entry) for name, table in names.items()}
                signature = "".join(f", {name}: pd.DataFrame" for name in entry.get("with", ()))
                body = "".join(f"\n    {line}" for line in entry["code"].strip().splitlines())
                reading = read_question(entry["ask"], profiles)
                examples.append(
                    Example(f"{topic}-{number}", topic, f"def run(df{signature}):{body}", reading)
                )
    return examples


@cache
def example_tables() -> dict[str, list[Column]]:
    return {
        table: [Column(name=name, missing=0, **fields) for name, fields in columns.items()]
        for table, columns in _read(COOKBOOK / "tables.yaml").items()
    }


def _read(path: Path) -> Any:
    return yaml.load(path.read_bytes(), Loader=getattr(yaml, "CSafeLoader", yaml.SafeLoader))


def _narrowed(columns: list[Column], entry: dict[str, Any]) -> Profile:
    """An example shows only the columns it uses, to keep the prompt short."""
    used = [column for column in columns if f'"{column.name}"' in entry["code"]]
    return Profile(rows=0, columns=used or columns[:2])


def _traits(reading: Reading) -> dict[str, float]:
    """What shapes the code that answers a question, each with its weight."""
    columns = reading.columns
    meant = [columns[name] for name, share in reading.related.items() if share == 1][:6]
    filtered = {name for mention in reading.values for name in mention.columns} | _flags_tested(reading)
    measures = sum(column.numeric and (column.distinct or 0) > 12 for column in meant)
    groups = sum(column.name not in filtered for column in meant) - measures
    follows_up = re.search(r"\?\s+If (so|yes)\b", reading.question)  # What comes next is the real question.
    traits = {
        "a measure": 0.5 * (measures > 0),
        "two measures": 0.8 * (measures > 1),
        "a group": 0.6 * (groups > 0),
        "two groups": 0.4 * (groups > 1),
        "a date": 1.0 * any(column.type == "date" for column in meant),
        "a value": 2.0 * bool(filtered),
        "two values": 0.8 * (len({mention.value for mention in reading.values}) > 1),
        "values of two columns": 0.8 * (len(filtered) > 1),
        "a number": 1.6 * bool(reading.numbers),
        "a comparison": 1.0 * any(number.comparison for number in reading.numbers),
        "yes or no": 3.0 * (reading.yes_or_no and not reading.wants_test and not follows_up),
        "keys": 3.0 * bool(reading.keys),
        "several keys": 0.8 * (len(reading.keys) > 1),
        "several tables": 5.0 * (len(reading.profiles) > 1),
    }
    listed = any(str(cell).startswith("[") for column in meant for cell in column.values[:1])
    traits["text match"] = 3.0 * listed
    timed = [column for name, column in columns.items() if reading.related.get(name, 0) >= 0.5]
    traits["a duration"] = 4.0 * any(
        CLOCK_TIME.fullmatch(str(cell)) for column in timed for cell in column.values[:1]
    )
    if reading.wants_chart:  # These kinds are drawn only when they are named.
        traits |= dict.fromkeys(re.findall(r"\b(pie|box|heat)", reading.wording.casefold()), 4.0)
    traits |= {concept: 1.6 if concept in _EVERYDAY else 3.0 for concept in reading.concepts}
    return {trait: weight for trait, weight in traits.items() if weight}


def _flags_tested(reading: Reading) -> set[str]:
    """In "the orders that are not shipped", a yes-or-no column picks rows, though no value is named."""
    return {
        name
        for mention in reading.named
        if _BEFORE_A_FLAG.search(reading.question[: mention.start])
        for name in mention.columns
        if reading.columns[name].distinct == 2
    }


def _words(reading: Reading) -> set[str]:
    lead = [word for word in words_of(reading.wording) if word.isalpha()][:_LONG_QUESTION]
    return {stem(word) for word in lead if word not in _FILLER} | {f"^{word}" for word in lead[:1]}


@cache
def _index() -> tuple[dict[str, float], dict[str, tuple[dict[str, float], set[str]]]]:
    """Each word's rarity, from 0 to 1, and each example's traits and words."""
    features = {
        example.id: (_traits(example.reading), _words(example.reading)) for example in load_examples()
    }
    counts = Counter(word for _, words in features.values() for word in words)
    return {word: 1 - math.log(count, len(features)) for word, count in counts.items()}, features
