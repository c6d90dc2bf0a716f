"""An answer is given only if it is the same under each reading of its file."""

import numpy as np
import pandas as pd
import pytest

from tests.sandbox.helpers import linux_only
from tests.support.tables import workbook
from toolkiln import Kiln
from toolkiln.errors import DoubtError, TableError, ToolFailedError
from toolkiln.sandbox.protocol import Call
from toolkiln.settings import load_settings
from toolkiln.tools.data import DataSource
from toolkiln.tools.tool import Candidate, Evidence

DATES = "day,shop,n\n01/02/2024,a,1\n03/04/2024,b,2\n"
AMOUNTS = "k,load,at,code\na,9 kg,9:30,07\nb,100 kg,17:05,10\nc,12 kg,8:15,09\n"


@pytest.fixture
def saved(tmp_path):
    def save(content, name="table.csv"):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return tmp_path / name

    return save


def value(reply):
    (only,) = reply.result.values.values()
    return only


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        ("df['n'].sum()", 3),
        ("df['day'].dt.year.max()", 2024),
        ("len(df.dropna())", 2),
        ("SELECT count(day) FROM df", 2),
        ("int(df.sample(1)['n'].sum() > 0) + 0 * np.random.rand()", 1),
    ],
)
def test_an_answer_that_no_doubt_changes_comes_with_no_word(kiln, saved, code, expected):
    reply = kiln.run_code(code, saved(DATES))
    assert (value(reply), reply.result.warnings) == (expected, [])


def test_random_numbers_are_no_reason_to_refuse(kiln, saved):
    assert 2 <= value(kiln.run_code("len(df.dropna()) + np.random.rand()", saved(DATES))) < 3


@pytest.mark.parametrize(
    "code",
    [
        "df['day'].dt.month.max()",
        "df.iloc[0, 0]",
        "print(df.to_dict())",
        "SELECT n FROM df WHERE month(day) = 2",
        "import matplotlib.pyplot as plt\nplt.plot(df['day'], df['n'])\nNone",
    ],
)
def test_an_answer_that_a_doubt_changes_is_refused_until_it_is_settled(kiln, saved, code):
    with pytest.raises(DoubtError, match=r"'01/02/2024' on line 2.*\{\"day_first\": true\}"):
        kiln.run_code(code, saved(DATES))
    assert kiln.run_code(code, saved(DATES), read_options={"day_first": True}).status == "ok"


def test_a_description_shows_the_doubts(kiln, saved):
    profile = kiln.describe(saved(DATES))
    assert [doubt.column for doubt in profile.doubts] == ["day"]
    assert "day_first" in profile.warnings[0]


def test_a_doubt_in_a_further_table_names_it(kiln, saved, people):
    with pytest.raises(DoubtError, match=r"tables\.days"):
        kiln.run_code("days['day'].min()", people, tables={"days": saved(DATES)})


def test_a_doubt_ends_a_generation_with_no_repair(kiln, ollama, saved):
    ollama.script("SELECT max(month(day)) FROM df")
    with pytest.raises(DoubtError, match="day_first"):
        kiln.generate("What is the latest month of day?", saved(DATES))
    assert len(ollama.requests) == 1


def test_a_stored_tool_is_refused_on_a_doubtful_file_and_in_a_batch(kiln, saved):
    clear = saved("day,amount\n2024-04-23,1\n", "clear.csv")
    name = kiln.generate(
        "Latest month", clear, code="def run(df):\n    return df['day'].dt.month.max()"
    ).tool.name
    with pytest.raises(DoubtError):
        kiln.run(name, saved(DATES))
    report = kiln.run_many(name, [clear, saved(DATES)])
    assert (report.succeeded, "day_first" in str(report.failures)) == (1, True)


def test_a_bound_gives_the_answers_that_it_can(kiln, saved):
    path = saved("k,v\na,2.5\nb,4\nc,>50\n")
    assert value(kiln.run_code("(df['v'] > 10).sum()", path)) == 1
    for code in ("(df['v'] > 60).sum()", "df['v'].mean()"):
        with pytest.raises(DoubtError, match="'>50' on line 4"):
            kiln.run_code(code, path)


def test_code_that_names_a_doubtful_total_knows_of_it(kiln, saved):
    path = saved("year,sex,n\n2020,F,1\n2020,M,2\n2020,Total,3\n2021,F,4\n2021,M,5\n2021,Total,9\n")
    assert value(kiln.run_code("df.loc[df['sex'] == 'Total', 'n'].max()", path)) == 9
    assert value(kiln.run_code("df.loc[df['sex'] == 'F', 'n'].sum()", path)) == 5
    with pytest.raises(DoubtError, match=r"\[4, 7\]"):
        kiln.run_code("df['n'].sum()", path)


