import subprocess
import sys

import pandas as pd
import pytest

from tests.support.tables import stored

PYPLOT = "import matplotlib.pyplot as plt\n"


def test_a_tool_gets_its_arguments_and_further_tables(result):
    code = "def run(df, rates, column='bmi'):\n    return df[column].max() * rates.rate[0]"
    rates = pd.DataFrame({"rate": [2]})
    got = result(code, arguments={"column": "age"}, tables={"rates": rates, "spare": rates})
    assert (got.values, got.rows_read) == ({"value": 122}, 6)
    assert got.warnings == ["The table 'spare' was not used: the tool has no parameter of that name."]


def test_a_snippet_gives_what_it_printed_and_its_last_value(result):
    code = "if __name__ == '__main__':\n    print('rows', len(other))\nother.age.min()"
    got = result(code, data=None, tables={"other": pd.DataFrame({"age": [4]})})
    assert (got.stdout, got.values, got.rows_read) == ("rows 1\n", {"value": 4}, None)


def test_printing_is_capped_but_keeps_the_end(result):
    got = result("for n in range(20_000):\n    print(n)")
    assert got.stdout.startswith("0\n1\n") and got.stdout.endswith("19998\n19999\n")
    assert len(got.stdout) < 21_000
    assert "cut" in got.warnings[0]


def test_code_may_assign_to_a_mapped_frame_without_changing_it(result, people, tmp_path):
    mapped = stored(people, tmp_path).frame()
    before = mapped.copy()
    code = (
        "df.loc[0, 'age'] = 99\ndf.iloc[1, 0] = 'Bo'\ndf['bmi'] *= 2\ndf['new'] = 1\n"
        "df.drop(columns='region', inplace=True)\ndf.age.max()"
    )
    assert result(code, data=mapped).values == {"value": 99}
    pd.testing.assert_frame_equal(mapped, before)


@pytest.mark.parametrize(
    ("code", "words"),
    [
        ("df.age.mean", "Call it: mean(...)"),
        ("df.groupby('region')", "nothing computed"),
        ("df.age.rolling(2)", "nothing computed"),
        ("{'mean': df.groupby('region').age}", "'mean' in the result is a SeriesGroupBy"),
        ("np", "module numpy"),
        ("lambda: 1", "function"),
        ("object()", "not an answer"),
        ("df.name.str", "not an answer"),
        ("ValueError('lost')", "error that was caught"),
        ("import statsmodels.api as sm\nsm.OLS(df.age, df.charges)", ".fit()"),
        ("loop = []\nloop.append(loop)\nloop", "holds itself"),
        ("async def run(df):\n    return 1", "async"),
    ],
)
def test_what_is_no_answer_is_a_fault_that_says_what_to_do(run, code, words):
    assert words in run(code).fault.message


def test_a_fault_names_the_line_in_the_tool_and_keeps_what_was_printed(run):
    fault = run(
        "def mean(df):\n    return df['agee'].mean()\ndef run(df):\n    print('hi')\n    mean(df)"
    ).fault
    assert (fault.kind, fault.exception, fault.line, fault.stdout) == ("exception", "KeyError", 2, "hi\n")
    assert "Did you mean 'age'?" in fault.message


@pytest.mark.parametrize(
    ("code", "exception", "line", "words"),
    [
        ("x = 1\ny = (", "SyntaxError", 2, "never closed"),
        ("def run(df):\n    return np.pi", "NameError", 2, "import numpy as np"),
        ("def run(df):\n    raise SystemExit(3)", "SystemExit", 2, "exit(3)"),
        ("from pandas import nothing", "ImportError", 1, "cannot import name"),
        ("from toolkiln import nothing", "ImportError", 1, "cannot import name"),
    ],
)
def test_faults_are_described_without_our_paths(run, code, exception, line, words):
    fault = run(code).fault
    assert (fault.exception, fault.line) == (exception, line)
    assert words in fault.message
    assert "/" not in fault.message


def test_other_faults(run):
    assert "def run(df)" in run("x = 1", kind="tool").fault.message
    assert "data_path" in run("df", data=None).fault.message
    assert run("raise MemoryError").fault.kind == "memory"


