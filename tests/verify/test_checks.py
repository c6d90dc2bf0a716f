import pytest

from tests.support.in_process import sandbox as sandbox
from toolkiln import Kiln
from toolkiln.toolcode.parsed import ParsedTool
from toolkiln.tools.result import Observations, Result
from toolkiln.verify.checks import CHECKS
from toolkiln.verify.context import Context, checker
from toolkiln.verify.finding import doubt, error
from toolkiln.verify.report import Report


def tool(body):
    return "def run(df):\n" + "".join(f"    {line}\n" for line in body.split("\n"))


REJECTED = [
    ("Mean age", "return df['years'].mean()", "columns exist"),
    ("Mean age", "return 42.8", "result comes from the table"),
    ("Mean age", "return 42.8 + 0 * len(df)", "result comes from the table"),
    (
        "Mean age",
        "df = pd.DataFrame({'age': [1, 5]})\nreturn df['age'].mean()",
        "result comes from the table",
    ),
    ("Mean age and bmi", "return {'age': df['age'].mean(), 'bmi': 26.6}", "result comes from the table"),
    (
        "Mean age",
        "try:\n    return df['x'].mean()\nexcept Exception:\n    return 0",
        "no swallowed exceptions",
    ),
    ("Count people in the south", "return (df['region'] == 'souht').sum()", "filter values exist"),
    ("Count people in the suoth", "return (df['region'] == 'suoth').sum()", "filter values exist"),
    ("Count people in the south", "return (df['name'] == 'south').sum()", "filter values exist"),
    ("Count people in the North", "return (df['region'] == 'North').sum()", "filter values exist"),
    ("Mean age", "return df['Age'].mean()", "columns exist"),
    ("How many are smokers?", "return (df['smoker'] == 1).sum()", "filter values exist"),
    ("Mean bmi where age is over 99", "return df[df['age'] > 99]['bmi'].mean()", "result is not empty"),
    ("Mean age", "df['age'].mean()", "result is not empty"),
    ("Mean age", "import socket\nreturn df['age'].mean()", "import policy"),
    ("Mean age", "return df['age'].mean(", "syntax"),
]
DOUBTED = [("Mean bmi", "return df['bmi'].mean() + np.random.rand()", "same result every run")]
HONEST = [
    ("How many live in region Atlantis?", "return (df['region'] == 'Atlantis').sum()", 0),
    ("How many have an age over 99?", "return (df['age'] > 99).sum()", 0),
    ("Is any age over 99?", "if (df['age'] > 99).any():\n    return True\nreturn False", False),
    ("List each name with an age over 99", "return df[df['age'] > 99]['name'].tolist()", []),
    ("How many columns are there?", "return len(df.columns)", 6),
    ("Mean age", "return df.age.sum() / len(df)", 514 / 12),
    ("Total age", "total = 0\nfor row in df.itertuples():\n    total += row.age\nreturn total", 514),
    ("Count those with age > 40 in the north", "return len(df.query('age > 40 and region == \"north\"'))", 2),
    ("The 50th percentile of age, to 1 decimal place", "return df['age'].quantile(0.5)", 42.5),
    ("How many have an age over 40?", "return (df['age'] >= 41).sum()", 6),
]


def failed(reply):
    return [check.name for check in reply.checks if not check.passed]


@pytest.mark.parametrize(("question", "body", "check"), REJECTED)
def test_rejected(kiln, ollama, people, question, body, check):
    reply = kiln.generate(question, people, code=tool(body))
    assert (reply.status, failed(reply)) == ("rejected", [check])
    assert ollama.requests == []


@pytest.mark.parametrize(("question", "body", "check"), DOUBTED)
def test_promoted_with_a_failed_check(kiln, people, question, body, check):
    reply = kiln.generate(question, people, code=tool(body))
    assert (reply.status, reply.verification) == ("promoted", "unconfirmed")
    assert check in failed(reply)


@pytest.mark.parametrize(("question", "body", "answer"), HONEST)
def test_honest_answers_pass(kiln, people, question, body, answer):
    reply = kiln.generate(question, people, code=tool(body))
    assert (reply.status, failed(reply)) == ("promoted", [])
    assert reply.result.values["value"] == pytest.approx(answer)


def test_a_parameter_without_a_default_fails_the_signature(kiln, people):
    reply = kiln.generate("Mean age", people, code="def run(df, column):\n    return df[column].mean()")
    assert failed(reply) == ["signature"]


