import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from toolkiln.llm.parsing import extract_code, extract_json

CODE = "import numpy as np\n\ndef run(df):\n    return np.mean(df['a'])\n"
INDENTED = "".join(f"   {line}\n" for line in CODE.splitlines())


@pytest.mark.parametrize(
    "reply",
    [
        CODE,
        f"```python\n{CODE}```",
        f"Sure! Here it is: ```Python\n{CODE}```\nIt's the mean.",
        f"~~~\n{CODE}~~~",
        f"```python\n{CODE.rstrip()}```",
        f"```python\n{CODE}",
        f"{CODE}```\nThat's all.",
        f"```python\n```python\n{CODE}```",
        f"1. The code:\n   ```python\n{INDENTED}   ```",
        f"Here is the function:\n\n{CODE}\nIt's the mean of the column.\nEnjoy",
        f"<think>\n```python\ndef run(df): pass\n```\n</think>\n```python\n{CODE}```",
        f"Let me see.\ndef run(df): pass\n</think>\n\n{CODE}",
        f"```bash\npip install numpy\n```\n```python\n{CODE}```\nUse it so:\n```python\nrun(df)\n```",
        f"```python\ndef run(df):\n    return 0\n```\nSorry, rather:\n```python\n{CODE}```",
        "```python\nimport numpy as np\n```\nSo\n```python\ndef run(df):\n    return np.mean(df['a'])\n```",
        f"```python\n{CODE}```".replace("\n", "\r\n"),
    ],
)
def test_the_code_is_found(reply):
    assert extract_code(reply) == CODE


@pytest.mark.parametrize(
    "reply",
    [
        "",
        "I cannot do that.",
        "import the file first, then ask.",
        f"<think>{CODE}",
        "```\nSorry.\n```",
        "```python\n",
    ],
)
def test_prose_holds_no_code(reply):
    assert extract_code(reply) is None


def test_broken_code_is_not_shortened_into_code_that_runs():
    broken = "def run(df):\n    df = df.dropna()\n    return df['a'.mean(\n"
    assert extract_code(broken) == broken
    assert extract_code(f"Here:\n```python\n{broken}") == broken


def test_fences_and_tags_inside_the_code_stay():
    code = 'def run(df):\n    return df[df["text"].isin(["```", "<think>a</think>"])]\n'
    assert extract_code(code) == extract_code(f"```python\n{code}```") == code


@pytest.mark.parametrize(
    "layout",
    [
        "%s",
        "```json\n%s\n```",
        "Use {braces} and {}: %s Done {",
        '<think>{"longer than": "the answer itself"}</think>%s',
    ],
)
def test_the_json_is_found(layout):
    assert extract_json(layout % '{"a": {"b": "}"}}') == {"a": {"b": "}"}}


@pytest.mark.parametrize("reply", ["", "no", "[1, 2]", '{"a": {"b": 1}, "c": "cut of', '{"a":' * 5000])
def test_an_incomplete_object_is_none(reply):
    assert extract_json(reply) is None


@given(st.dictionaries(st.text(), st.text() | st.integers(), min_size=1))
def test_any_object_survives_a_fence(content):
    assert extract_json(f"Here:\n```json\n{json.dumps(content, indent=1)}\n```") == content


@pytest.mark.parametrize(
    "reply",
    [
        "df = df[df.a > 1]\nimport numpy as np\nnp.mean(df.b)",
        "```python\ndf = df[df.a > 1]\n```\nThen:\n```python\nimport numpy as np\nnp.mean(df.b)\n```",
    ],
)
def test_no_line_of_a_script_is_lost(reply):
    assert extract_code(reply) == "df = df[df.a > 1]\nimport numpy as np\nnp.mean(df.b)\n"


QUERY = "SELECT region, avg(bmi)\nFROM df\nWHERE note <> 'a; b'\nGROUP BY region\n"


