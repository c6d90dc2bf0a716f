"""SQL tools from the caller's code to a later run, through the real sandbox."""

import asyncio
import json
import subprocess
import sys

import pytest

from toolkiln import Kiln
from toolkiln.errors import InputError, ToolFailedError
from toolkiln.sources.locate import open_inputs
from toolkiln.tools.reply import Request

NORTH = "SELECT avg(bmi) AS mean_bmi FROM df WHERE region = 'north' AND age > 40"
ASKED = "Mean bmi in the north where age is over 40"


def made(kiln, question, path, code, **options):
    reply = kiln.generate(question, path, code=code, name="it", **options)
    assert reply.status == "promoted", reply.reason
    assert [check for check in reply.checks if not check.passed] == []
    return reply


def value(reply):
    (only,) = reply.result.values.values()
    return only


def problems(reply):
    return " ".join([reply.reason or "", *(check.detail for check in reply.checks if not check.passed)])


def written(tmp_path, text, name="later.csv"):
    (tmp_path / name).write_text(text)
    return tmp_path / name


def test_a_select_becomes_a_tool_with_bound_parameters(kiln, people):
    reply = made(kiln, ASKED, people, NORTH)
    assert value(reply) == pytest.approx(32.1)
    assert reply.arguments == {"region": "north", "threshold": 40}
    assert "region = $region AND age > $threshold" in reply.code and "unchanged" in reply.edits[0]
    assert value(kiln.run("it", people, {"region": "east", "threshold": "60.5"})) == 30.6
    with pytest.raises(InputError, match="Did you mean 'south'"):
        kiln.run("it", people, {"region": "suoth"})
    found = kiln.inspect("it")
    assert found.language == "sql" and "duckdb" in found.libraries
    assert {c.name: c.type for c in found.contract} == {"bmi": "number", "region": "text", "age": "number"}


@pytest.mark.parametrize(
    ("question", "code", "defaults", "arguments", "answer"),
    [
        (
            "Count in north or south",
            "SELECT count(*) FROM df WHERE Region IN ('north', 'south');",
            {"region_values": ["north", "south"]},
            {"region_values": "east"},
            4,
        ),
        (
            "Total age of the top 3",
            "WITH t AS (FROM df ORDER BY age DESC LIMIT 3) SELECT sum(age) FROM t -- oldest",
            {"top_n": 3},
            {"top_n": 1},
            64,
        ),
        (
            "Count with age between -5 and 30",
            "SELECT count(*) FROM df WHERE age BETWEEN -5 AND 30",
            {"low": -5, "high": 30},
            {"low": 25},
            2,
        ),
        (
            "Names with 'al'",
            "SELECT count(*) FROM df d WHERE d.name ILIKE '%al%'",
            {"text": "al"},
            {"text": "_"},
            0,
        ),
        (
            "Names from 'A'",
            "SELECT count(*) FROM df WHERE \"name\" LIKE 'A%'",
            {"text": "A"},
            {"text": "B"},
            1,
        ),
        (
            "Count over 40",
            "def run(db):\n    return db.execute('SELECT count(*) FROM df WHERE age > 40').df().iloc[0, 0]",
            {"threshold": 40},
            {"threshold": 60},
            2,
        ),
        (
            "Count in the north over 40",
            "def run(db, region='north'):\n"
            "    query = 'SELECT count(*) FROM df WHERE region = $r AND age > 40'\n"
            "    return db.sql(query, params={'r': region})",
            {"region": "north"},
            {"region": "south"},
            2,
        ),
    ],
)
def test_kinds_of_parameter(kiln, people, question, code, defaults, arguments, answer):
    assert made(kiln, question, people, code).arguments == defaults
    assert value(kiln.run("it", people, arguments)) == answer