def test_a_word_that_became_missing_cannot_be_looked_for(kiln, saved):
    path = saved("k,v\na,1.5\nb,2.5\nc,5\nd,absent\n")
    reply = kiln.run_code("df['v'].mean()", path)
    assert (value(reply), "'absent'" in reply.result.warnings[0]) == (3, True)
    assert kiln.run_code("df['k'].nunique()", path).result.warnings == []
    with pytest.raises(DoubtError, match='"text"'):
        kiln.run_code("(df['v'] == 'absent').sum()", path)


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        ("df.sort_values('load')['k'].iloc[-1]", "b"),
        ("df['load'].sum()", 121),
        ("max(df['load'])", 100),
        ("df.groupby('k')['load'].max().max()", 100),
        ("(df['load'] > 10).sum()", 2),
        ("df.loc[df['at'].idxmax(), 'k']", "b"),
        ("SELECT k FROM df ORDER BY load DESC LIMIT 1", "b"),
        ("SELECT k FROM (SELECT k, load AS w FROM df ORDER BY 2 DESC LIMIT 1)", "b"),
        ('SELECT arg_max(k, "at") FROM df', "b"),
        ("SELECT sum(load) FROM df", 121),
    ],
)
def test_text_is_read_as_amounts_for_code_that_calculates_with_it(kiln, saved, code, expected):
    reply = kiln.run_code(code, saved(AMOUNTS))
    assert (value(reply), "was read as" in reply.result.warnings[-1]) == (expected, True)


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        ("df['load'].str.removesuffix(' kg').astype(int).max()", 100),
        ("(df['at'] == '9:30').sum()", 1),
        ("df['code'].max()", "10"),
        ("len(df.groupby('load').size())", 3),
    ],
)
def test_it_stays_text_for_code_that_takes_it_as_text(kiln, saved, code, expected):
    reply = kiln.run_code(code, saved(AMOUNTS))
    assert (value(reply), reply.result.warnings) == (expected, [])


@pytest.mark.parametrize(
    "code",
    [
        "df['code'].sum()",
        "(df['at'] > '9:00').sum()",
        "df[df['load'] != '9 kg']['load'].max()",
        "SELECT count(*) FROM df WHERE \"at\" > '9:00'",
        "(df['code'] == 7).sum()",
    ],
)
def test_it_is_never_ordered_or_summed_as_text(kiln, saved, code):
    with pytest.raises(ToolFailedError, match=r"is text.*read_options\.types"):
        kiln.run_code(code, saved(AMOUNTS))


@pytest.mark.parametrize(
    "code", ["df.sort_values('pay')['k'].iloc[-1]", "SELECT k FROM df ORDER BY pay DESC LIMIT 1"]
)
def test_amounts_that_parquet_holds_as_categories(kiln, tmp_path, code):
    pd.DataFrame({"k": ["a", "b"], "pay": pd.Categorical(["9,50 €", "12,00 €"])}).to_parquet(
        tmp_path / "t.parquet"
    )
    assert value(kiln.run_code(code, tmp_path / "t.parquet")) == "b"


def test_a_sweep_of_all_columns_leaves_such_text_empty(kiln, saved):
    path = saved("k,n,code\na,1,07\na,2,10\n")
    reply = kiln.run_code("df.groupby('k').sum()", path)
    assert (reply.result.tables[0].rows, "left empty" in reply.result.warnings[0]) == ([["a", 3, None]], True)


def test_minutes_or_hours_are_a_doubt_only_where_they_matter(kiln, saved):
    with pytest.raises(DoubtError, match="%M:%S"):
        kiln.run_code("df['at'].sum()", saved(AMOUNTS))


def test_a_tool_keeps_the_scale_of_percentages_that_it_was_made_with(kiln, saved):
    text, sheet = (
        saved("k,rate\na,7%\n"),
        saved(workbook(formats={"B": "0%"}, data=[["k", "rate"], ["a", 0.07]]), "t.xlsx"),
    )
    for scale, expected in ((None, 7), ("fraction", 0.07)):
        code = f"def run(df):\n    return df['rate'].max()  # {scale}"
        kiln.generate("Top rate", sheet, code=code, name="top", read_options={"percent": scale})
        assert [value(kiln.run("top", path)) for path in (text, sheet)] == [expected] * 2


