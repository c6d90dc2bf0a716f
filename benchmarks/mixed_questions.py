"""The 15 questions of `peers` and `stages`: five from each question set, drawn with seed 0."""

from itertools import chain
from pathlib import Path

from toolkiln.cli.evaluation.questions import Question, load_questions

DATA = Path(__file__).resolve().parents[2] / "shared" / "data"
SETS = ("everyday", "dabench", "databench")


def mixed_questions(folder: Path, quick: bool = False) -> list[Question]:
    """The sets take turns, so that a run that is cut short still holds some of each."""
    drawn = [
        [
            question.model_copy(update={"id": f"{name}-{question.id}"})
            for question in load_questions(folder / f"{name}.jsonl", sample=5)
        ]
        for name in SETS
    ]
    return list(chain.from_iterable(zip(*drawn, strict=True)))[: 1 if quick else None]