@pytest.mark.parametrize(
    "reply",
    [
        QUERY,
        f"```sql\n{QUERY}```",
        f"Sure: ```DuckDB\n{QUERY}```\nSelect the region that you want from the result.",
        f"```\n{QUERY}```",
        f"```python\n{QUERY}```",
        f"```sql\n{QUERY}",
        f"{QUERY}```",
        f"Here is the query:\n\n{QUERY}\nIt's the mean of each region.\nEnjoy",
        f"Select the rows from df first.\nWith that done:\n{QUERY}This gives the mean.",
        f"{QUERY}\nWhere a note is missing, the row is left out.",
        f"{QUERY}\n**Explanation**\nSELECT region FROM df picks the column.",
        f"SQL: {QUERY}",
        f"<think>\n```sql\nSELECT 1 FROM df\n```\n</think>\n{QUERY}",
        f"```sql\nSELECT 1 FROM df\n```\nSorry, rather:\n```sql\n{QUERY}```",
        f"SELECT 1 FROM df;\nSorry, rather:\n{QUERY}",
        f"```sql\n{QUERY}```\nIt gives:\n```sql\n-- west 30.1\n```\nThe `SELECT region FROM df` part picks.",
        f"```sql\n{QUERY}```\nOutput:\n```\nregion avg(bmi)\nwest 30.1\n```",
        f"```sql\n{QUERY}```\nIn parts:\n```sql\nSELECT region\n```\nand\n```sql\nFROM df\n```",
        f"{QUERY}The source: FROM df",
        f"```sql\n{QUERY}```".replace("\n", "\r\n"),
    ],
)
def test_the_query_is_found(reply):
    assert extract_code(reply) == QUERY


@pytest.mark.parametrize(
    "query",
    [
        "select a from df",
        "Select avg(a) From df\nWhere b > 1\nOrder by 1",
        "SELECT count(*) FROM df;",
        "WITH t AS (\nSELECT a FROM df\n)\n\nSELECT max(a) FROM t",
        "SELECT a FROM df\n\nWHERE b > 1\n\nUNION ALL\n\nSELECT b FROM df",
        "SELECT\nName,\nAge\nFROM df\nGROUP BY Name,\nAge",
        "SELECT a FROM df WHERE b = 'one\nTwo words.' -- It's b.\nAND c",
        "SELECT a FROM df;\nSELECT b FROM df;",
        "SELECT a FROM df;\nWHERE b > 1",
        "SELECT a FROM df\nNatural join t",
        "SELECT a FROM df\nNow filter it:\nWHERE b > 1",
        "FROM df SELECT max(a)",
        "(SELECT a FROM df) UNION (SELECT b FROM df)",
        "SELECT avg(a FROM df WHERE",
    ],
)
def test_no_clause_of_a_query_is_lost(query):
    assert extract_code(query) == extract_code(f"Try this:\n{query}") == query + "\n"
    assert extract_code(f"```\n{query}\n```") == query + "\n"


@pytest.mark.parametrize("layout", ["Run `%s` on `df`.", "```sql %s```", "```%s```", "The query is: %s"])
def test_a_query_inside_a_line_is_found(layout):
    assert extract_code(layout % "SELECT max(a) FROM df") == "SELECT max(a) FROM df\n"


@pytest.mark.parametrize(
    "reply",
    [
        "Select the rows from df",
        "select a column from the table",
        "Select rows from df where the age is high.",
        "SELECT the column from the list",
        "With this table (as given) I cannot select anything from it.",
        "From the data, select one",
        "```\nSelect the rows from df\n```",
        "Use `SELECT avg(a) FROM df`, and then `WHERE b > 1`.",
        "```sql\n",
    ],
)
def test_prose_with_the_words_of_sql_is_no_query(reply):
    assert extract_code(reply) is None


@pytest.mark.parametrize(
    "code",
    [
        f'def run(db):\n    return db.sql("""\n{QUERY}""")\n',
        f'def run(db):\n    return db.sql("""\n{QUERY}"""\n',
        "select = df[df.a > 1]\nselect.mean()\n",
        "from numpy import mean\nmean(df.a)\n",
        "with pd.option_context('a', 1) as (b):\n    df.mean()\n",
    ],
)
def test_python_stays_python(code):
    assert extract_code(code) == extract_code(f"```python\n{code}```\nIn SQL:\n```sql\n{QUERY}```") == code
