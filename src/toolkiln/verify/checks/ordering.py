"""Finds numbers that SQL orders as text, where "9" comes after "10"."""

from toolkiln.prompts.rendering import as_data
from toolkiln.verify.context import Context, checker
from toolkiln.verify.finding import Finding, doubt


@checker("numbers are not ordered as text")
def numbers_as_text(context: Context) -> list[Finding] | None:
    if not context.sql:
        return None
    from toolkiln.verify.sql_probes import holds_numbers, ordered_texts

    columns = ordered_texts(context.sql)
    advice = (
        "is text, so its numbers are ordered by their first digit. To order by size, convert it to DOUBLE."
    )
    found = [doubt(f"{as_data(column.name)} {advice}") for column in columns if holds_numbers(column)]
    return found if columns else None
