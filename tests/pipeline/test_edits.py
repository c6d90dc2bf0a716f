"""Code gives the answer that it would have given as written, and every edit to it is listed."""

import json
from pathlib import Path

import pytest

from tests.support.in_process import sandbox as sandbox
from tests.support.shared_data import SHARED_DATA, needs_shared_data
from tests.verify.test_checks import failed, tool
from toolkiln import Kiln
from toolkiln.cli.replies import print_reply
from toolkiln.running import reply_text

NUMPY = "Added the missing import of numpy."


@pytest.fixture
def samples(tmp_path):
    path = tmp_path / "samples.csv"
    rows = [
        'Mrs Ada,SHH,"[a, b]",1,1.25,2',
        "Miss Bea,SHH,[],2,,4",
        "Mr Cy,Shh,[],3,2.5,6",
        "Mrs Di,Wnt,[],4,,8",
        "Dr Ed,SHH,[a],10,4.126,20",
    ]
    path.write_text("\n".join(["name,gene,tags,pop,fee,weight", *rows]) + "\n")
    return path


@pytest.mark.parametrize(
    ("question", "body", "right"),
    [
        ("How many have empty tags?", "return df['tags'].value_counts().get('[]', 0)", 3),
        ("How many names match (Mrs|Miss)?", "return df['name'].str.contains('(Mrs|Miss)').sum()", 3),
        ("Total weight of the gene SHH", "return df[df['gene'] == 'SHH']['weight'].sum()", 26),
        ("How many distinct genes are there?", "return df['gene'].nunique()", 3),
        ("Mean fee, to the penny", "return round(df['fee'].mean(), 2)", 2.63),
        ("What is the population standard deviation?", "return df['pop'].std()", 12.5**0.5),
        ("Population variance of weight", "return df['weight'].var(ddof=0)", 40),
    ],
)
def test_right_code_is_confirmed_with_its_own_answer(kiln, ollama, samples, question, body, right):
    ollama.script(tool(body))
    reply = kiln.generate(question, samples)
    assert reply.result.values == {"value": pytest.approx(right)}
    assert (failed(reply), reply.verification) == ([], "confirmed")


def test_no_rows_are_dropped_to_define_a_statistic(kiln, ollama, samples):
    ollama.script(tool("return {'rows': len(df), 'r': stats.pearsonr(df['fee'], df['weight'])[0]}"))
    reply = kiln.generate("Count the rows, and correlate fee and weight", samples)
    assert (reply.result.values, reply.verification) == ({"rows": 5, "r": None}, "unconfirmed")
    assert "for that statistic alone" in ollama.code_requests[1]["messages"][-1]["content"]


def test_a_value_in_another_case_is_not_taken_for_the_one_in_the_table(kiln, samples):
    code = tool("return (df['gene'] == 'WNT').sum()")
    assert failed(kiln.generate("Count the gene WNT", samples, code=code)) == ["filter values exist"]
    assert kiln.generate("Count the gene WNT", samples, code=code, expected=4).status == "rejected"
    assert kiln.generate("Count the gene WNT", samples, code=code, expected=0).result.values == {"value": 0}


OVER = "def run(df):\n    return df['age'].isin(AGES).sum()\n"
COUNT = "def run(df):\n    return df['age'].count()\n"
LOAD = "df = pd.read_csv('people.csv')\n"


@pytest.mark.parametrize(
    ("code", "right"),
    [
        (f"AGES = [23]\nAGES.append(45)\n{OVER}", 2),
        (f"AGES = [23]\nAGES += [45, 52]\n{OVER}print(run(df))", 3),
        (f"AGES = []\nfor age in range(30):\n    AGES.append(age)\n{OVER}{LOAD}print(run(df))", 3),
        ("TOP = 30\ndef run(df):\n    return len(df.query('age < @TOP'))\nprint(run(df))", 3),
        (f"{COUNT}if __name__ == '__main__':\n    {LOAD}    n = run(df)\n    print(f'It is {{n}}')", 12),
        (f"{COUNT}data = {{'age': [1, 2]}}\ndf = pd.DataFrame(data)\nprint(run(df))", 12),
        (f"{COUNT.replace('run', 'answer')}{LOAD}print(answer(df))", 12),
        ("def young(df):\n    return df[df['age'] < 30]\nprint(len(young(df)))", 3),
        ("def rest(df):\n    return df[1:]\nx = rest(df)\nx = rest(x)\nx['age'].count()", 10),
        ("max = 30\ndef young(age):\n    return age < max\nprint(df['age'].map(young).sum())", 3),
        (f"import pandas as pd\nif __name__ == '__main__':\n    {LOAD}    print(df['age'].count())", 12),
    ],
)
def test_a_reply_made_a_tool_keeps_every_line_that_counts(kiln, ollama, people, code, right):
    ollama.script(f"```python\n{code}\n```")
    result = kiln.generate("Work it out from age", people).result
    assert (result.values, result.stdout) == ({"value": right}, "")


