"""Asks the reasoning model which column holds a thing that the question names, and refuses if none does."""

from toolkiln.pipeline.asking import ask_aside
from toolkiln.pipeline.grounding import open_question, stand_ins
from toolkiln.pipeline.hints import holdings
from toolkiln.pipeline.nodes.validate import after_review
from toolkiln.pipeline.step import Step
from toolkiln.prompts.rendering import as_data
from toolkiln.tools.tool import Check
from toolkiln.verify.finding import Finding

CHECK = "the table holds what is asked about"
_MOST_OFFERED = 60


def ground(step: Step) -> str:
    work, reading = step.work, step.reading
    attempt = work.attempts[-1]
    thing = open_question(step, attempt)
    assert thing is not None
    step.say(f"Looking for {as_data(thing)} in the table")
    named = {name for mention in reading.named for name in mention.columns}
    likely = [*attempt.columns_used, *(work.intent.columns if work.intent else ())]
    offered = [name for name in reading.columns if name not in named]
    if len(offered) > _MOST_OFFERED:
        offered = sorted(offered, key=lambda name: name not in likely)[:_MOST_OFFERED]
    schema = {
        "title": "Place",
        "type": "object",
        "properties": {"column": {"enum": ["none", *offered]}},
        "required": ["column"],
    }
    column = (ask_aside(step, "place", {"columns": offered, "thing": thing}, schema) or {}).get("column")

    guesses = stand_ins(step, attempt) if attempt.runs else []
    found = isinstance(column, str) and column in offered
    if not found and guesses and all(reading.columns[name].type == "text" for name in guesses):
        # Groups show their own labels in the answer, so a reader can see whether the guess was right.
        message = (
            f"No column is called {as_data(thing)}; {', '.join(map(as_data, guesses))} was used in its place."
        )
        attempt.findings.append(Finding(check=CHECK, severity="doubt", message=message))
        attempt.checks.append(Check(name=CHECK, passed=False, detail=message))
        work.chosen = len(work.attempts) - 1
        return "execute"
    if not found:
        message = (
            f"No column was found for {as_data(thing)}. {holdings(reading)} "
            "Ask again with the name of a column, or say how to work it out from them."
        )
        attempt.findings.append(Finding(check=CHECK, severity="refusal", message=message))
    else:
        work.placed[thing] = str(column)
        if column not in attempt.columns_used:
            message = f"{as_data(thing)} is the column {as_data(column)}. Use that."
            attempt.findings.insert(0, Finding(check=CHECK, severity="error", message=message))
    problems = [finding.message for finding in attempt.findings if finding.check == CHECK]
    attempt.checks.append(Check(name=CHECK, passed=not problems, detail=" ".join(problems)))
    return after_review(step)
