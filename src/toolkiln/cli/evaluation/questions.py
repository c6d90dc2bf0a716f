"""Reads a JSON Lines question file."""

import random
import re
from pathlib import Path
from typing import Any

from pydantic import BaseModel, Field, ValidationError

from toolkiln.errors import InputError

_DABENCH_MARKER = re.compile(r"(?<!\w)@(\w+)\s?\[([^\]]*)\]?")  # @mean_fare[value]


class Question(BaseModel):
    """The known answer comes in one of three forms: `answers`, `answer`, or `numbers`, `texts` and `plot`."""

    id: int | str
    file: str
    question: str
    constraints: str = ""
    format: str = ""
    level: str | None = None
    answers: list[tuple[str, Any]] = Field(default_factory=list)
    answer: Any = None
    type: str | None = None
    numbers: list[float] = Field(default_factory=list)
    texts: list[str] = Field(default_factory=list)
    plot: bool = False

    @property
    def text(self) -> str:
        """What is asked. DABench's markers become plain words, as a user would write them."""
        text = "\n".join(filter(None, [self.question, self.constraints, self.format]))
        keys = dict.fromkeys(f'"{key}"' for key, _ in _DABENCH_MARKER.findall(text))
        if not keys:
            return text
        plain = _DABENCH_MARKER.sub(r'"\1" (\2)', text)
        return f"{plain}\nReturn a dict with the key{'s' * (len(keys) > 1)} {', '.join(keys)}."


def load_questions(
    path: Path, *, level: str | None = None, sample: int | None = None, seed: int = 0
) -> list[Question]:
    """Reads the questions. With one seed, a larger sample holds a smaller, so a run can be extended."""
    try:
        lines = path.read_text(encoding="utf-8-sig").split("\n")
    except (OSError, UnicodeDecodeError) as error:
        raise InputError(
            f"Cannot read the questions in {path}: {error}. Give a UTF-8 JSON Lines file."
        ) from None
    questions = [_parsed(line, number, path) for number, line in enumerate(lines, start=1) if line.strip()]
    if len({question.id for question in questions}) < len(questions):
        raise InputError(f"Two questions in {path} have the same id. Give each its own.")
    questions = [question for question in questions if level in (None, question.level)]
    if not questions:
        raise InputError(f"{path} holds no questions{f' of level {level!r}' if level else ''}.")
    if sample is not None:
        random.Random(seed).shuffle(questions)
    return questions[:sample]


def table_path(question: Question, folder: Path) -> Path:
    inside = folder / "tables" / question.file
    return inside if inside.exists() else folder / question.file


def _parsed(line: str, number: int, path: Path) -> Question:
    try:
        question = Question.model_validate_json(line)
    except ValidationError as error:
        problem = error.errors()[0]
        field = ".".join(map(str, problem["loc"]))
        raise InputError(f"Line {number} of {path} is not a question: {field} {problem['msg']}.") from None
    if (
        not (question.answers or question.numbers or question.texts or question.plot)
        and question.answer is None
    ):
        raise InputError(
            f"Line {number} of {path} has no known answer. Give `numbers`, `texts`, `answer` or `answers`."
        )
    return question
