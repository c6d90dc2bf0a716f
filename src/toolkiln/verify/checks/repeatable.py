"""Runs the code a second time, and compares."""

from collections.abc import Iterator

from toolkiln.verify.context import Context, checker
from toolkiln.verify.finding import Finding, doubt
from toolkiln.verify.values import identical


@checker("same result every run")
def changing_result(context: Context) -> Iterator[Finding]:
    again = context.run(context.parsed.code, None).result
    if again is None or not identical(again, context.result):
        yield doubt(
            "A second run did not give the same result. "
            "If the code draws random numbers, set random_state or a seed; do not read the clock."
        )
