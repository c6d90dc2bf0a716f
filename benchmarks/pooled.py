"""The figures of several evaluations together, beside the plain alternative's on the same questions.

For each set, the folder holds the questions (SET.jsonl), the `--out` file of `toolkiln eval` (SET.out),
and what benchmarks.plain printed (SET.plain).
"""

import argparse
import json
from pathlib import Path

from toolkiln.cli.evaluation.questions import load_questions
from toolkiln.cli.evaluation.report import Scored, figures


def outcomes(path: Path) -> list[Scored]:
    return [Scored(**row) for row in map(json.loads, path.read_text().splitlines()) if "id" in row]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("sets", nargs="+", help="in the order in which they were run")
    options = parser.parse_args()
    pairs: list[tuple[Scored, Scored]] = []
    first_about: dict[str, Scored] = {}
    for name in options.sets:
        tables = {one.id: one.file for one in load_questions(options.folder / f"{name}.jsonl")}
        plain = {one.id: one for one in outcomes(options.folder / f"{name}.plain")}
        for one in outcomes(options.folder / f"{name}.out"):
            pairs.append((one, plain[one.id]))
            first_about.setdefault(tables[one.id], one)
    groups = {
        "Toolkiln": [ours for ours, _ in pairs],
        "Toolkiln, new table": list(first_about.values()),
        "Toolkiln, known table": [ours for ours, _ in pairs if ours not in first_about.values()],
        "Plain": [theirs for _, theirs in pairs],
    }
    for name, scored in groups.items():
        if scored:
            print(f"{name}: {json.dumps(figures(scored))}")
    print("Right only with Toolkiln:", sum(ours.right and not theirs.right for ours, theirs in pairs))
    print("Right only with the plain call:", sum(theirs.right and not ours.right for ours, theirs in pairs))


if __name__ == "__main__":
    main()
