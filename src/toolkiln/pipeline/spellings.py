"""Makes a model's code count "East", "east" and "EAST" as one value, as whoever asked about the East does."""

import re

from toolkiln.prompts.rendering import quoted
from toolkiln.source.columns import column_mentions
from toolkiln.source.edits import Edits, render
from toolkiln.source.outline import Outline
from toolkiln.source.syntax import called_name
from toolkiln.tools.data import Column

NOTE = "Counted as one value in"
_MOST_VALUES = 50
_CASINGS = ("title", "lower", "upper", "capitalize")
_ABOUT_SPELLING = re.compile(r"\bcase|capital|spell|typo|inconsisten|clean|exactly as|as written", re.I)
# Case carries meaning in genotypes and units: AaBb, mPa, MPa.
_MEANINGFUL_CASE = re.compile(r"[a-z][A-Z]|[A-Z]{2}[a-z]")


def with_one_spelling(outline: Outline, question: str) -> tuple[str, str]:
    """The code, and a sentence for the user on what it now merges."""
    handled = any(called_name(node) in (*_CASINGS, "casefold") for node in outline.nodes)
    if handled or _ABOUT_SPELLING.search(question):
        return outline.code, ""
    mentioned = column_mentions(outline)
    lines, notes = [], []
    for variable, table in outline.tables.items():
        for column in outline.profiles[table].columns if table in outline.profiles else ():
            if column.name in mentioned and (slips := _slips(column)):
                cells = f"{variable}[{render(column.name)}]"
                lines.append(f"{cells} = {cells}.{_merging_call(column, slips)}")
                slip, usual = next(iter(slips.items()))
                notes.append(
                    f"{NOTE} {quoted(column.name)} what differs only in letter case, "
                    f"such as {quoted(usual)} and {quoted(slip)}."
                )
    edits = Edits(outline)
    edits.begin_with(lines)
    return edits.apply(), " ".join(notes)


def _slips(column: Column) -> dict[str, str]:
    """Each rarer spelling, with the commonest one."""
    if column.type != "text" or not column.lists_every_value or len(column.values) > _MOST_VALUES:
        return {}
    usual: dict[str, str] = {}
    spellings = {text: usual.setdefault(text.casefold(), text) for text in map(str, column.values)}
    slips = {text: commonest for text, commonest in spellings.items() if text != commonest}
    doubtful = any(len(text) < 3 or _MEANINGFUL_CASE.search(text) for text in [*slips, *slips.values()])
    return {} if doubtful else slips


def _merging_call(column: Column, slips: dict[str, str]) -> str:
    """A rule where one fits, since it also covers the slips in later files."""
    for casing in _CASINGS:
        if all(getattr(text, casing)() == slips.get(text, text) for text in map(str, column.values)):
            return f"str.{casing}()"
    return f"replace({{{', '.join(f'{render(slip)}: {render(usual)}' for slip, usual in slips.items())}}})"
