"""Puts pairs of a right and a subtly wrong solution through the checks, with no model.

Each line of the pairs file has `file`, `question`, `right_code` and, if there is one, `wrong_code`.
A solution is flagged if any check fails: by a doubt, an error or a refusal.
"""

import argparse
import json
from collections import Counter
from pathlib import Path

from benchmarks.timing import scratch
from toolkiln import Kiln

SIDES = ("right_code", "wrong_code")


def failed_checks(kiln: Kiln, question: str, table: Path, code: str) -> dict[str, str]:
    reply = kiln.generate(question, table, code=code, reuse=False)
    failed = {check.name: check.detail for check in reply.checks if not check.passed}
    return failed or ({"real run": reply.reason or ""} if reply.status == "rejected" else {})


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pairs", type=Path, help="a JSONL file")
    parser.add_argument("tables", type=Path, help="the folder with the files that it names")
    options = parser.parse_args()
    pairs = [json.loads(line) for line in options.pairs.read_text().splitlines()]
    flagged = {side: Counter[str]() for side in SIDES}
    with scratch() as home, Kiln(home=home) as kiln:
        for number, pair in enumerate(pairs, start=1):
            for side in filter(pair.get, SIDES):
                failed = failed_checks(kiln, pair["question"], options.tables / pair["file"], pair[side])
                flagged[side].update([*failed, "Any check"] if failed else [])
                if failed and side == "right_code":
                    print(f"Right solution {number} is flagged: {failed}", flush=True)
    rights, wrongs = (sum(bool(pair.get(side)) for pair in pairs) for side in SIDES)
    print(f"| Check | Right flagged, of {rights} | Wrong flagged, of {wrongs} |\n|---|---|---|")
    for check in sorted({"Any check"}.union(*flagged.values())):
        print(f"| {check} | {' | '.join(str(flagged[side][check]) for side in SIDES)} |")
    return 0


if __name__ == "__main__":
    raise SystemExit(main())