@pytest.mark.parametrize(("made_on", "expected"), [("/books/t.xlsx", 0.07), ("/books/t.csv", 7)])
def test_a_tool_with_no_scale_on_record_has_that_of_its_checked_file(kiln, saved, made_on, expected):
    source = "def run(df):\n    return df['rate'].max()"
    tool = Candidate(
        name="top", description="", source=source, question="Top", evidence=Evidence(data_path=made_on)
    )
    kiln._services.registry.promote(tool, None)
    sheet = saved(workbook(formats={"B": "0%"}, data=[["k", "rate"], ["a", 0.07]]), "t.xlsx")
    assert [value(kiln.run("top", path)) for path in (saved("k,rate\na,7%\n"), sheet)] == [expected] * 2


def test_a_folder_of_parquet_parts_is_one_table_and_a_new_part_is_noticed(kiln, tmp_path):
    folder = tmp_path / "sales"
    frame = pd.DataFrame({"year": [2022, 2023, 2023], "shop": ["a/b", "c", "c"], "n": [1, 2, 4]})
    frame.to_parquet(folder, partition_cols=["year", "shop"])
    (folder / "_SUCCESS").touch()
    query = "SELECT sum(n) FROM df WHERE year > 2022 OR shop = 'a/b'"
    assert value(kiln.run_code(query, folder)) == 7
    frame[["n"]].assign(n=0.5).to_parquet(folder / "year=2023" / "shop=c" / "more.parquet")
    assert value(kiln.run_code(query, folder)) == 8.5
    (folder / "year=2023" / "link.parquet").symlink_to(folder / "year=2023" / "shop=c" / "more.parquet")
    with pytest.raises(TableError, match="not one of Parquet parts alone"):
        kiln.run_code(query, folder)


@pytest.fixture(scope="module")
def large(tmp_path_factory):
    rows = np.arange(1_500_000)
    frame = pd.DataFrame(dict.fromkeys("abcd", rows) | {"n": np.where(rows % 10, rows % 5, np.nan)})
    frame["kind"] = pd.Categorical.from_codes((rows == rows[-1]).astype(int), ["usual", "last"])
    frame["gap"] = np.where(rows % 2, 1, np.nan)
    frame.to_parquet(path := tmp_path_factory.mktemp("large") / "large.parquet")
    return path


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        ("df[df['kind'] == 'last']['a'].sum()", 1_499_999),
        ("len(df.dropna())", 750_000),
        ("SELECT sum(a) FROM df WHERE kind = 'last'", 1_499_999),
        ("SELECT count(*) FROM df x JOIN df y ON x.a = y.b + 1", 1_499_999),
    ],
)
def test_a_large_table_is_answered_from_every_row(kiln, large, code, expected):
    reply = kiln.run_code(code, large)
    assert (value(reply), reply.result.rows_read) == (expected, 1_500_000)
    assert not any("kind" in warning for warning in reply.result.warnings)


def test_cautions_on_a_streamed_table_count_every_row(kiln, large):
    (caution,) = kiln.run_code("SELECT avg(n) FROM df", large).result.cautions
    assert "150,000 rows have a missing value" in caution.text


def test_a_wide_table_is_read_within_the_memory_limit(kiln, saved):
    row = ",".join(str(n % 97) for n in range(1000)) + "\n"
    path = saved(",".join(f"c{n}" for n in range(1000)) + "\n" + row * 1500)
    assert value(kiln.run_code("df['c7'].sum()", path)) == 10_500


@pytest.mark.slow
def test_a_query_that_does_not_fit_in_memory_spills_to_disk(large):
    query = "SELECT sum(n) FROM (SELECT row_number() OVER (ORDER BY repeat(md5(a::TEXT), 3)) n FROM df)"
    with Kiln() as roomy:
        roomy.describe(large)
    with Kiln(settings=load_settings(overrides={"sandbox.memory_limit_mb": 200})) as tight:
        assert value(tight.run_code(query, large)) == 1_500_000 * 1_500_001 // 2


@linux_only
def test_a_query_that_may_spill_is_confined_like_any_other(kiln, large, saved):
    canary = saved("secret\n1\n")
    code = "import os\ndef run(db, path):\n    os.unlink(path)\n    return open(path).read()"
    arguments = {"path": str(canary)}
    outcome = kiln._services.sandbox.run(
        Call(code, language="sql", data=DataSource(path=large), arguments=arguments)
    )
    assert (outcome.fault.exception, outcome.fault.line, canary.exists()) == ("PermissionError", 4, True)
    with pytest.raises(ToolFailedError, match="Permission"):
        kiln.run_code(f"SELECT * FROM read_csv('{canary}')", large)