@pytest.mark.parametrize(
    "code",
    [
        f"{COUNT}{LOAD}df = df[df['age'] < 30]\nprint(run(df))",
        f"{COUNT}print(run(df[df['age'] < 30]))",
        f"{COUNT}print(run(df) / 12)",
        "def run(df, top=99):\n    return (df['age'] < top).sum()\nprint(run(df, 30))",
        "df = pd.read_csv('people.csv', nrows=3)\nprint(df['age'].count())",
        f"df = df[df['age'] < 30]\n{LOAD}print(df['age'].count())",
        "n = 0\ndef add():\n    global n\n    n += 1\nadd()\nprint(df['age'].count() + n)",
    ],
)
def test_a_reply_that_would_lose_a_step_goes_back_to_the_model(kiln, ollama, people, code):
    ollama.script(f"```python\n{code}\n```")
    assert kiln.generate("Work it out from age", people).status == "rejected"


def test_a_further_table_does_not_replace_a_variable_of_its_name(kiln, ollama, people):
    ollama.script("other = [23]\ndef run(df):\n    return df['age'].isin(other).sum()")
    assert failed(kiln.generate("Work it out from age", people, tables={"other": people})) == ["signature"]


def test_every_edit_is_listed_wherever_the_reply_is_shown(kiln, ollama, people, capsys):
    ollama.script(f"```python\n{LOAD}print(np.median(df['age']))\n```")
    reply = kiln.generate("Median age", people)
    assert reply.structured()["edits"] == [
        "Made the script the function `run`.",
        "Left out pd.read_csv('people.csv'), since `df` is handed to the tool.",
        "Returned the value of the last line.",
        NUMPY,
        "Rewrote the code to take the new parameters `column`, and checked that the result is the same.",
        "Added the tool's description as a docstring.",
    ]
    assert json.loads(Path(reply.record_path).read_text())["edits"] == reply.edits
    assert f"- {NUMPY}" in reply_text(reply)
    print_reply(reply)
    assert f"Edit to the code: {NUMPY}" in capsys.readouterr().out


def test_code_that_needs_no_edit_is_stored_as_it_came(kiln, people):
    code = "def run(df):\n    return len(df)  # All of them.\n"
    reply = kiln.generate("Count the rows", people, code=code)
    assert (reply.code, reply.edits) == (code, [])
    assert "Edits" not in reply_text(reply)


def test_a_rejected_reply_lists_the_edits_to_the_code_that_it_shows(kiln, people):
    reply = kiln.generate("Median age", people, code=tool("return np.median(df['years'])"))
    assert (reply.status, reply.edits) == ("rejected", [NUMPY])


def test_a_hand_edit_reports_what_checking_it_changed(kiln, people):
    name = kiln.generate("Work it out", people, code=tool("return len(df)")).tool.name
    kiln._services.registry.get(name).path.write_text(tool("return np.size(df)"))
    reply = kiln.run(name, people)
    assert (reply.tool.version, reply.edits) == (2, [NUMPY])


@pytest.mark.slow
@needs_shared_data
def test_right_solutions_give_the_same_answer_as_when_run_as_written(confined):
    with Kiln(sandbox=confined) as kiln:
        for pair in map(json.loads, (SHARED_DATA / "pairs.jsonl").read_text().splitlines()):
            path, code = SHARED_DATA / "tables" / pair["file"], pair["right_code"]
            written = kiln.run_code(f"{code}\nrun(df)", path).result
            made = kiln.generate(pair["question"], path, code=code, reuse=False).result
            assert made is not None, pair["question"]
            assert made.values == written.values
            assert [(t.columns, t.rows) for t in made.tables] == [(t.columns, t.rows) for t in written.tables]
