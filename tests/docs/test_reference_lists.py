"""The reference pages' tables, compared with what the product has. tests/cli does the command line."""

import inspect
import json
import re

import pytest
import yaml
from pydantic import BaseModel

from tests.test_docs import ROOT
from toolkiln import Kiln, errors, kit
from toolkiln.llm.private.defaults import DEFAULTS
from toolkiln.pipeline.state import ToolGeneratorState
from toolkiln.server.tool_list import BUILT_IN_TOOLS
from toolkiln.settings import load_settings
from toolkiln.tools.data import ReadOptions
from toolkiln.tools.reply import Reply
from toolkiln.tools.result import Result


def tables(page, header):
    """The rows, as lists of cells, of each table whose header starts so."""
    text = (ROOT / "docs" / page).read_text(encoding="utf-8")
    found = re.findall(rf"^\| {re.escape(header)}.*\n.*\n((?:\|.*\n)+)", text, re.MULTILINE)
    return [[[cell.strip() for cell in row.split("|")[1:-1]] for row in each.splitlines()] for each in found]


def code_in(cell):
    return re.findall(r"`(.+?)`", cell)


def names_in(*found):
    return sorted(name for table in found for row in table for name in code_in(row[0]))


def values_of(section, prefix=""):
    for name, value in section:
        if isinstance(value, BaseModel):
            yield from values_of(value, f"{prefix}{name}.")
        else:
            yield prefix + name, value


def test_every_setting_is_listed_once_with_its_default(home, monkeypatch):
    monkeypatch.delenv("TOOLKILN_LLM__BASE_URL")
    settings = load_settings()
    real = {key: value for key, value in values_of(settings) if "." in key}
    # An unset path stands for a place in the home.
    renamed = {"paths.registry": "registry_listing", "logging.file": "log_file"}
    for key in [key for key in real if key.startswith("paths.") or key in renamed]:
        path = getattr(settings, renamed.get(key, key.removeprefix("paths.")))
        real[key] = path.relative_to(settings.home).as_posix()

    found = tables("settings.md", "Key | Default")
    assert names_in(*found) == sorted(real)
    written = {key: row[1] for table in found for row in table for key in code_in(row[0])}
    fewest, most = map(int, re.findall(r"\d+", written.pop("sandbox.max_workers")))
    for cores, workers in ((1, fewest), (100, most)):
        monkeypatch.setattr("os.cpu_count", lambda cores=cores: cores)
        assert load_settings().sandbox.max_workers == workers
    for key, cell in written.items():
        text = re.sub(r"(?<=\d),", "", cell.strip("`"))
        assert (None if text == "Unset" else yaml.safe_load(text)) == real[key], key


@pytest.mark.parametrize(
    "tool", [tool for tool in BUILT_IN_TOOLS if not tool.for_the_view], ids=lambda tool: tool.name
)
def test_each_built_in_tool_is_listed_with_its_arguments(tool):
    (listed,), (shared,) = tables("mcp.md", "Tool | Arguments"), tables("mcp.md", "Argument | Meaning")
    (cell,) = [row[1] for row in listed if row[0] == f"`{tool.name}`"]
    of_a_table = " ".join(f"`{name}?`" for name in names_in(shared[:4]))

    def as_written(name, field):
        if field.is_required():
            return name
        return f"{name}?" if field.default in (None, "") else f"{name}={json.dumps(field.default)}"

    real = [as_written(name, field) for name, field in tool.arguments.model_fields.items()]
    assert sorted(code_in(cell.replace("*table*", of_a_table))) == sorted(real)


def test_no_other_tool_is_listed():
    assert set(names_in(*tables("mcp.md", "Tool |"))) <= {tool.name for tool in BUILT_IN_TOOLS}


@pytest.mark.parametrize(
    ("page", "header", "fields"),
    [
        ("tables.md", "Key | Value", [*ReadOptions.model_fields]),
        ("results.md", "Field | Holds", [*Result.model_fields]),
        # The server adds the last two.
        ("mcp.md", "Field | Meaning", [*Reply.model_fields, "next_call", "resources"]),
    ],
    ids=["read options", "result", "reply"],
)
def test_every_field_is_listed(page, header, fields):
    assert names_in(*tables(page, header)) == sorted(fields)


def test_every_field_of_the_graph_is_listed():
    _, *others = tables("langgraph.md", "Field | Holds")  # The first is of the parent's state.
    found = names_in(*others, *tables("langgraph.md", "`ToolGeneratorState`"))
    assert found == sorted(ToolGeneratorState.__annotations__)


def test_the_methods_take_the_arguments_shown():
    for call in names_in(*tables("python.md", "Method |")):
        name, *shown = re.findall(r"(?<![=\w])[a-z_]+", call)
        real = inspect.signature(getattr(Kiln, name)).parameters
        before_star = re.findall(r"(?<![=\w])[a-z_]+", call.partition("*")[0])[1:]
        assert set(shown) <= set(real), name
        assert list(real)[1 : len(before_star) + 1] == before_star, name


def test_every_error_is_listed():
    real = {name for name in vars(errors) if name.endswith("Error")} - {"ToolkilnError"}
    assert set(names_in(*tables("python.md", "Class |"))) == real


def test_every_kit_function_is_listed_with_its_defaults():
    real = []
    for name in set(kit.__all__) - {"KitResult", "fonts"}:
        parameters = inspect.signature(getattr(kit, name)).parameters.values()
        # The page describes these two once, for all calls.
        own = [
            each.replace(annotation=each.empty) for each in parameters if each.name not in ("alpha", "labels")
        ]
        real.append(name + str(inspect.Signature(own)).replace("'", '"'))
    listed = [*tables("kit.md", "Call | Further values"), *tables("kit.md", "Call | Returns")]
    assert names_in(*listed) == sorted(real)


def test_the_default_models_are_listed_in_their_order():
    (listed,) = tables("model-servers.md", "Model, at")
    written = [(*code_in(row[0]), int(re.match(r"\d*", row[2])[0] or 0)) for row in listed]
    assert written == [(each.model.name, each.needs_gib) for each in DEFAULTS]
