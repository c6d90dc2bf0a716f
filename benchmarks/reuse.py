"""Wrong reuse on near misses, reuse rates, and the time of a reused answer against a generated one.

The pairs in reuse_cases.py are model-labelled. Without --real-model, a scripted model confirms every
paraphrase, which is the worst case for wrong reuse, and replies at once, so the time ratio is only a floor.
"""

import math
import os
import statistics
from collections import Counter
from contextlib import ExitStack
from pathlib import Path

from benchmarks.reuse_cases import CASES, Case, members, source
from benchmarks.timing import parser_for, scratch, seconds, verdict
from tests.support.scripted_ollama import ScriptedOllama
from toolkiln import Kiln
from toolkiln.settings import load_settings
from toolkiln.settings.sections import PathSettings
from toolkiln.tools.cancel import Cancel
from toolkiln.tools.reply import Progress, Reply

TIMED = [
    "What is the median balance?",
    "What is the standard deviation of bmi?",
    "What is the highest charges?",
]


def reused(kiln: Kiln, question: str, table: Path) -> Reply | None:
    """Asks the question, and cancels the generation that follows a miss."""
    cancel = Cancel()

    def stop_after_matching(progress: Progress) -> None:
        if progress.stage not in ("profile", "match"):
            cancel.request()

    reply = kiln.generate(question, table, on_progress=stop_after_matching, cancel=cancel)
    return reply if reply.status == "reused" else None


def same_values(left: object, right: object) -> bool:
    if isinstance(left, list) and isinstance(right, list):
        return len(left) == len(right) and all(map(same_values, left, right))
    return (
        math.isclose(left, right) if isinstance(left, float) and isinstance(right, float) else left == right
    )


def score(kiln: Kiln, case: Case, table: Path) -> Counter[tuple[str, str]]:
    """The tool is retired afterwards, since one case's near miss may be another's question."""
    promoted = kiln.generate(case.question, table, code=source(case.body))
    if promoted.tool is None:
        print(f"Not promoted, so left out: {case.question} {promoted.reason}")
        return Counter()
    counts: Counter[tuple[str, str]] = Counter()
    groups = {"near misses": case.near_misses, "repeats": case.repeats, "changed values": case.changed}
    for group, questions in (groups | {"paraphrases": case.paraphrases}).items():
        for question in questions:
            reply = reused(kiln, question, table)
            counts[group, "asked"] += 1
            if reply is None:
                if group != "near misses":
                    print(f"Not reused ({group}): {question}")
                continue
            right = kiln.run_code(case.changed[question], table) if question in case.changed else promoted
            answers = (list(each.result.values.values()) for each in (reply, right))
            wrong = group == "near misses" or not same_values(*answers)
            counts[group, "reused"] += 1
            counts[group, "wrong"] += wrong
            if wrong:
                print(f"WRONG REUSE: {question!r} was answered by the tool for {case.question!r}")
    kiln.retire(promoted.tool.name)
    return counts


def speed_up(kiln: Kiln, question: str, table: Path) -> float | None:
    (generating,) = seconds(lambda: kiln.generate(question, table, reuse=False))
    if reused(kiln, question, table) is None:
        print(f"No tool came of {question!r}.")
        return None
    reusing = statistics.median(seconds(lambda: kiln.generate(question, table), 15))
    print(f"{question} generated in {generating:.2f} s, reused in {reusing * 1000:.1f} ms")
    return generating / reusing


def main() -> int:
    parser = parser_for(__doc__)
    parser.add_argument("--real-model", action="store_true", help="use the model that the settings name")
    options = parser.parse_args()
    with ExitStack() as stack:
        folder = stack.enter_context(scratch())
        if not options.real_model:
            model = stack.enter_context(ScriptedOllama())
            model.script_json("Fit", {"same_question": True})
            model.script(source('return df["balance"].median()'))
            os.environ["TOOLKILN_LLM__BASE_URL"] = model.url
        settings = load_settings().model_copy(update={"home": folder / "home", "paths": PathSettings()})
        kiln = stack.enter_context(Kiln(settings=settings))
        members().to_csv(table := folder / "members.csv", index=False)
        counts = sum((score(kiln, case, table) for case in CASES[: 3 if options.quick else None]), Counter())
        for group in ("near misses", "repeats", "changed values", "paraphrases"):
            asked, taken, wrong = (counts[group, what] for what in ("asked", "reused", "wrong"))
            print(f"{group}: {taken} of {asked} reused, {wrong} wrongly (target: none wrongly)")
        timed = TIMED if options.real_model and not options.quick else TIMED[:1]
        ratios = [ratio for question in timed if (ratio := speed_up(kiln, question, table))]
    fast = bool(ratios)
    if ratios and options.real_model:
        fast = verdict("Reused against generated", statistics.median(ratios), at_least=100)
    elif ratios:
        print(f"Reused against generated with no model time: {ratios[0]:.1f} times (100 needs --real-model)")
    return int(not fast or any(count for (_, what), count in counts.items() if what == "wrong"))


if __name__ == "__main__":
    raise SystemExit(main())