@pytest.mark.parametrize(
    "code",
    [
        "SELECT avg(bmi) AS north_bmi FROM df WHERE region = 'north'",
        "SELECT quantile_cont(age, 0.9) AS p90 FROM df",
        "SELECT count(*) FILTER (region = 'north') FROM df",
        "SELECT count(*) FROM df WHERE lower(region) = 'north'",
        "SELECT count(*) FROM df WHERE region NOT LIKE '%north%'",
        "WITH t AS (SELECT upper(region) AS region FROM df) SELECT count(*) FROM t WHERE region = 'NORTH'",
        "PIVOT (FROM df WHERE region = 'north') ON smoker USING avg(bmi) GROUP BY region",
    ],
)
def test_values_that_stay_fixed(kiln, people, code):
    assert made(kiln, "In the north, the 90th percentile", people, code).arguments == {}


def test_sql_that_only_duckdb_reads_runs_and_keeps_its_contract(kiln, people, monkeypatch):
    monkeypatch.setattr("toolkiln.toolcode.sql.statements_of", lambda text: None)
    reply = made(kiln, ASKED, people, NORTH)
    assert (value(reply), reply.arguments) == (pytest.approx(32.1), {})
    assert {column.name for column in kiln.inspect("it").contract} == {"bmi", "region", "age"}
    assert "filter values exist" not in [check.name for check in reply.checks]


def test_a_date_argument_is_read_as_the_file_writes_dates(kiln, tmp_path):
    days = written(tmp_path, "day,n\n25/01/2024,1\n03/02/2024,2\n20/06/2024,4\n")
    code = "SELECT sum(n) FROM df WHERE day >= DATE '2024-02-01'"
    ((name, default),) = made(kiln, "Total n from 2024-02-01", days, code).arguments.items()
    assert default == "2024-02-01"
    assert value(kiln.run("it", days, {name: "01/06/24"})) == 4
    for day, said in [("'2024-01-06'", "1 June 2024"), ("'01/06/24'", "year first")]:
        wrong = kiln.generate(
            "Total n from 01/06/2024", days, code=f"SELECT sum(n) FROM df WHERE day >= {day}"
        )
        assert said in problems(wrong)


@pytest.mark.parametrize(
    "code",
    [
        "SELECT max(age) FROM df",
        "SELECT * FROM df ORDER BY 2 DESC LIMIT 1",
        "SELECT max(COLUMNS('^ag')) FROM df",
        "def run(db):\n    return db.sql('FROM df').df()['age'].max()",
    ],
)
def test_numbers_that_arrive_as_text_are_refused(kiln, tmp_path, code):
    made(kiln, "Oldest", written(tmp_path, "name,age\nA,9\nB,10\n", "first.csv"), code)
    with pytest.raises(InputError, match="must hold numbers"):
        kiln.run("it", written(tmp_path, "name,age\nA,9\nB,10\nC,about nine\nD,ten\n"))


def test_further_tables_are_demanded(kiln, people, tmp_path):
    rates = {"rates": written(tmp_path, "region,rate\nnorth,1\nsouth,2\neast,3\n")}
    made(kiln, "Total rate", people, "SELECT sum(rate) FROM df JOIN Rates USING (region)", tables=rates)
    assert value(kiln.run("it", people, tables=rates)) == 24
    contract = {(column.table, column.name) for column in kiln.inspect("it").contract}
    assert contract == {("df", "region"), ("rates", "region"), ("rates", "rate")}
    with pytest.raises(InputError, match="needs the table 'rates'"):
        kiln.run("it", people)


def test_reuse_changes_values_and_never_columns(kiln, people, ollama):
    def reused(question):
        return kiln.try_reuse(Request(query=question, inputs=open_inputs(people, None, None, search=[])))

    made(kiln, ASKED, people, NORTH)
    assert value(reused("Mean bmi in the east where age is over 60")) == 30.6
    assert reused("Mean charges in the north where age is over 40") is None
    made(kiln, "Count with age over 60", people, "SELECT count(*) AS seniors FROM df WHERE age > 60")
    assert reused("Count with age over 20") is None
    made(kiln, "Count with age 30 or so", people, "SELECT count(*) FROM df WHERE age >= 30 AND age < 31")
    assert reused("Count with age 40 or so") is None


