import json

import pytest

from tests.cli.running import toolkiln
from toolkiln.cli.evaluation.questions import Question, load_questions
from toolkiln.cli.evaluation.scoring import is_right
from toolkiln.errors import InputError
from toolkiln.tools.result import Result, Table

ONE_ROW = Result(tables=[Table(name="t", columns=["k", "v"], rows=[["north", 5.004]], total_rows=1)])


@pytest.mark.parametrize(
    ("label", "result", "right"),
    [
        ({"numbers": [5], "texts": ["North"]}, ONE_ROW, True),
        ({"numbers": [5.1]}, ONE_ROW, False),
        ({"numbers": [5], "plot": True}, ONE_ROW, False),
        ({"numbers": [5]}, Result(values={"value": list(range(300))}), False),
        ({"answers": [["mean", "1.23"]]}, Result(values={"value": 1.2349}), True),
        ({"answers": [["mean", "1.23"]]}, Result(values={"value": 1.236}), False),
        ({"answers": [["mean", "1.23"]]}, Result(values={"avg": 1.23, "n": 2}), False),
        ({"answer": "north"}, ONE_ROW, True),
        ({"answer": "True"}, Result(values={"value": 1}), False),
        ({"answer": "[b, a]", "type": "list[category]"}, Result(values={"value": ["a", "b"]}), True),
        ({"answer": "[1, 1]", "type": "list[number]"}, Result(values={"value": [1]}), False),
    ],
)
def test_scoring(label, result, right):
    assert is_right(Question(id=0, file="f", question="q", **label), result) == right


@pytest.mark.parametrize(
    ("form", "asked"),
    [
        ("", ""),
        ("Write to me@example[1].", "\nWrite to me@example[1]."),
        ("@top[x], rounded", '\n"top" (x), rounded\nReturn a dict with the key "top".'),
        ("@a[x] @b [y] @a[1]", '\n"a" (x) "b" (y) "a" (1)\nReturn a dict with the keys "a", "b".'),
    ],
)
def test_markers_of_named_answers_are_asked_in_plain_words(form, asked):
    assert Question(id=0, file="f", question="Top age", format=form).text == f"Top age{asked}"


@pytest.fixture
def questions(people):
    path = people.parent / "questions.jsonl"
    lines = [
        {"id": 1, "file": people.name, "question": "Highest age", "numbers": [64]},
        {"id": 2, "file": people.name, "question": "Largest age", "numbers": [65]},
        {"id": 3, "file": people.name, "question": "Highest salary", "numbers": [1]},
    ]
    path.write_text("\n".join(map(json.dumps, lines)))
    return path


def test_a_larger_sample_holds_the_smaller(questions):
    assert load_questions(questions, sample=2, seed=4)[:1] == load_questions(questions, sample=1, seed=4)


def test_a_line_without_an_answer_is_named(questions):
    questions.write_text('{"id": 1, "file": "f", "question": "q"}')
    with pytest.raises(InputError, match="Line 1"):
        load_questions(questions)


@pytest.mark.slow
def test_eval_counts_resumes_and_replays(questions, ollama, tmp_path, home):
    def solution(body):
        column = "salary" if "Highest salary" in json.dumps(body["messages"]) else "age"
        return f"def run(df):\n    return df[{column!r}].max()"

    ollama.script(solution)
    out, replay = tmp_path / "out.jsonl", tmp_path / "replies"
    figures = json.loads(
        toolkiln("eval", str(questions), "--json", "--out", str(out), "--replay", str(replay)).out
    )
    assert (figures["right"], figures["wrong_but_confirmed"], figures["rejected"]) == (1, 1, 1)
    calls = len(ollama.requests)

    assert json.loads(toolkiln("eval", str(questions), "--json", "--out", str(out)).out) == figures
    assert json.loads(toolkiln("eval", str(questions), "--json", "--replay", str(replay)).out)["right"] == 1
    assert len(ollama.requests) == calls
    assert not list(home.glob("tools/active/**/*.py"))
