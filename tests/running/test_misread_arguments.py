"""No argument is misread as another date, a pattern, a label or a count, whoever wrote the parameters."""

import pandas as pd
import pytest

from tests.registry.candidates import candidate
from tests.support.in_process import sandbox as sandbox
from tests.toolcode.tables import call, profile_of
from toolkiln.batch.run import run_batch
from toolkiln.errors import InputError
from toolkiln.running.schema import summarise
from toolkiln.sources.locate import open_inputs
from toolkiln.toolcode.parameterise import parameterise
from toolkiln.toolcode.signature import read_parameters

DAY_FIRST = "day,amount\n15/01/2024,1\n20/03/2024,10\n25/07/2024,100\n"
MONTH_FIRST = "day,amount\n01/15/2024,1\n03/20/2024,10\n07/25/2024,100\n"
ISO = "day,amount\n2024-01-15,1\n2024-03-20,10\n2024-07-25,100\n"
CODES = "code,amount\nAx,1\nAxB,10\nA.B,100\nC++ (new),1000\nO'Hara,10000\n"


@pytest.fixture
def stored(kiln, tmp_path):
    """`stored(table, signature, body)` registers that source as it is, and gives a function that runs it."""

    def store(table, signature, body):
        path = tmp_path / "table.csv"
        path.write_text(table)
        source = f"import re\nimport pandas as pd\n\ndef run(df, {signature}):\n    {body}\n"
        parameters = read_parameters(source, {"df": kiln._services.sandbox.profile(open_inputs(path).data)})
        tool = kiln._services.registry.promote(candidate(source=source, parameters=parameters))

        def run(read_options=None, **arguments):
            run.reply = kiln.run(tool.name, path, arguments, read_options=read_options)
            assert tool.path.read_text() == source
            values = run.reply.result.values
            return values.get("value", values)

        run.tool = tool
        return run

    return store


AFTER = ('threshold: str = "2024-02-01"', 'return df[df["day"] > threshold].amount.sum()')


@pytest.mark.parametrize(
    ("table", "given", "total"),
    [
        (DAY_FIRST, "01/06/2024", 100),
        (DAY_FIRST, "1-6-24", 100),
        (DAY_FIRST, "01/06/2024 10:30", 100),
        (DAY_FIRST, "2024-01-06", 111),
        (MONTH_FIRST, "01/06/2024", 111),
        ("day,amount\n02.01.2024,1\n03.03.2024,10\n05.07.2024,100\n", "01/06/2024", 100),
        (ISO, "01.06.2024", 100),
        (ISO, "13/06/2024", 100),
        (ISO, "03/03/2024", 110),
    ],
)
def test_a_date_follows_the_file(stored, table, given, total):
    run = stored(table, *AFTER)
    assert run(threshold=given) == run(**run.reply.run_again["arguments"]) == total


@pytest.mark.parametrize("table", [ISO, "day,amount\n02/01/2024,1\n03/03/2024,10\n05/07/2024,100\n"])
def test_a_date_that_nothing_settles_is_refused(stored, table):
    run = stored(table, *AFTER)
    with pytest.raises(InputError, match="'2024-06-01' for 1 June 2024 or '2024-01-06' for 6 January 2024"):
        run(threshold="01/06/2024")
    with pytest.raises(InputError, match="no date"):
        run(threshold="31/02/2024")
    with pytest.raises(InputError, match="no year"):
        run(threshold="01/06")
    assert run({"day_first": True}, threshold="01/06/2024") == 100


@pytest.mark.parametrize(
    "rows",
    [
        "df[df.day > pd.Timestamp(start)]",
        "df[df.day.between(start, '2030-01-01')]",
        "df.query('day > @start')",
        "df.set_index('day').loc[start:]",
        "df[df.day > pd.to_datetime(start, dayfirst=True)]",
        "df[df.day > pd.to_datetime(start, format='%d/%m/%Y')]",
    ],
)
def test_a_date_is_the_same_day_however_the_code_reads_it(stored, rows):
    run = stored(DAY_FIRST, 'start: str = "13/02/2024"', f"return {rows}.amount.sum()")
    assert run(start="01/06/2024") == run(start="2024-06-01") == 100


