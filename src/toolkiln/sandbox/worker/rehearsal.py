"""A small analysis of made-up data, for a spare worker to run while it waits.

A forked worker pays a page fault for each page that it first touches, which costs more than a small
analysis itself. Most calls touch the same pages, so a worker with time in hand touches them early.
"""

from pathlib import Path

from toolkiln.sandbox.worker import actions

REQUEST: dict[str, object] = {
    "do": "run",
    "read": None,
    "code": "def run(df):\n    return df[df['count'] > 1].groupby('kind')['amount'].mean()",
    "kind": "tool",
    "has_frame": True,
    "tables": [],
    "arguments": {},
    "perturbation": None,
    "keep_files": False,
    "time_zone": "UTC0",
}
# The interpreter rewrites a function's code in its first runs, and would do so again in every worker.
SETTLING_RUNS = 10


class Rehearsal:
    def __init__(self, folder: Path) -> None:
        import pandas as pd

        from toolkiln.tables.arrow_file import write_arrow
        from toolkiln.tables.loaded import LoadedTable

        self._table = folder / "rehearsal.arrow"
        frame = pd.DataFrame({"kind": list("abcabc"), "count": range(6), "amount": 0.5})
        if not self._table.exists():
            write_arrow(LoadedTable(frame), self._table)
        # Small enough that reading it starts no thread.
        text = folder / "rehearsal.csv"
        frame.assign(day="2024-01-31").to_csv(text, index=False)
        reading = {**REQUEST, "read": {"name": text.name, "options": {}}}
        for _ in range(SETTLING_RUNS):
            self.run()
            actions.reply_to(reading, [text], folder)

    def run(self) -> None:
        actions.reply_to(REQUEST, [self._table], self._table.parent)
