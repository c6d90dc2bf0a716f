"""Time to a first and to a confirmed answer on a table already asked about, now and at an earlier commit.

Both use the real coding model that the settings name. Each side asks its questions in a row, since taking
turns would drop the other's prompt from the model server's cache. A side's first question is not timed.
"""

import json
import os
import subprocess
import sys
from pathlib import Path
from statistics import median

from benchmarks.since_commit import CHECKOUT, python_for, source_at
from benchmarks.timing import parser_for, scratch, verdict
from toolkiln.cli.evaluation.questions import Question, load_questions, table_path

# It runs under either commit, so it uses only what the manual shows.
ASKER = """
import json, sys, time
from toolkiln import Kiln

def note(progress):
    if progress.provisional:
        shown.append(time.perf_counter() - started)

with Kiln() as kiln:
    for question in sys.argv[2:]:
        started, shown = time.perf_counter(), []
        reply = kiln.generate(question, sys.argv[1], reuse=False, on_progress=note)
        taken = time.perf_counter() - started
        first = min(shown, default=taken) if reply.result else None
        print(json.dumps([first, taken, reply.verification == "confirmed"]), flush=True)
"""


def ask(
    source: Path, folder: Path, table: Path, questions: list[Question], environment: dict[str, str]
) -> tuple[list[float], list[float]]:
    """The seconds to each first answer, and to each confirmed one."""
    command = [python_for(source, folder / "venv"), "-c", ASKER, table, *(one.text for one in questions)]
    # An inherited PYTHONPATH would give both sides the same code.
    environment = {**environment, "TOOLKILN_HOME": str(folder / "home"), "PYTHONPATH": ""}
    firsts, confirmations = [], []
    with subprocess.Popen(command, env=environment, cwd=folder, stdout=subprocess.PIPE) as asker:
        assert asker.stdout
        for question, line in zip(questions, asker.stdout, strict=True):
            first, taken, confirmed = json.loads(line)
            shown = "no answer" if first is None else f"first {first:.1f} s"
            print(f"{folder.name} {question.id}: {shown}, {taken:.1f} s, {confirmed=}", flush=True)
            if question is not questions[0]:
                firsts += [] if first is None else [first]
                confirmations += [taken] if confirmed else []
    return firsts, confirmations


def main() -> int:
    parser = parser_for(__doc__)
    parser.add_argument("commit", help="the commit to compare with")
    parser.add_argument("questions", type=Path, help="a file for `toolkiln eval`")
    parser.add_argument("table", help="the `file` whose first 11 questions are asked")
    options = parser.parse_args()
    questions = [one for one in load_questions(options.questions) if one.file == options.table]
    questions = questions[: 2 if options.quick else 11]
    if len(questions) < 2:
        parser.error(f"{options.questions} has fewer than two questions about {options.table}.")
    table = table_path(questions[0], options.questions.resolve().parent)
    # A commit from before the checking model would refuse its setting.
    earlier = {key: value for key, value in os.environ.items() if key != "TOOLKILN_LLM__MODELS__CHECKING"}
    with scratch() as folder:
        now = ask(CHECKOUT / "src", folder / "now", table, questions, dict(os.environ))
        then = ask(source_at(options.commit, folder), folder / "then", table, questions, earlier)
    met = True
    for name, ours, theirs, most in zip(("First", "Confirmed"), now, then, (1 / 3, 1 / 2), strict=True):
        if not (ours and theirs):
            sys.exit(f"{name} answers: {len(ours)} now and {len(theirs)} then, so there is no ratio.")
        label = f"{median(ours):.1f} s (of {len(ours)}) against {median(theirs):.1f} s (of {len(theirs)})"
        met &= verdict(f"{name} answer, median: {label}", median(ours) / median(theirs), at_most=most)
    return int(not met)


if __name__ == "__main__":
    sys.exit(main())