def test_text_that_looks_like_a_date_stays_text(stored):
    table = "batch,day\n01/06/2024,15/01/2024\nfirst,16/01/2024\nsecond,17/01/2024\n"
    run = stored(table, 'batch="first", title=""', "return {title: int((df.batch == batch).sum())}")
    assert run(batch="01/06/2024", title="02/06/2024") == {"02/06/2024": 1}


def test_a_version_is_no_date(stored):
    table = "version,day\n1.2.11,15/01/2024\n1.1.9,16/01/2024\n"
    assert stored(table, 'least="1"', "return int((df.version >= least).sum())")(least="1.2.10") == 1


def test_a_default_date_is_not_read_against_the_file(stored):
    run = stored(DAY_FIRST, 'threshold: str = "01/06/2024"', AFTER[1])
    with pytest.raises(InputError, match=r"defaults to '01/06/2024'.*2024-06-01"):
        run()
    assert stored(MONTH_FIRST, 'threshold: str = "01/06/2024"', AFTER[1])() == 111


def test_each_file_of_a_batch_reads_the_date_its_own_way(kiln, stored, tmp_path):
    tool = stored(DAY_FIRST, *AFTER).tool
    paths = [tmp_path / f"{name}.csv" for name in "abc"]
    for path, table in zip(paths, (DAY_FIRST, MONTH_FIRST, ISO), strict=True):
        path.write_text(table)
    seen = []
    arguments = {"threshold": "01/06/2024"}
    run_batch(kiln._services, tool, paths, arguments, on_file=lambda one, _: seen.append(one))
    day_first, month_first, unsettled = sorted(seen, key=lambda one: one.data_path)
    assert [one.reply.result.values for one in (day_first, month_first)] == [{"value": 100}, {"value": 111}]
    assert "2024-06-01" in unsettled.error


def test_a_question_is_not_reused_where_its_date_is_another_day(kiln, ollama, tmp_path):
    american, british = tmp_path / "us.csv", tmp_path / "uk.csv"
    american.write_text(MONTH_FIRST)
    british.write_text(DAY_FIRST)
    question, code = (
        "Total amount after 01/06/2024",
        "def run(df):\n    return df[df.day > '{}'].amount.sum()",
    )
    kiln.generate(question, american, code=code.format("2024-01-06"))
    assert kiln.generate(question, american).status == "reused"
    ollama.script(code.format("2024-06-01"))
    assert kiln.generate(question, british).result.values == {"value": 100}


@pytest.mark.parametrize(
    "mask",
    [
        "df.code.str.contains(text)",
        "df.code.str.contains((text), case=False, na=False,)",
        "df.code.str.contains(pat=text, flags=re.I)",
        "df.code.str.lower().str.contains(text.lower())",
        "df.code.str.match(text)",
        "df.code.str.fullmatch(text)",
        "df.code.str.count(text) > 0",
        "df.code.str.findall(text).str.len() > 0",
        "df.code.str.split(text).str.len() > 1",
        "df.code.str.replace(text, '') != df.code",
        "df.code.str.extract(f'({text})')[0].notna()",
        "df.code.str.contains('^' + text, regex=True)",
        "df.code.str.contains('|'.join([text, 'zz']))",
        "df.code.str.contains(re.escape(text))",
        "df.code.map(lambda cell: bool(re.search(text, cell)))",
    ],
)
def test_text_is_looked_for_as_it_is_written(stored, mask):
    run = stored(CODES, 'text: str = "Ax"', f'return {{f"with {{text}}": df[{mask}].amount.sum()}}')
    assert run(text="A.B") == {"with A.B": 100}
    assert run(text="C++ (new)") == {"with C++ (new)": 1000}


