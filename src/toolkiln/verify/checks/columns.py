"""Finds a column that the question spells out and the code never touches."""

from toolkiln.prompts.rendering import as_data
from toolkiln.question.linking import link_question
from toolkiln.question.words import words_of
from toolkiln.verify.context import Context, checker
from toolkiln.verify.facts import labels_of
from toolkiln.verify.finding import Finding, doubt


@checker("uses the columns named")
def ignored_columns(context: Context) -> list[Finding] | None:
    """Only names of several words count: one word, such as "revenue" or "high", is often meant otherwise."""
    named = link_question(context.question, context.outline.profiles).named_columns
    distinctive = [name for name in named if sum(len(word) > 1 for word in words_of(name)) > 1]
    if not distinctive or not context.columns_used:
        return None
    touched = [context.outline.code, *context.observations.columns_used, *labels_of(context.result)]
    spelt = ["".join(words_of(text)) for text in touched]
    return [
        doubt(f"The question has the words of the column {as_data(name)}, and the code does not use it.")
        for name in distinctive
        if not any("".join(words_of(name)) in text for text in spelt)
    ]
