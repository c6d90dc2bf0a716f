"""Shows a reply in the terminal: the answer first, then its warnings and how far to trust it."""

import json
from collections.abc import Sequence
from typing import Any

from rich.text import Text

from toolkiln.cli.grids import Grid, cell_text
from toolkiln.cli.terminal import fail, literal, show
from toolkiln.running.text import standing, syntax_of, witnesses_text
from toolkiln.tools.reply import Reply
from toolkiln.tools.result import Result
from toolkiln.tools.tool import Check, Evidence, Testimony, Verification
from toolkiln.wording import command_line, is_page, printable

MOST_ROWS = 50


def print_reply(reply: Reply, *, with_code: bool = False) -> None:
    if reply.status in ("rejected", "cancelled"):
        fail(reply.reason or f"The generation was {reply.status}.")
    if reply.question:
        labelled("Full question", reply.question)
    if with_code and reply.code:
        print_code(reply.code)
        show()
    if reply.result:
        print_result(reply.result)
    for number, other in enumerate(reply.alternatives, start=2):
        labelled("Another solution disagrees", other.summary, "yellow")
        labelled("Only reading 1", " → ".join(other.own_steps) or "no step")
        labelled(f"Only reading {number}", " → ".join(other.steps) or "no step")
        if with_code:
            print_code(other.code)
        if reply.tool:
            labelled("To keep it", f"toolkiln review {reply.tool.name} right --reading {number}")
    if reply.alternatives and reply.tool:
        labelled("If none is right", f"toolkiln review {reply.tool.name} wrong --note TEXT, and ask again")
    failed = [check for check in reply.checks if not check.passed]
    print_checks([check for check in failed if not (check.detail and check.detail in (reply.reason or ""))])
    for edit in reply.edits:
        labelled("Edit to the code", edit)
    if reply.tool:
        how = {"promoted": " (new)", "reused": " (reused)"}.get(reply.status, "")
        labelled("Tool", f"{reply.tool.name}, version {reply.tool.version}{how}")
    if reply.replaced:
        labelled("New version", "\n".join(reply.replaced.sentences), "yellow")
    if reply.verification:
        print_verification(reply.verification, reply.evidence, reply.witnesses)
    for sentence in standing(reply.approved, reply.exporter, reply.definitions):
        show(sentence)
    if reply.run_again and reply.status != "ok":
        labelled("Run again", run_command(reply.run_again))
    if reply.record_path and reply.status == "rejected":
        labelled("Every attempt", reply.record_path)


def print_result(result: Result) -> None:
    if result.parts:
        for part in result.parts:
            show(f"{part.title} ({part.label})", "bold red" if part.error else "bold underline")
            print_result(result.of_part(part))
            show()
        result = result.without_parts()
    for change in result.changes:
        labelled("Changed", change, "yellow")
    if result.summary:
        show(result.summary, "bold")
    scalar_in_summary = len(result.values) == 1 and result.summary.rstrip(".").endswith(
        f" {cell_text(*result.values.values())}"
    )
    short = {name: value for name, value in result.values.items() if not is_page(value)}
    if short and not scalar_in_summary:
        show()
        show(Grid(["name", "value"], short.items()))
    for name, value in result.values.items():
        if name not in short:
            show(f"\n{name}:\n{value}")
    for table in result.tables:
        show()
        if table.path and not table.rows:  # A list that was cut short among the values.
            labelled(f"All {table.total_rows:,} of {table.name}", table.path)
            continue
        show(table.name, "italic")
        rows = table.rows[:MOST_ROWS]
        show(Grid(table.columns, rows))
        if table.total_rows > len(rows):
            rest = f"All are in {table.path}" if table.path else "--json gives more."
            show(f"The first {len(rows):,} of {table.total_rows:,} rows. {rest}", "dim")
        if table.uri:
            show(f"As input: {table.uri}", "dim")
    show()
    if result.stdout.strip():
        labelled("Printed", result.stdout.rstrip())
    for plot in result.plots:
        labelled("Chart", plot.path)
    for file in result.files:
        labelled("File", file.path)
    if result.steps:
        labelled("Steps", "".join(f"\n{number}. {step}" for number, step in enumerate(result.steps, 1)))
    elif result.rows_read is not None:
        labelled("Rows read", f"{result.rows_read:,}")
    for caution in result.cautions:
        if caution.kind != "changed":
            labelled("Caution", caution.text, "yellow")
    for warning in result.warnings:
        labelled("Warning", warning, "yellow")


def print_code(code: str) -> None:
    from rich.syntax import Syntax

    coloured = Syntax("", syntax_of(code), theme="ansi_dark").highlight(printable(code))
    coloured.rstrip()
    show(coloured)


def print_checks(checks: Sequence[Check]) -> None:
    for check in checks:
        text = f"{check.name}: {check.detail}" if check.detail else check.name
        labelled("Passed" if check.passed else "Failed", text, "green" if check.passed else "red")


def print_verification(label: Verification, evidence: Evidence | None, witnesses: list[Testimony]) -> None:
    parts = [evidence.detail] if evidence else []
    if evidence and evidence.data_path:
        arguments = ", ".join(f"{key}={value!r}" for key, value in evidence.arguments.items())
        parts.append(f"(Checked on {evidence.data_path}{' with ' + arguments if arguments else ''}.)")
    labelled(label.capitalize(), " ".join(parts).strip(), "green" if label == "confirmed" else "yellow")
    if witnesses:
        labelled("Witnesses", witnesses_text(witnesses))


def labelled(label: str, text: str, colour: str = "") -> None:
    # Later lines are indented, so that a cell's text cannot pass for a line of ours.
    show(Text.assemble((f"{label}: ", f"bold {colour}"), literal(text.replace("\n", "\n    "))))


def run_command(call: dict[str, Any]) -> str:
    """The shell command for the arguments of `run_tool`."""
    words = ["toolkiln", "run", call["name"], call["data_path"]]
    if call.get("version") is not None:
        words += ["--version", str(call["version"])]
    if call.get("where"):
        words += ["--where", call["where"]]
    words += ["--accept-changes"] * bool(call.get("accept_changes"))
    options, tables = dict(call.get("read_options") or {}), dict(call.get("tables") or {})
    for name, entry in tables.items():
        if isinstance(entry, dict):
            options |= {f"{name}.{key}": value for key, value in entry["read_options"].items()}
            tables[name] = entry["path"]
    for flag, given in (("--arg", call.get("arguments") or {}), ("--table", tables), ("--read", options)):
        for name, value in given.items():
            if value is not None:  # It is the default, and as text it would be the word "null".
                words += [flag, f"{name}={_typed(value)}"]
    return command_line(words)


def _typed(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