@pytest.mark.parametrize("name", ["either", "words"])
def test_a_list_of_texts_is_no_list_of_patterns(stored, name):
    body = f"{name} = '|'.join(words)\n    return df[df.code.str.contains({name})].amount.sum()"
    assert stored(CODES, 'words: list[str] = ["Ax"]', body)(words=["A.B", "C++"]) == 1100


@pytest.mark.parametrize(
    ("signature", "search"),
    [("text='^Ax|z'", "text"), ("text='Ax'", "text, regex=True"), ("pattern='Ax'", "pattern")],
)
def test_a_pattern_stays_a_pattern(stored, signature, search):
    run = stored(CODES, signature, f"return df[df.code.str.contains({search})].amount.sum()")
    assert run(**{signature.partition("=")[0]: "A.B"}) == 110


def test_text_is_refused_where_it_could_be_either(stored):
    run = stored(CODES, "text='A.'", "return df[df.code.str.contains(text)].amount.sum()")
    with pytest.raises(InputError, match=r"Write A\\\.B for the text itself"):
        run(text="A.B")
    assert (run(), run(text="A."), run(text=r"A\.B"), run(text="(?:A.B)")) == (111, 111, 100, 110)


def test_text_cannot_change_a_query(stored):
    run = stored(CODES, "text='Ax'", "return df.query('code.str.contains(@text)').amount.sum()")
    with pytest.raises(InputError, match="regular expression"):
        run(text="A.B")
    run = stored(CODES, "text='Ax'", "return df.query(f\"code == '{text}'\").amount.sum()")
    with pytest.raises(InputError, match="meaning of the query"):
        run(text="O'Hara")
    assert run(text="A.B") == 100


@pytest.mark.parametrize(
    ("body", "name", "count"),
    [
        ("return int(df.code.str.contains('Ax').sum())", "text", 1),
        ("return len(df.query(\"code.str.contains('Ax')\"))", "text", 1),
        ("return f\"{df.code.str.contains('Ax').sum()}\"", "text", "1"),
        ("word = 'Ax'\n    return int(df.code.str.count(word).sum())", "word", 1),
        ("return int(df.code.str.contains('Ax', regex=True).sum())", "pattern", 2),
        ("return int(df.code.str.contains('A.').sum())", "pattern", 2),
    ],
)
def test_rewritten_source_tells_text_from_patterns_by_itself(body, name, count):
    frame, code = pd.DataFrame({"code": ["Ax", "AxB", "A.B"]}), f"def run(df):\n    {body}\n"
    profiles, question = {"df": profile_of(frame)}, 'How many codes contain "Ax" or "A."?'
    source = parameterise(code, question, profiles)
    assert call(source, frame) == call(code, frame)
    assert call(source, frame, **{name: "A.B"}) == count
    assert parameterise(source, question, profiles) == source


@pytest.mark.parametrize(
    "body",
    [
        "return {f'{a}': df[a].min(), f'{b}': df[b].max()}",
        "return dict(**{f'x_{a.lower()}': df[a].min()}, **{f'x_{b}': df[b].max()})",
        "out = {a: df[a].min()}\n    out[b] = df[b].max()\n    return out",
        "return {f\"{'Day' if a == 'day' else a}\": df[a].min(), 'amount': df[b].max()}",
        "return df.agg({a: 'min', b: 'max'}).to_dict()",
    ],
)
def test_one_part_of_a_result_never_replaces_another(stored, body):
    run = stored("day,amount,other\n1,2,3\n4,5,6\n", "a='day', b='amount'", body)
    with pytest.raises(InputError, match="both be named"):
        run(a="amount")
    assert list(run(a="other").values()) == [3, 5]


