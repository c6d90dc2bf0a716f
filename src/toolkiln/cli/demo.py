"""`toolkiln demo`: a whole job from end to end, as an MCP client sees it."""

import csv
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from toolkiln.cli.options import JsonFlag
from toolkiln.cli.replies import labelled, print_reply
from toolkiln.cli.setup import prepare_machine, print_report
from toolkiln.cli.terminal import note, print_json, show
from toolkiln.errors import ToolFailedError, ToolkilnError
from toolkiln.settings import load_settings
from toolkiln.tools.reply import Reply

if TYPE_CHECKING:
    from toolkiln.cli.demo_client import DemoClient, TimedReply

FIRST_COLUMN, SECOND_COLUMN, GROUP = "alcohol", "magnesium", "cultivar"
QUESTION = f"Run a one-way ANOVA of {FIRST_COLUMN} by {GROUP}, with Tukey HSD post-hoc comparisons."
TERM, MEANING = "strong wine", f"{FIRST_COLUMN} above 13.5"
QUESTION_WITH_TERM = f"What is the average {SECOND_COLUMN} of {TERM}s?"
REPORT = "demo_wine_report"


def demo(as_json: JsonFlag = False) -> None:
    """Have a model write tools for a real table, then use them over MCP. Runs `setup` first."""
    from toolkiln.cli.demo_client import with_server

    settings = load_settings()
    report = prepare_machine(settings)
    tour = _Tour(write_wine(settings.home / "demo" / "wine.csv"), quiet=as_json)
    if not as_json:
        print_report(report)
        labelled("Table", f"{tour.table} (178 Italian wines, from scikit-learn)")
    with_server(tour.table.parent, tour.run)
    if as_json:
        print_json(tour.record)
    else:
        note("\nNext: `toolkiln ask QUESTION FILE` for your own table, or `toolkiln install CLIENT`.")


@dataclass
class _Tour:
    table: Path
    quiet: bool
    record: dict[str, Any] = field(default_factory=dict)

    async def run(self, client: "DemoClient") -> None:
        self._heading(f"1. Ask: {QUESTION}")
        anova = await self._ask(client, "generate", QUESTION)
        if anova.tool is None:
            raise ToolkilnError(anova.reason or f"The generation was {anova.status}.")
        await self._call_by_name(client, anova.tool.name, anova.arguments or {})

        self._heading(f"3. Define a term ({TERM} = {MEANING}), and ask: {QUESTION_WITH_TERM}")
        await client.call("define_terms", {"data_path": str(self.table), "terms": {TERM: MEANING}})
        count = await self._ask(client, "definition", QUESTION_WITH_TERM)

        await self._save_report(client, [reply.tool.name for reply in (anova, count) if reply.tool])
        await self._run_on_changed_file(client, anova.tool.name)

    async def _ask(self, client: "DemoClient", key: str, question: str) -> Reply:
        answered = self._kept(key, await client.ask(question, self.table))
        if not self.quiet:
            print_reply(answered.reply, with_code=True)
        is_reused = answered.reply.status == "reused"
        self._line("Reusing the earlier tool" if is_reused else "Writing and checking", _duration(answered))
        return answered.reply

    async def _call_by_name(self, client: "DemoClient", name: str, defaults: dict[str, Any]) -> None:
        swapped = {key: SECOND_COLUMN for key, value in defaults.items() if value == FIRST_COLUMN}
        shown = ", ".join(f"{key}={value!r}" for key, value in swapped.items())
        self._heading(f"2. Call the new MCP tool: {name}({shown})")
        if not swapped:
            self._line("Note", "This tool has no parameter for the column, so it repeats the same analysis.")
        arguments = {"data_path": str(self.table)} | swapped
        first = self._kept("run", await client.answer(name, arguments))
        again = self._kept("repeat", await client.answer(name, arguments))
        self._line("Answer", first.reply.result.summary if first.reply.result else "")
        self._line("First call, which may have to start the sandbox", _duration(first))
        self._line("Next call, with no model and no start-up", _duration(again))

    async def _save_report(self, client: "DemoClient", tools: list[str]) -> None:
        self._heading("4. Combine the tools into a report, and save it as a workbook and a page")
        await client.call("combine_tools", {"name": REPORT, "parts": [{"tool": name} for name in tools]})
        call = {"name": REPORT, "data_path": str(self.table), "save_as": "xlsx,html"}
        result = self._kept("report", await client.answer("run_tool", call)).reply.result
        for file in result.files if result else []:
            self._line("File", file.path)

    async def _run_on_changed_file(self, client: "DemoClient", name: str) -> None:
        self._heading(f"5. Run the first tool on a file with {FIRST_COLUMN} as a fraction, not in percent")
        changed = write_wine(self.table.with_name("wine_fractions.csv"), alcohol_unit=100)
        try:
            reply = self._kept("changed", await client.answer(name, {"data_path": str(changed)})).reply
        except ToolFailedError as refusal:
            self.record["changed"] = {"status": "failed", "error": str(refusal)}
            self._line("Refused", str(refusal))
        else:
            self._line("The change went unnoticed", reply.result.summary if reply.result else "")

    def _kept(self, key: str, answered: "TimedReply") -> "TimedReply":
        self.record[key] = answered.reply.structured() | {"seconds": answered.seconds}
        return answered

    def _heading(self, text: str) -> None:
        if not self.quiet:
            show(f"\n{text}\n", "bold cyan")

    def _line(self, label: str, text: str) -> None:
        if not self.quiet:
            labelled(label, text)


def write_wine(path: Path, alcohol_unit: int = 1) -> Path:
    """Alcohol is in percent, divided by `alcohol_unit`."""
    if path.is_file():
        return path
    from sklearn.datasets import load_wine

    wine = load_wine()
    wine.data[:, wine.feature_names.index(FIRST_COLUMN)] /= alcohol_unit
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_suffix(".partial")
    with partial.open("w", newline="", encoding="utf-8") as file:
        rows = zip(wine.target_names[wine.target], wine.data.round(6).tolist(), strict=True)
        csv.writer(file).writerows([[GROUP, *wine.feature_names], *([group, *row] for group, row in rows)])
    partial.replace(path)
    return path


def _duration(answered: "TimedReply") -> str:
    return f"{answered.seconds * 1000:.0f} ms" if answered.seconds < 1 else f"{answered.seconds:.1f} s"
