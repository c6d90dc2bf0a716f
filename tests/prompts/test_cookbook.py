"""Runs every worked example, and holds it to the checks that a model's code has to pass."""

import numpy as np
import pandas as pd
import pytest
import yaml

from toolkiln.pipeline.edits import with_imports
from toolkiln.prompts.examples import COOKBOOK, example_tables, load_examples
from toolkiln.sandbox.worker.execution import execute
from toolkiln.sandbox.worker.perturb import perturbed
from toolkiln.sandbox.worker.warming import warm_up
from toolkiln.toolcode.parsed import ParsedTool
from toolkiln.tools.result import Outcome
from toolkiln.verify.checks import CHECKS
from toolkiln.verify.context import Context
from toolkiln.verify.report import Report

CHARTS = yaml.safe_load((COOKBOOK / "charts.yaml").read_bytes())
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
    profiles, code = example.question.profiles, with_imports(example.code)[0]
    needed = set(profiles["df"].names)
    frame = next(frame for frame in frames.values() if needed <= set(frame.columns))
    tables = {name: frames[name].drop_duplicates("store") for name in profiles if name != "df"}

    def run(source, perturbation=None):
        return Outcome.model_validate(
            execute(
                code=source,
                kind="tool",
                frame=perturbed(frame, perturbation) if perturbation else frame.copy(),
                tables={name: table.copy() for name, table in tables.items()},
                arguments={},
                output_dir=tmp_path,
                keep_files=False,
            )
        )

    outcome = run(code)
    assert outcome.fault is None
    assert outcome.result.values or outcome.result.tables
    assert None not in outcome.result.values.values()
    assert bool(outcome.result.plots) == (example.topic in CHARTS)

    report, parsed = Report(), ParsedTool(code, profiles)
    report.run(
        CHECKS, Context(parsed, example.question.text, outcome.result, outcome.observations, None, run)
    )
    assert report.checks and report.findings == []