def test_labels_of_two_parameters_with_one_value_follow_their_own(stored):
    body = "return {'x_over_2': int((df.x > 2).sum()), 'y_over_2': int((df.y > 2).sum())}"
    frame = pd.DataFrame({"x": [1, 4], "y": [3, 5]})
    question = "Rows with x over 2, and with y over 2"
    source = parameterise(f"def run(df):\n    {body}\n", question, {"df": profile_of(frame)})
    assert call(source, frame, threshold=0) == {"x_over_0": 2, "y_over_2": 2}

    signature, rewritten = " ".join(source.split()).removeprefix("def run(df, ").split("): ", 1)
    assert stored(frame.to_csv(index=False), signature, rewritten)(threshold=0) == {
        "x_over_0": 2,
        "y_over_2": 2,
    }
    fixed = body.replace("x > 2", "x > a").replace("y > 2", "y > b")
    with pytest.raises(InputError, match="still be labelled 'x_over_2'"):
        stored(frame.to_csv(index=False), "a=2, b=2", fixed)(a=0)
    half_lifted = fixed.replace("'x_", "f'{c}_").replace("'y_", "f'{d}_")
    with pytest.raises(InputError, match="still be labelled"):
        stored(frame.to_csv(index=False), "a=2, b=2, c='x', d='y'", half_lifted)(b=0)


def test_equal_arguments_are_fine_where_nothing_is_lost(stored):
    body = "df[a] = df[a].abs()\n    return {f'min_{a}': df[a].min(), f'max_{b}': df[b].max()}"
    run = stored("x,y\n1,2\n4,5\n", "a='x', b='y'", body)
    assert run(a="y") == {"min_y": 2, "max_y": 5}


@pytest.mark.parametrize(
    ("signature", "expression", "refused", "taken"),
    [
        ("x: int = 2", "df.amount.nlargest(x).sum()", [-1, 0, True, 1.5], (1, 100)),
        ("x=None", "df.amount.head(x).sum()", [-1, 0, True], (2, 11)),
        ("x: int = 2", "df.amount.head(min(int(x), len(df))).sum()", [-1, 0], (9, 111)),
        ("x: int = 2", "df.amount.iloc[-x:].sum()", [-1, 0], (1, 100)),
        ("x: int = 2", "df.amount.iloc[x:].sum()", [-1], (0, 111)),
        ("x: int = 2", "df.amount.iloc[x - 1]", [-1, 0], (1, 1)),
        ("x: int = 2", "df.amount.rolling(window=x).sum().max()", [-1, 0], (1, 100)),
        ("x: float = 0.5", "df.amount.head(int(len(df) * x)).sum()", [-0.5, 50], (1, 111)),
        ("x: float = 50", "df.amount.head(int(len(df) * x / 100)).sum()", [-5, 150], (100, 111)),
        ("x: float = 1", "df.amount.head(int(x / 100 * len(df))).sum()", [-5, 150], (100, 111)),
        ("x: float = 0.5", "df.amount.quantile(x)", [-0.1, 90], (0, 1)),
        ("alpha: float = 0.05", "int(df.amount.min() / 100 < alpha)", [5, -1], (0.001, 0)),
        ("top_n: int = 2", "int((df.amount.rank() <= top_n).sum())", [-1, 0], (1, 1)),
        ("x=None", "int((df.amount > x).sum())", [True], (-5, 3)),
        ("x: int = 0", "df.amount.head(x).sum()", [-1], (1, 1)),
        ("x: int = -1", "df.amount.head(x).sum()", [], (-2, 1)),
        ("x: int = 2", "(df.head(x) if x > 0 else df).amount.sum()", [], (-1, 111)),
        ("x: int = 1", "df.amount.loc[:x].sum()", [], (0, 1)),
        ("x: int = 1", "round(df.amount.sum(), x)", [], (-1, 110)),
    ],
)
def test_a_number_must_make_sense_where_it_is_used(stored, signature, expression, refused, taken):
    run, name = stored(ISO, signature, f"return {expression}"), signature.replace("=", ":").partition(":")[0]
    for value in refused:
        with pytest.raises(InputError, match=f"'{name}' must be"):
            run(**{name: value})
    assert run(**{name: taken[0]}) == taken[1]


def test_the_schema_gives_the_range(stored):
    tool = stored(ISO, "top_n: int = 2", "return df.head(top_n)").tool
    assert summarise(tool).input_schema["properties"]["top_n"]["minimum"] == 1
