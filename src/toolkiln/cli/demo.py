"""`toolkiln demo`: the main job from end to end, as an MCP client sees it."""

import csv
from pathlib import Path

from toolkiln.cli.options import JsonFlag
from toolkiln.cli.replies import labelled, print_reply
from toolkiln.cli.setup import prepare_machine, print_report
from toolkiln.cli.terminal import note, print_json, show
from toolkiln.settings import load_settings

FIRST_COLUMN, SECOND_COLUMN, GROUP = "alcohol", "magnesium", "cultivar"
QUESTION = f"Run a one-way ANOVA of {FIRST_COLUMN} by {GROUP}, with Tukey HSD post-hoc comparisons."


def demo(as_json: JsonFlag = False) -> None:
    """Have a model write a tool for a real table, then call that tool over MCP. Runs `setup` first."""
    from toolkiln.cli.demo_client import ask_then_call

    settings = load_settings()
    report = prepare_machine(settings)
    table = write_wine(settings.home / "demo" / "wine.csv")
    if not as_json:
        print_report(report)
        labelled("Table", f"{table} (178 Italian wines, from scikit-learn)")
        _heading(f"1. generate_tool: {QUESTION}")
    first, second, third = ask_then_call(table, QUESTION, {FIRST_COLUMN: SECOND_COLUMN})
    if as_json:
        calls = {"generate": first, "run": second, "repeat": third}
        print_json({key: call.reply.structured() | {"seconds": call.seconds} for key, call in calls.items()})
        return
    print_reply(first.reply, with_code=True)
    arguments = ", ".join(f"{key}={value!r}" for key, value in second.arguments.items() if key != "data_path")
    _heading(f"2. {second.tool}({arguments})")
    if not arguments:
        show("This tool has no parameter for the column, so the call repeats the same analysis.", "yellow")
    print_reply(second.reply)
    _heading("3. Times")
    made = "Writing and checking the tool" if first.reply.status == "promoted" else "Reusing the earlier tool"
    labelled(made, _duration(first.seconds))
    labelled("First call by name, which may have to start the sandbox", _duration(second.seconds))
    labelled("Next call, with no model and no start-up", _duration(third.seconds))
    note("\nNext: `toolkiln ask QUESTION FILE` for your own table, or `toolkiln install CLIENT`.")


def write_wine(path: Path) -> Path:
    if path.is_file():
        return path
    from sklearn.datasets import load_wine

    wine = load_wine()
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_suffix(".partial")
    with partial.open("w", newline="", encoding="utf-8") as file:
        rows = zip(wine.target_names[wine.target], wine.data.tolist(), strict=True)
        csv.writer(file).writerows([[GROUP, *wine.feature_names], *([group, *row] for group, row in rows)])
    partial.replace(path)
    return path


def _heading(text: str) -> None:
    show()
    show(text, "bold cyan")
    show()


def _duration(seconds: float) -> str:
    return f"{seconds * 1000:.0f} ms" if seconds < 1 else f"{seconds:.1f} s"
