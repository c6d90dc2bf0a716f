"""Definitions, verdicts, `toolkiln test` and folders of tools."""

import json

import pytest

from tests.cli.running import toolkiln
from tests.support.in_process import sandbox as sandbox
from toolkiln import Kiln
from toolkiln.errors import InputError

pytestmark = pytest.mark.slow

GROSS, NET = "SELECT sum(sales) FROM df", "SELECT sum(sales - discount) FROM df"
QUESTION = "What is the total revenue?"


@pytest.fixture
def march(tmp_path):
    (path := tmp_path / "march.csv").write_text(
        "region,sales,discount\nnorth,100,10\nwest,250,20\nwest,40,5\n"
    )
    return path


@pytest.fixture
def april(tmp_path):
    (path := tmp_path / "april.csv").write_text("region,sales,discount\nnorth,90,1\nwest,200,2\nwest,70,4\n")
    return path


@pytest.fixture
def other(sandbox, tmp_path):
    with Kiln(tmp_path / "other", sandbox=sandbox) as opened:
        yield opened


def value(reply):
    (found,) = reply.result.values.values()
    return found


def prompts(ollama):
    return [json.dumps(request["messages"]) for request in ollama.code_requests]


def files_in(folder):
    return {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_a_definition_reaches_every_prompt_and_outdates_a_tool(kiln, ollama, march, april, people):
    kiln.generate(QUESTION, march, code=GROSS, name="old")
    kiln.generate("What is the total of sales?", march, code=GROSS + " -- gross", name="gross")
    found = kiln.define(march, {"revenue": "sales less discount", "churn": "left us"})
    assert (found.outdated, kiln.define(people, {}).terms) == (["old"], {})

    stale = kiln.run("old", april)
    assert (value(stale), "may be outdated" in stale.result.warnings[0]) == (360, True)
    assert kiln.generate("What is the total of sales?", april).status == "reused"
    ollama.script(NET)
    reply = kiln.generate(QUESTION, april)
    assert (reply.status, value(reply), reply.definitions) == (
        "promoted",
        353,
        {"revenue": "sales less discount"},
    )
    assert reply.result.warnings == [] and len(prompts(ollama)) > 1
    assert all(r"\"sales less discount\"" in text and "left us" not in text for text in prompts(ollama))
    assert kiln.generate(QUESTION, march).status == "reused"

    kiln.define(april, {"tests": "leave out region north"})
    assert kiln.generate("What is the total of sales?", april).status == "promoted"


def test_an_approval_holds_for_one_version(kiln, ollama, march, april):
    kiln.generate("What is the gross revenue?", march, code=GROSS, name="revenue_gross")
    kiln.generate(QUESTION, march, code=NET, name="net")
    assert kiln.run("net", april).approved is None
    kiln.review("net", "right", "As in the books", via="cli")
    approved = kiln.run("net", april).structured()["approved"]
    assert (approved["via"], approved["note"], approved["at"][:2]) == ("cli", "As in the books", "20")
    assert [tool.name for tool in kiln.list_tools("gross revenue").tools] == ["net", "revenue_gross"]

    ollama.script("SELECT max(sales - discount) FROM df")
    kiln.generate("What is the highest revenue?", april)
    assert "sum(sales - discount)" in prompts(ollama)[0]
    assert kiln.generate(QUESTION, march, code=GROSS, name="net").approved is None


def test_an_answer_that_was_judged_wrong_does_not_come_back(kiln, ollama, march):
    name = kiln.generate(QUESTION, march, code=GROSS).tool.name
    kiln.review(name, "wrong", "Take the discount off")
    assert "judged wrong" in kiln.run(name, march).result.warnings[0]
    assert "judged wrong" in kiln.generate(QUESTION, march, code=GROSS).reason

    ollama.script("def run(df):\n    return df['sales'].sum()", NET)
    reply = kiln.generate(QUESTION, march)
    assert (reply.status, value(reply)) == ("promoted", 355)
    assert all("Take the discount off" in text for text in prompts(ollama))


def test_a_tool_that_is_judged_wrong_is_listed_as_confirmed_nowhere(kiln, home, march):
    def labels():
        found = kiln.inspect("gross")
        (entry,) = json.loads((home / "registry.json").read_text())["tools"]
        listed = [found, found.tool, *found.versions, *kiln.list_tools().tools, kiln.run("gross", march)]
        return {entry["verification"], *(each.verification for each in listed)}

    kiln.generate(QUESTION, march, code=GROSS, expected=390, name="gross")
    assert labels() == {"confirmed"}
    kiln.review("gross", "wrong")
    assert labels() == {"unconfirmed"}
    kiln.review("gross", "right")
    assert labels() == {"confirmed"}


@pytest.mark.parametrize("name", [None, "takings"])
@pytest.mark.parametrize("told_by", ["verdict", "definition"])
def test_a_correction_that_reads_another_column_replaces_the_tool(kiln, march, name, told_by):
    name = kiln.generate(QUESTION, march, code=GROSS, name=name).tool.name
    if told_by == "verdict":
        kiln.review(name, "wrong", "Take the discount off")
    else:
        kiln.define(march, {"revenue": "sales less discount"})
    corrected = kiln.generate(QUESTION, march, code=NET)
    assert (corrected.tool.name, corrected.replaced.version) == (name, 1)
    assert (value(kiln.run(name, march)), kiln.list_tools().total) == (355, 1)


def test_a_verdict_leaves_the_same_words_on_an_unrelated_table_to_another_tool(kiln, march, people):
    name = kiln.generate(QUESTION, march, code=GROSS).tool.name
    kiln.review(name, "wrong")
    assert kiln.generate(QUESTION, people, code="SELECT sum(charges) FROM df").tool.name != name


def test_retired_code_comes_back_with_a_word(kiln, march):
    kiln.generate(QUESTION, march, code=GROSS, name="first")
    kiln.retire("first")
    (warning,) = kiln.generate(QUESTION, march, code=GROSS, name="second").result.warnings
    assert "first (version 1), which was retired" in warning


def test_each_turn_of_a_loop_keeps_its_own_figure_among_the_steps_that_differ(kiln, march):
    loop = "def run(df):\n    return {r: df[df.region == r].sales.sum() for r in df.region.unique()}"
    (other,) = kiln.generate("Sales by region", march, code=loop, check=NET).alternatives
    assert [step.split()[-1] for step in other.own_steps if step.startswith("Took")] == ["100", "290"]


def test_months_of_zoned_times_are_the_same_in_both_languages(kiln, tmp_path):
    rows = [f"2025-0{1 + n % 3}-1{n % 9}T08:00:00Z,{n * n}" for n in range(12)]
    (path := tmp_path / "zoned.csv").write_text("\n".join(["time,sales", *rows]))
    code = (
        "def run(df):\n    months = df.time.dt.to_period('M')\n"
        "    return {month: df.sales[months == month].sum() for month in df.time.dt.to_period('M').unique()}"
    )
    check = "SELECT date_trunc('month', time) AS month, sum(sales) FROM df GROUP BY 1"
    reply = kiln.generate("Total sales by month of time", path, code=code, check=check)
    assert (reply.verification, reply.result.warnings) == ("confirmed", [])
    assert "Kept one row for each calendar month of time" in [step.text for step in reply.result.steps]


@pytest.mark.parametrize(("reading", "answer"), [(1, 360), (2, 353)])
def test_a_choice_between_readings_is_one_call_and_is_kept(kiln, march, april, reading, answer):
    reply = kiln.generate(QUESTION, march, code=GROSS, check=NET)
    (other,) = reply.alternatives
    assert (other.own_steps, other.steps) == (
        ["Took the sum of sales"],
        ["Took the sum of (sales − discount)"],
    )
    assert other.choose == {"name": reply.tool.name, "verdict": "right", "reading": 2}
    kiln.review(reply.tool.name, "right", reading=reading)
    again = kiln.generate(QUESTION, april)
    assert (again.status, value(again), again.approved is not None) == ("reused", answer, True)


def test_approved_tools_test_themselves(kiln, march, monkeypatch):
    def outcome():
        (found,) = kiln.test()
        return found.outcome, found.detail

    code = "import numpy as np\ndef run(df, unused=1):\n    return np.std(df['sales'].to_numpy())\n"
    kiln.generate("Spread", march, code=code, name="spread")
    assert kiln.test() == []
    kiln.review("spread", "right")
    assert outcome() == ("passed", "")

    source = kiln.get_tool("spread").path
    source.write_text(code + "# A remark.\n")
    assert outcome()[0] == "passed"
    source.write_text(code.replace("())", "(), ddof=1)"))
    assert outcome()[0] == "answer_changed" and "88.3176" in outcome()[1] and "108.166" in outcome()[1]
    kiln.run("spread", march)  # The edit becomes version 2.
    assert outcome()[0] == "answer_changed" and "Version 1 was approved" in outcome()[1]
    kiln.rollback("spread")

    march.write_text(march.read_text() + "west,1,1\n")
    assert outcome()[0] == "input_changed"
    monkeypatch.setattr("toolkiln.app.kiln.Kiln", lambda: kiln)
    monkeypatch.setattr(kiln, "close", lambda: None)
    assert toolkiln("test").code == 4
    assert toolkiln("review", "spread", "right", "--data", march).code == toolkiln("test").code == 0
    source.write_text(code.replace("std", "var"))
    assert toolkiln("test").code == 1
    march.unlink()
    assert outcome()[0] == "input_missing"


def test_a_library_that_changes_an_answer_fails_the_test(tmp_path, march, monkeypatch):
    """A package beside the product stands in for one that is upgraded."""
    import sysconfig
    from pathlib import Path

    library = Path(sysconfig.get_path("purelib")) / "toolkiln_test_rates.py"
    code = "import toolkiln_test_rates as rates\ndef run(df):\n    return df['sales'].sum() * rates.VAT"
    monkeypatch.setenv("TOOLKILN_SANDBOX__STATIC_POLICY", "false")
    try:
        library.write_text("VAT = 0.2\n")
        with Kiln() as kiln:
            kiln.review(kiln.generate("Tax", march, code=code).tool.name, "right")
        assert toolkiln("test").code == 0
        library.write_text("VAT = 0.25\n")
        changed = toolkiln("test")
    finally:
        library.unlink()
    assert (changed.code, "Approved: value = 78. Now: value = 97.5." in changed.out) == (1, True)


def test_a_folder_is_stable_and_importing_it_again_changes_nothing(kiln, other, march, tmp_path):
    (rates := tmp_path / "rates.csv").write_text("region,rate\nnorth,2\nwest,3\n")
    kiln.define(march, {"revenue": "sales less discount"})
    kiln.generate(
        QUESTION,
        march,
        code="def run(df):\n    return (df['sales'] - df['discount']).sum()",
        check=NET,
        name="net",
    )
    kiln.generate(
        "Rated",
        march,
        code="SELECT sum(sales * rate) FROM df JOIN rates USING (region)",
        name="rated",
        tables={"rates": rates},
    )
    kiln.review("net", "right", "Checked")
    kiln.export_folder(folder := tmp_path / "shared")
    written = files_in(folder)
    assert set(written) == {
        "toolkiln.yaml",
        "definitions.yaml",
        *(f"tools/{n}.{e}" for n in ("net", "rated") for e in ("py", "yaml")),
    }
    assert not any(word in text for text in written.values() for word in (b"north", b"355", bytes(tmp_path)))
    kiln.run("net", march)
    kiln.export_folder(folder)
    assert files_in(folder) == written
    assert {report.status for report in kiln.import_tools(folder)} == {"present"}

    assert {report.status for report in other.import_tools(folder)} == {"imported"}
    reply = other.run("net", march)
    assert (reply.approved, reply.exporter["approved"]["note"], reply.exporter["verification"]) == (
        None,
        "Checked",
        "confirmed",
    )
    assert (reply.verification, reply.result.warnings) == ("unconfirmed", [])
    assert [found.outcome for found in other.test()] == ["passed"]
    assert other.run("net", march).approved.note == "Checked"
    assert {report.status for report in other.import_tools(folder, march, tables={"rates": rates})} == {
        "present"
    }
    assert other.list_tools().total == 2


def test_tools_with_one_table_and_with_two_are_checked_on_import(kiln, other, march, tmp_path):
    (rates := tmp_path / "rates.csv").write_text("region,rate\nnorth,2\nwest,3\n")
    code = "def run(df, rates):\n    return df.merge(rates, on='region')['rate'].sum()"
    kiln.generate("Rated", march, code=code, name="rated", tables={"rates": rates})
    kiln.generate(QUESTION, march, code=NET, name="net")
    kiln.review("rated", "right")
    kiln.export_tools(None, tmp_path / "tools.json")
    reports = other.import_tools(tmp_path / "tools.json", march, tables={"rates": rates})
    assert [(report.status, "Checked on" in report.detail) for report in reports] == [("imported", True)] * 2

    kiln.export_folder(tmp_path / "all", with_data=True)
    march.unlink()
    with Kiln(tmp_path / "third", sandbox=kiln._services.sandbox) as third:
        third.import_tools(tmp_path / "all")
        assert third.inspect("rated").approved is not None


def test_an_export_cannot_name_a_file_outside_its_folder(kiln, other, march, tmp_path):
    kiln.generate(QUESTION, march, code=NET, name="net")
    kiln.export_folder(folder := tmp_path / "shared", with_data=True)
    metadata = folder / "tools" / "net.yaml"
    metadata.write_text(
        metadata.read_text().replace("file: ", "file: ../../../").replace("/march", "/../march")
    )
    (report,) = other.import_tools(folder)
    assert (report.status, "leads out" in report.detail) == ("refused", True)
    with pytest.raises(InputError, match="no export"):
        other.import_tools(tmp_path)


def test_a_tool_is_not_reused_for_a_column_that_has_another_unit(kiln, ollama, march):
    kiln.define(march, {"discount": "in cents; report euros"})
    code = "def run(df, column: str = 'sales'):\n    return df[column].sum()"
    kiln.generate("What is the total of sales?", march, code=code, name="total")
    (warning,) = kiln.run("total", march, {"column": "discount"}).result.warnings
    assert "definition of 'discount'" in warning

    ollama.script("SELECT sum(discount) / 100 FROM df")
    reply = kiln.generate("What is the total of discount?", march)
    assert (reply.status, value(reply)) == ("promoted", 0.35)


def test_a_verdict_reaches_the_same_question_with_another_value(kiln, ollama, march):
    code = "def run(df, region: str = 'west'):\n    return df[df['region'] == region]['sales'].sum()"
    kiln.generate("What is the revenue in the west region?", march, code=code, name="regional")
    kiln.review("regional", "wrong", "Take the discount off")
    question = "What is the revenue in the north region?"
    repeated = kiln.generate(question, march, code=GROSS + " WHERE region = 'north'")
    assert any("judged wrong" in check.detail for check in repeated.checks if not check.passed)

    ollama.script(NET + " WHERE region = 'north'")
    assert value(kiln.generate(question, march)) == 90
    assert "Take the discount off" in prompts(ollama)[0]


@pytest.mark.parametrize(
    ("answer", "edit"),
    [
        ("return df['sales'].sum() * 1e7 + 0.25", ("0.25", "0.26")),
        ("return df.plot.bar(x='region', y='sales').figure", (".bar(", ".barh(")),
    ],
)
def test_a_cent_in_billions_and_another_chart_are_changed_answers(kiln, march, answer, edit):
    kiln.generate("Sales", march, code=f"def run(df):\n    {answer}\n", name="sales")
    kiln.review("sales", "right")
    assert [found.outcome for found in kiln.test()] == ["passed"]
    source = kiln.get_tool("sales").path
    source.write_text(source.read_text().replace(*edit))
    assert [found.outcome for found in kiln.test()] == ["answer_changed"]


def test_an_export_keeps_what_others_put_in_the_folder(kiln, other, march, tmp_path):
    kiln.define(march, {"revenue": "sales less discount"})
    kiln.review(kiln.generate(QUESTION, march, code=NET, name="net").tool.name, "right")
    kiln.export_folder(folder := tmp_path / "shared", with_data=True)
    terms, code = folder / "definitions.yaml", folder / "tools" / "net.py"
    terms.write_text(terms.read_text() + "      code: 007  # As finance has it\n")
    code.write_text(code.read_text().replace("sales - discount", "sales + discount"))
    edited = files_in(folder)
    kiln.export_folder(folder)
    assert files_in(folder) == edited

    (report,) = (found for found in other.import_tools(folder) if found.name == "net")
    reply = other.run("net", march)
    assert ("edited after the export" in report.detail, value(reply), reply.approved) == (True, 425, None)
    assert other.define(march, {}).terms["code"] == "007"


def test_an_exporters_later_verdict_ends_their_approval(kiln, other, march, tmp_path, monkeypatch):
    kiln.review(kiln.generate(QUESTION, march, code=NET, name="net").tool.name, "right")
    kiln.export_folder(folder := tmp_path / "shared", with_data=True)
    other.import_tools(folder)
    assert other.generate(QUESTION, march).approved is not None

    monkeypatch.setattr("toolkiln.app.reviews.now", lambda: "2999-01-01T00:00:00+00:00")
    kiln.review("net", "wrong", "Refunds must come off")
    kiln.export_folder(folder)
    other.import_tools(folder)
    reply = other.run("net", march)
    assert (reply.approved, reply.exporter["judged_wrong"]["note"]) == (None, "Refunds must come off")


def test_code_that_ignores_a_definition_is_repaired_or_doubted(kiln, ollama, march):
    kiln.define(march, {"revenue": "sales less discount"})
    ollama.script(GROSS, NET)
    assert value(kiln.generate(QUESTION, march)) == 355
    assert r"names \"discount\", which the code never reads" in prompts(ollama)[1]
    ollama.script("SELECT max(sales) FROM df")
    reply = kiln.generate("What is the highest revenue?", march)
    assert [check.name for check in reply.checks if not check.passed] == ["follows the definitions"]