@pytest.fixture
def flights(tmp_path):
    path = tmp_path / "flights.csv"
    path.write_text("fuel_kg,load_kg,delay,gate\n900,40,5,A\n750,55,,B\n820,35,12,\n610,70,,A\n")
    return path


@pytest.mark.parametrize(
    ("question", "body", "checks"),
    [
        ("Count the flights without a gate", "return (df['gate'] == '').sum()", ["filter values exist"]),
        ("How many flights have no delay?", "return df['delay'].isna().sum()", []),
        ("How many flights have a delay of 0?", "return (df['delay'] == 0).sum()", []),
        ("How many flights have no load?", "return (df['load_kg'] == 0).sum()", []),
        ("Count the flights without a gate", "return (df.gate.isna() | (df.gate == '')).sum()", []),
        ("Mean weight of the fuel", "return df['fuel_kg'].mean()", []),
        ("Mean weight of the cargo", "return df['load_kg'].mean()", []),
    ],
)
def test_gaps_are_not_empty_text(kiln, flights, question, body, checks):
    assert failed(kiln.generate(question, flights, code=tool(body))) == checks


@pytest.mark.parametrize(
    ("figures", "checks"),
    [
        ("'smooth': df.age.ewm(alpha=0.06).mean().iloc[-1], 'decay': 0.94", []),
        ("'p': (1 / df.age.head(4)).tolist(), 'corrected_alpha': 0.0125", []),
        ("'age': df.age.mean(), 'p': 0.0125", ["result comes from the table"]),
        ("'age': df.age.mean(), 'yes': 0.33, 'no': 0.67", ["result comes from the table"]),
    ],
)
def test_a_level_that_follows_from_the_calculation_may_be_stated(kiln, people, figures, checks):
    assert failed(kiln.generate("Describe age", people, code=tool(f"return {{{figures}}}"))) == checks


@pytest.mark.parametrize(
    ("answer", "checks"),
    [
        ("{c: df.x.corr(df[c]) for c in ('y', 'flat')}", []),
        ("{k: g.skew() for k, g in df.groupby('kind').x}", []),
        ("{c: stats.pearsonr(df.x, df[c])[0] for c in ('y', 'gappy')}", ["statistics are defined"]),
        ("{'flat': (r := df.x.corr(df.flat)), 'strong': bool(r > 0.5)}", ["statistics are defined"]),
    ],
)
def test_one_column_or_group_may_have_no_statistic(kiln, tmp_path, answer, checks):
    table = tmp_path / "table.csv"
    table.write_text("x,y,flat,gappy,kind\n1,2,7,3,a\n2,5,7,,a\n4,4,7,1,a\n8,9,7,6,b\n")
    code = tool(f"from scipy import stats\nreturn {answer}")
    assert failed(kiln.generate("Describe x", table, code=code)) == checks


def test_the_checks_that_run_are_those_passed_in():
    @checker("no negative values")
    def negative(context):
        return [doubt(f"{name} is negative.") for name, value in context.result.values.items() if value < 0]

    skipped = checker("does not apply")(lambda context: None)
    failing = checker("fails")(lambda context: [error("No.")])
    context = Context(
        ParsedTool(tool("return -1"), {}), "", Result(values={"age": -1}), Observations(), None, None
    )
    report = Report()
    report.run([skipped, negative, failing, negative], context)
    assert [(found.check, found.severity, found.message) for found in report.findings] == [
        ("no negative values", "doubt", "age is negative."),
        ("fails", "error", "No."),
    ]
    assert [check.name for check in report.checks] == ["no negative values", "fails"]


def test_a_check_added_to_the_list_shows_in_the_reply(sandbox, people):
    always = checker("a house rule")(lambda context: [doubt(f"It used {context.columns_used}.")])
    with Kiln(sandbox=sandbox, checks=[*CHECKS, always]) as kiln:
        reply = kiln.generate("Total age", people, code=tool("return {'bmi': df.age.sum()}"), expected=514)
    assert (reply.verification, failed(reply)) == ("unconfirmed", ["a house rule"])
    assert reply.checks[-1].detail == "It used ['age']."


def test_expected_confirms_nothing_unless_a_check_compares_it(sandbox, people):
    with Kiln(sandbox=sandbox, checks=[]) as kiln:
        reply = kiln.generate("Total age", people, code=tool("return df.age.sum()"), expected=1)
    assert reply.verification == "unconfirmed"
