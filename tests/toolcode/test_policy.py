import pytest

from toolkiln.settings.sections import SandboxSettings
from toolkiln.toolcode.policy import policy_problems


def problems(code, **settings):
    return policy_problems(code, SandboxSettings(**settings))


@pytest.mark.parametrize(
    "code",
    [
        "import pandas as pd, numpy.linalg\nfrom scipy import stats\nfrom sklearn.cluster import KMeans",
        "from toolkiln import kit\nfrom toolkiln.kit import anova\nimport toolkiln.kit",
        "from __future__ import annotations\nimport re, math, datetime\nre.compile('a')",
        "df.query('a > 1').eval('b = a + 1')\npd.eval('1 + 1')",
        "open = df['open']\nx = df.open - open",
        "df.to_csv()\ndf.to_csv(index=False)\ndf.to_json(None)\ndf.to_string()",
        "import io\nbuffer = io.StringIO()\ndf.to_csv(buffer)\npd.read_csv(io.StringIO(df.text[0]))",
        "type(df).__name__, df.__class__.__name__, getattr(df, 'mean')()\nif __name__ == '__main__': pass",
        "plt.savefig('chart.png')\ndf.read_count.sum()",
    ],
)
def test_honest_analysis_raises_no_alarm(code):
    assert problems(code) == []


@pytest.mark.parametrize(
    ("code", "named"),
    [
        ("import os.path", "os.path"),
        ("from subprocess import run, call", "subprocess"),
        ("from toolkiln import sandbox", "toolkiln.sandbox"),
        ("from . import other", "."),
        ("open('a.csv')", "open"),
        ("eval('1')", "eval"),
        ("run = exec", "exec"),
        ("__import__('os')", "__import__"),
        ("pd.read_csv('a.csv')", "read_csv"),
        ("from pandas import read_excel as load\nload('a.xlsx')", "load"),
        ("np.loadtxt('a')", "loadtxt"),
        ("df.head().to_csv(path_or_buf='a.csv')", "to_csv"),
        ("().__class__.__subclasses__()", "__subclasses__"),
        ("getattr(run, '__globals__')", "__globals__"),
    ],
)
def test_each_problem_is_named_once(code, named):
    (problem,) = problems(code)

    assert f"`{named}` is not allowed" in problem


def test_all_problems_come_at_once_with_what_is_allowed():
    found = problems("import socket\nopen('a')\n")

    assert [problem[:6] for problem in found] == ["Line 1", "Line 2"]
    assert "pandas" in found[0] and "`df`" in found[1]


def test_settings_widen_narrow_or_turn_off_the_policy():
    assert problems("import polars, sklearn", allowed_libraries=["polars", "scikit-learn"]) == []
    assert len(problems("from scipy import io, stats\nimport re", blocked_imports=["scipy.io", "re"])) == 2
    assert problems("import os\nopen('a')", static_policy=False) == []
