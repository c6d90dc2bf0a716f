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