def test_returning_nothing_is_noticed_unless_a_chart_was_drawn(run):
    assert run("def run(df):\n    df.age.mean()").observations.returned_none
    assert not run("def run(df):\n    df.age.plot()", keep_files=False).observations.returned_none
    assert not run("def run(df):\n    return 0").observations.returned_none


@pytest.mark.parametrize(
    ("code", "words"),
    [
        ("np.log(df.age - 23).max()", "RuntimeWarning (line 1): divide by zero"),
        ("df['age'][0] = 1\ndf.age[0]", "(line 1) changed a temporary copy"),
        ("df[df.age > 40]['age'] = 1\n1", "(line 1) changed a temporary copy"),
        ("df['age'].replace(23, 1, inplace=True)\n1", "(line 1) changed a temporary copy"),
        (
            "from sklearn.cluster import KMeans\nKMeans(3, n_init=1).fit([[0], [0], [0]]).inertia_",
            "ConvergenceWarning (line 2)",
        ),
    ],
)
def test_python_warnings_that_bear_on_the_answer_are_kept(result, code, words):
    (warning,) = result(code).warnings
    assert words in warning


def test_deprecation_noise_is_dropped(result):
    code = "import warnings\nwarnings.warn('old', FutureWarning)\nwarnings.warn('old', DeprecationWarning)\n1"
    got = result(code)
    assert (got.warnings, got.stdout) == ([], "")


def test_a_chart_is_saved_as_a_png_and_closed(result, tmp_path):
    (plot,) = result(PYPLOT + "plt.plot([1, 2])\nplt.title('from $5 to $6 %')").plots
    assert (tmp_path / plot.path).read_bytes().startswith(b"\x89PNG")
    assert result("1").plots == []


@pytest.mark.parametrize(
    ("code", "charts"),
    [
        ("df.age.plot().figure", 1),
        ("plt.figure()\ndf.plot(x='age', y='charges')", 1),
        ("df[['age', 'charges']].hist()", 1),
        ("plt.boxplot(df.age)", 1),
        ("plt.pie([1, 2])", 1),
        ("plt.bar(['a'], [1])", 1),
        ("import seaborn as sns\nsns.relplot(df, x='age', y='charges')", 1),
        ("plt.plot([1])\nplt.show()\nplt.plot([2])\nplt.show()", 2),
        ("plt.plot([1])\nplt.savefig('a.png')\nplt.close()", 1),
        ("plt.plot([1])\nplt.savefig('a.png')\nplt.show()", 1),
        ("plt.plot([1])\nplt.savefig('a.png')\nplt.clf()\nplt.plot([2])", 2),
        ("kit.histogram(df, 'age')", 1),
    ],
)
def test_each_chart_is_collected_once(result, code, charts):
    got = result(PYPLOT + code, keep_files=False)
    assert (len(got.plots), got.warnings) == (charts, [])


@pytest.mark.slow
def test_warming_up_starts_no_thread(monkeypatch):
    for name in ("OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS"):
        monkeypatch.setenv(name, "1")
    monkeypatch.setenv("JE_ARROW_MALLOC_CONF", "background_thread:false")
    code = "import psutil, toolkiln.sandbox.worker.warming as warming; warming.warm_up()"
    code += "; print(psutil.Process().num_threads())"
    assert (
        subprocess.run([sys.executable, "-c", code], capture_output=True, check=True).stdout.strip() == b"1"
    )


@pytest.mark.slow
def test_a_light_warm_up_and_pandas_code_load_no_other_library():
    code = """
from pathlib import Path
import sys, pandas
from toolkiln.sandbox.worker.execution import execute
from toolkiln.sandbox.worker.warming import warm_up
warm_up(full=False)
frame = pandas.DataFrame({"a": [1, 2], "b": ["x", "y"]})
for code in ("{'rows': df[df.b == 'X'], 'all': df.describe()}", "object()", "df['c']"):
    execute(code=code, kind="snippet", frame=frame, tables={}, arguments={}, output_dir=Path())
print(sorted({"scipy", "statsmodels", "sklearn", "matplotlib", "seaborn", "toolkiln.kit"} & set(sys.modules)))
"""
    assert (
        subprocess.run([sys.executable, "-c", code], capture_output=True, check=True).stdout.strip() == b"[]"
    )