@pytest.mark.parametrize(
    ("code", "said"),
    [
        ("SELECT count(*) FROM df WHERE region = 'North'", 'Use "north"'),
        ("SELECT count(*) FROM df WHERE region IN ('south', 'nort')", 'Use "north"'),
        ("SELECT count(*) FROM df WHERE smoker = 'east'", 'in the column "region"'),
        ("SELECT count(*) FROM df WHERE region LIKE '%Nor%'", 'Use "nor"'),
        ("SELECT count(*) FROM df WHERE upper(region) = 'north'", 'Use "NORTH"'),
        ("SELECT count(*) FROM df WHERE upper(region) = 'Nort'", 'Use "NORTH"'),
        ("SELECT 'north' AS answer", "stays the same"),
        ("WITH df(a) AS (VALUES (3), (4)) SELECT avg(a) FROM df", "stays the same"),
        ("SELECT avg(age) AS mean, 0.73 AS r FROM df", "written out"),
        ("SELECT avg(age) FROM df WHERE age > 400", "missing"),
        ("SELECT count(*) AS n, corr(age, 1) AS r FROM df", "undefined"),
        ("SELECT avg(age * random()) FROM df", "second run"),
        ("SELECT avg(charge) FROM df", 'Use "charges"'),
        ('SELECT count(*) FROM df WHERE region = "north"', "single quotes"),
        ("SELECT count(*) FROM people", "FROM df"),
        ("SELECT TOP 3 name FROM df", "LIMIT n"),
        ("SELECT nvl2x(age), 1 FROM df", "nvl2x"),
        ("SELECT stdev(age) FROM df", "stddev_samp"),
        ("SELECT count(*) FROM df WHERE age > $x", "needs a value"),
        ("def run(db, x='north'):\n    return db.sql(f\"FROM df WHERE region = '{x}'\")", "params=dict(x=x)"),
        ("def run(db):\n    return db.sql('FROM df').fetchone()", "fetchall"),
    ],
)
def test_faults_are_named_with_their_fix(kiln, people, code, said):
    assert said in problems(kiln.generate("How many up there?", people, code=code))


def test_text_that_holds_numbers(kiln, tmp_path):
    path = written(tmp_path, "full name,guess\nA,9\nB,10\nC,about 15\nD,100\nE,7 or so\n")
    for code, said in [
        ("SELECT avg(TRY_CAST(guess AS DOUBLE)) FROM df", 'could not read 2 of the values of "guess"'),
        ("SELECT max(guess) FROM df", "ordered by the alphabet"),
        ("SELECT max(full name) FROM df", '"full name" in double quotes'),
    ]:
        assert said in problems(kiln.generate("Guess", path, code=code))
    keyword = written(tmp_path, "group,n\na,1\nb,2\n", "groups.csv")
    assert '"group" in double' in problems(kiln.generate("Groups", keyword, code="SELECT group, n FROM df"))
    sound = made(kiln, "Guess", path, r"SELECT sum(TRY_CAST(regexp_extract(guess, '\d+') AS INT)) FROM df")
    assert value(sound) == 141 and "conversions keep the values" in [check.name for check in sound.checks]


def test_checks_that_do_not_apply_are_left_out(kiln, people):
    names = {check.name for check in made(kiln, "Mean age", people, "SELECT avg(age) FROM df").checks}
    assert names == {
        *("syntax", "import policy", "signature", "trial run"),
        *("result is not empty", "result comes from the table", "same result every run"),
    }


def test_run_code_takes_a_select(kiln, people):
    assert value(kiln.run_code("from df select max(age);", people)) == 64
    assert value(kiln.run_code("select = df.age.max()\nselect", people)) == 64
    with pytest.raises(ToolFailedError, match="needs a value"):
        kiln.run_code("SELECT $x", people)


def test_a_pandas_tool_may_call_its_table_db(kiln, people):
    assert value(made(kiln, "Oldest", people, "def run(db):\n    return db['age'].max()")) == 64
    assert kiln.inspect("it").language == "pandas"
    assert json.loads(kiln.export_tools())["format"] == 1


