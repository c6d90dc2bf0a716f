import json

import numpy as np
import pandas as pd
import pytest

from toolkiln.sandbox.worker.execution import execute
from toolkiln.sandbox.worker.warming import warm_up
from toolkiln.tools.result import Outcome


@pytest.fixture(scope="session")
def warm():
    warm_up()


@pytest.fixture
def frame():
    return pd.DataFrame(
        {
            "name": ["Ada", "Ben", "Cy", "Di", "Ed", "Flo"],
            "age": [23, 45, 52, 36, 61, 29],
            "bmi": [21.5, np.nan, 31.0, 24.5, np.nan, 22.0],
            "region": ["north", "south", "north", "east", "south", "east"],
            "plan": ["basic", None, "plus", "basic", "plus", "basic"],
            "smoker": ["no", "yes", "yes", "no", "no", "no"],
            "charges": [100.0, 800.0, 900.0, 300.0, 700.0, 200.0],
            "joined": pd.date_range("2024-01-30", periods=6),
        }
    )


@pytest.fixture
def run(warm, frame, tmp_path):
    """Runs a snippet, or a tool if the code defines `run`, and passes its outcome through strict JSON."""

    def run(code, *, data=frame, tables=None, arguments=None, **options):
        outcome = execute(
            code=code,
            kind=options.pop("kind", "tool" if "def run(" in code else "snippet"),
            frame=data,
            tables=tables or {},
            arguments=arguments or {},
            output_dir=tmp_path,
            **options,
        )
        return Outcome.model_validate_json(json.dumps(outcome, allow_nan=False, ensure_ascii=False).encode())

    return run


@pytest.fixture
def result(run):
    def result(code, **options):
        outcome = run(code, **options)
        assert outcome.fault is None, outcome.fault
        return outcome.result

    return result
