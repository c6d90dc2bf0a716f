"""Runs every worked example, and holds it to the checks that a model's code has to pass."""

import numpy as np
import pandas as pd
import pytest

from toolkiln.pipeline.imports import with_imports
from toolkiln.prompts.examples import example_tables, find_examples, load_examples
from toolkiln.question import read_question
from toolkiln.question.concepts import BY_NAME
from toolkiln.sandbox.worker.execution import execute
from toolkiln.sandbox.worker.warming import warm_up
from toolkiln.toolcode.outline import Outline
from toolkiln.tools.data import Profile
from toolkiln.tools.result import Outcome
from toolkiln.verify.checks import coverage, method
from toolkiln.verify.checks.subject import Subject

ROWS = 90


def made_up(column, random):
    if column.lists_every_value:
        return random.permutation(np.resize(column.values, ROWS))
    if column.type == "text":
        return [f"{column.values[0]} {number % column.distinct}" for number in range(ROWS)]
    if column.type == "date":
        return pd.date_range("2023-01-01", periods=ROWS, freq="5D")
    if column.name == "Released":
        return np.resize(np.arange(2000, 2020), ROWS)
    if column.type == "integer":
        return random.permutation(np.resize(np.arange(1, column.distinct + 1), ROWS))
    return random.uniform(1, 30, ROWS)


@pytest.fixture(scope="module")
def frames():
    warm_up()
    random = np.random.default_rng(0)
    return {
        name: pd.DataFrame({column.name: made_up(column, random) for column in columns})
        for name, columns in example_tables().items()
    }


@pytest.mark.parametrize("example", load_examples(), ids=lambda example: example.id)
def test_example(example, frames, tmp_path):
    reading, code = example.reading, with_imports(example.code)[0]
    needed = set(reading.profiles["df"].names)
    frame = next(frame for frame in frames.values() if needed <= set(frame.columns))
    tables = {name: frames[name].drop_duplicates("store") for name in reading.profiles if name != "df"}
    outcome = Outcome.model_validate(
        execute(
            code=code,
            kind="tool",
            frame=frame,
            tables=tables,
            arguments={},
            output_dir=tmp_path,
            keep_files=False,
        )
    )
    assert outcome.fault is None
    assert outcome.result.values or outcome.result.tables
    assert None not in outcome.result.values.values()
    assert bool(outcome.result.plots) == reading.wants_chart or example.topic == "line-chart"

    subject = Subject(Outline(code, reading.profiles), reading, outcome.result, outcome.observations)
    checks = [
        coverage.ignored_columns,
        coverage.ignored_values,
        coverage.ignored_numbers,
        method.wrong_method,
    ]
    assert [problem for check in checks for problem in check(subject)] == []


def test_examples_already_used_are_passed_over():
    reading = next(example.reading for example in load_examples() if example.id == "kruskal-1")
    first = find_examples(reading, 3)
    second = find_examples(reading, 3, [example.id for example in first])
    assert first[-1].topic == second[-1].topic == "kruskal"
    assert not {example.id for example in first} & {example.id for example in second}


@pytest.mark.parametrize("calculation", BY_NAME)
def test_the_second_solution_has_an_example_of_its_own(calculation):
    plain = [example.reading for example in load_examples() if not example.reading.keys]
    assert sum(calculation in reading.concepts for reading in plain) >= 2


def test_a_follow_up_decides_the_examples_and_not_the_yes_or_no_before_it():
    profiles = next(one.reading.profiles for one in load_examples() if one.id == "missing-1")
    reading = read_question("Is anything missing? If so, how much in each column?", profiles)
    assert find_examples(reading, 3)[-1].topic == "missing"


def test_a_second_solution_sees_the_method_although_the_question_names_values():
    profiles = next(one.reading.profiles for one in load_examples() if one.id == "t-test-3")
    reading = read_question("Mean price in York or Bath, and a Kruskal-Wallis test", profiles)
    first = [example.id for example in find_examples(reading, 3)]
    assert find_examples(reading, 2, first)[-1].topic == "kruskal"


@pytest.mark.parametrize("question", ["Draw the mean price by store", "Chart total units for each channel"])
def test_a_kind_of_chart_that_was_not_named_is_not_shown(question):
    profiles = {"df": Profile(rows=9, columns=example_tables()["sales"])}
    shown = find_examples(read_question(question, profiles), 3)
    assert not {example.topic for example in shown} & {"pie-chart", "box-plot", "heatmap"}


@pytest.mark.parametrize("ending", ["that were returned", "that are not returned"])
def test_a_flag_that_picks_rows_brings_an_example_with_a_filter(ending):
    profiles = {"df": Profile(rows=9, columns=example_tables()["sales"])}
    reading = read_question(f"What is the total price of the orders {ending}?", profiles)
    assert find_examples(reading, 3)[-1].topic.startswith("filter")
