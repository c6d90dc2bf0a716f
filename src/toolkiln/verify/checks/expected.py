"""Holds the result to the answer that the caller expects."""

from toolkiln.verify.context import Context, checker
from toolkiln.verify.expected import expected_findings
from toolkiln.verify.finding import Finding


@checker("holds the expected answer")
def unexpected_answer(context: Context) -> list[Finding] | None:
    if context.expected is None:
        return None
    return expected_findings(context.result, context.expected, context.question, context.parsed.profiles)
