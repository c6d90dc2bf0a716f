"""The manual's links, commands, settings and examples, checked against the product."""

import operator
import re
import shlex
from pathlib import Path
from typing import Annotated, TypedDict

import pandas as pd
import pytest
import typer
from langchain_core.messages import AIMessage
from langgraph.graph import START, StateGraph
from scipy import stats

from toolkiln import Kiln
from toolkiln.cli.commands import COMMANDS, build_app
from toolkiln.settings import load_settings

ROOT = Path(__file__).parents[1]
PAGES = [
    "README.md",
    "CHANGELOG.md",
    "CONTRIBUTING.md",
    *sorted(page.relative_to(ROOT).as_posix() for page in ROOT.glob("docs/**/*.md")),
]
FENCED = re.compile(r"^```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)


def blocks(page, language):
    found = FENCED.findall((ROOT / page).read_text(encoding="utf-8"))
    return [body for named, body in found if named == language]


def prose(path):
    return FENCED.sub("", path.read_text(encoding="utf-8"))


def anchors(path):
    headings = re.findall(r"^#+ (.+)$", prose(path), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def documented_commands():
    for page in PAGES:
        for block in blocks(page, "sh"):
            yield from (line for line in block.splitlines() if line.startswith("toolkiln "))


@pytest.mark.parametrize("page", PAGES)
def test_links_lead_somewhere(page):
    path = ROOT / page
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose(path)):
        linked = path.parent / target if target else path
        assert linked.exists(), target
        assert not anchor or anchor in anchors(linked), f"{target}#{anchor}"


def test_the_architecture_page_names_real_files_and_every_package():
    page, source = (ROOT / "docs" / "architecture.md").read_text(encoding="utf-8"), ROOT / "src" / "toolkiln"
    assert [name for name in re.findall(r"`(\w+/[\w/.]*)`", page) if not (source / name).exists()] == [
        "src/toolkiln/"
    ]
    layers = blocks("docs/architecture.md", "")[0].split()
    assert {path.stem for path in source.glob("[a-z]*") if path.suffix in ("", ".py")} <= set(layers)


@pytest.fixture(scope="module")
def commands():
    return typer.main.get_command(build_app(list(COMMANDS))).commands


@pytest.mark.parametrize("line", list(documented_commands()))
def test_commands_have_the_flags_shown(commands, line):
    _, name, *words = shlex.split(line, comments=True)
    known = {flag for option in commands[name].params for flag in [*option.opts, *option.secondary_opts]}
    assert {word for word in words if word.startswith("-")} <= known


@pytest.mark.parametrize(
    "config", [block for page in PAGES for block in blocks(page, "yaml") if not block.startswith("format:")]
)
def test_settings_load(home, monkeypatch, config):
    monkeypatch.delenv("TOOLKILN_LLM__BASE_URL")
    defaults = load_settings()
    (home / "config.yaml").write_text(config, encoding="utf-8")
    assert load_settings() != defaults


def test_the_python_example(sandbox, people, monkeypatch, capsys):
    example, _ = blocks("docs/python.md", "python")
    monkeypatch.chdir(people.parent)
    exec(example.replace("Kiln()", "Kiln(sandbox=sandbox)"), {"sandbox": sandbox})
    assert capsys.readouterr().out.startswith("promoted confirmed\n26.57")


def test_the_example_of_a_check(sandbox, people):
    _, example = blocks("docs/python.md", "python")
    names = {"sandbox": sandbox}
    exec(example.replace("Kiln(", "Kiln(sandbox=sandbox, "), names)
    with names["kiln"] as kiln:
        reply = kiln.generate("What is the mean bmi?", people, code="def run(df):\n    return df.bmi.mean()")
    assert reply.status == "rejected" and "may not be used" in reply.reason


def test_the_kit_example(people):
    (example,) = blocks("docs/kit.md", "python")
    table = pd.read_csv(people)
    names = {"df": table}
    exec(example, names)
    groups = [charges for _, charges in table.groupby("region")["charges"]]
    assert names["result"].p_value == pytest.approx(stats.f_oneway(*groups).pvalue)
    assert len(names["result"].posthoc) == 3


def test_the_lifting_example(sandbox, people):
    before, after = blocks("docs/reuse.md", "python")
    comment, code = before.split("\n", 1)
    with Kiln(sandbox=sandbox) as kiln:
        made = kiln.generate(comment.removeprefix("# "), people, code=code)
        assert kiln.inspect(made.tool.name).source == after
        result = kiln.run(made.tool.name, people, {"column": "charges", "threshold": 60}).result
    assert result.values == {"mean_charges": 8200.375}


class Parent(TypedDict, total=False):
    instruction: str
    dataset_path: str
    messages: Annotated[list, operator.add]
    final_artifacts: dict


@pytest.mark.slow
def test_the_langgraph_examples(ollama, people, monkeypatch, capsys):
    node, tool_node, streaming, without_graph = blocks("docs/langgraph.md", "python")
    monkeypatch.chdir(people.parent)
    ollama.script("def run(df):\n    return df['age'].mean()")
    names = {}
    exec(node, names)
    assert capsys.readouterr().out.startswith("{'value': 42.83")

    exec(streaming, names)
    assert capsys.readouterr().out.startswith("profile ")

    exec(without_graph, names)
    assert names["parent"]["tool_transcript"][-2]["output"]["values"] == {"value": pytest.approx(514 / 12)}

    graph = StateGraph(Parent).add_edge(START, "tools")
    exec(tool_node, names | {"graph": graph})
    call = AIMessage("", tool_calls=[{"name": "code_executor", "args": {"code": "len(df)"}, "id": "1"}])
    assert "The result is 12." in graph.compile().invoke({"messages": [call]})["messages"][-1].content