def test_the_language_survives_edits_batches_and_sharing(kiln, people, sandbox, tmp_path):
    made(kiln, ASKED, people, NORTH, expected=32.1)
    assert kiln.run_many("it", [people]).succeeded == 1
    export = json.loads(kiln.export_tools(path=tmp_path / "tools.json"))
    assert export["format"] == 2
    export["tools"][0]["witnesses"] = [{"kind": "expected", "by": "caller", "agreed": True}]
    with Kiln(tmp_path / "other", sandbox=sandbox) as other:
        other.import_tools(written(tmp_path, json.dumps(export), "claimed.json"))
        reply = other.run("it", people, {"region": "east", "threshold": 60})
        assert (value(reply), reply.witnesses, reply.verification) == (30.6, [], "unconfirmed")
        other.import_tools(
            written(tmp_path, json.dumps(export | {"format": 1}).replace('"it"', '"old"'), "1.json")
        )
        assert other.inspect("old").language == "pandas"
    path = kiln.get_tool("it").path
    path.write_text(path.read_text().replace("avg(", "max("))
    assert value(kiln.run("it", people)) == 33
    kiln.rollback("it")
    assert value(kiln.run("it", people)) == pytest.approx(32.1)


def test_an_exported_server_runs_sql(kiln, people):
    made(kiln, ASKED, people, NORTH)
    exported = {"__name__": "exported"}
    exec(kiln.export_tools(server=True), exported)
    call = exported["TOOLS"][0].call(
        kiln, {"data_path": str(people), "threshold": 50}, lambda *given: open_inputs(*given, search=[])
    )
    assert asyncio.run(call)[1]["result"]["values"] == {"mean_bmi": 31.2}


@pytest.mark.slow
def test_running_a_stored_tool_loads_no_parser(kiln, people):
    made(kiln, ASKED, people, NORTH)
    program = (
        "import sys, toolkiln\nwith toolkiln.Kiln() as kiln:\n"
        f"    kiln.run('it', {str(people)!r}, {{'region': 'east'}})\n"
        "print({'sqlglot', 'duckdb', 'pandas'} & sys.modules.keys())"
    )
    assert subprocess.check_output([sys.executable, "-c", program], text=True).strip() == "set()"


def test_an_empty_cell_does_not_change_integer_division(kiln, tmp_path):
    path = tmp_path / "ages.csv"
    path.write_text("id,age\n1,11\n2,19\n3,\n4,27\n")
    assert kiln.run_code("SELECT sum(age // 10) FROM df", path).result.values == {"value": 4}


def test_every_use_of_a_band_width_follows_its_parameter(kiln, people):
    code = "SELECT max(age // 10 * 10) AS band FROM df"
    reply = kiln.generate("Highest band of 10 years of age", people, code=code)
    oldest = kiln.run_code("SELECT max(age) FROM df", people).result.values["value"]
    assert kiln.run(reply.tool.name, people, {"amount": 7}).result.values == {"band": oldest // 7 * 7}


@pytest.mark.parametrize(
    ("question", "code"),
    [
        (
            "People from age 40 against the rest",
            "SELECT count_if(age >= 40) - count_if(age <= 39) AS n FROM df",
        ),
        ("People from age 40 against the rest", "return (df.age >= 40).sum() - (df.age <= 39).sum()"),
        (
            "Mean of the top 5 bmi",
            "SELECT sum(bmi) / 5 AS m FROM (SELECT bmi FROM df ORDER BY 1 DESC LIMIT 5)",
        ),
        ("Mean of the top 5 bmi", "return df.bmi.nlargest(5).sum() / 5"),
    ],
)
def test_a_number_that_another_depends_on_is_no_parameter(kiln, people, question, code):
    reply = kiln.generate(question, people, code=code.replace("return", "def run(df):\n    return"))
    assert reply.status == "promoted"
    assert not [value for value in reply.arguments.values() if isinstance(value, int | float)]
