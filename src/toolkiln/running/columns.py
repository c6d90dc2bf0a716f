"""Whether a file has the column that a tool needs, and which one was probably meant."""

import re
from collections.abc import Collection

from toolkiln.errors import nearest
from toolkiln.tools.data import Column, Profile
from toolkiln.tools.tool import NeededType
from toolkiln.wording import listed, quoted

_HOLDS = {
    "integer": "numbers",
    "number": "numbers",
    "text": "text",
    "boolean": "true/false values",
    "date": "dates",
    "duration": "durations",
    "other": "mixed or nested values",
}
_HINTS = {
    "number": "Correct those cells, or set read_options.decimal or header_row if the file was misread.",
    "date": "Correct those cells, or set read_options.day_first if the file was misread.",
}


def fits(column: Column, needs: NeededType) -> bool:
    return needs in ("any", column.type) or (needs == "number" and column.type in ("integer", "boolean"))


def column_problem(name: str, needs: NeededType, profile: Profile, in_use: Collection[str]) -> str | None:
    """Continues a sentence that ends in the column's name. `in_use` are the tool's other columns."""
    column = profile.column(name)
    if column is not None and fits(column, needs):
        return None
    suitable = [other.name for other in profile.columns if fits(other, needs)]
    if column is None:
        spare = [other for other in suitable if other not in in_use]
        likely = _resembling(name, [spare, suitable, profile.names]) or (
            spare[0] if len(spare) == 1 else None
        )
        hint = f" Did you mean {likely!r}?" if likely else ""
        return f"which the file does not have.{hint} Its columns are {listed(profile.names, 20)}."
    if column.missing == profile.rows:
        return f"which must hold {_HOLDS[needs]} but is empty in this file."
    odd = [value for value in column.values if needs != "number" or not _reads_as_number(value)]
    examples = f", such as {listed(odd[:3], 20)}" if odd else ""
    problem = f"which must hold {_HOLDS[needs]} but holds {_HOLDS[column.type]}{examples}."
    if likely := _resembling(name, [suitable]):
        problem += f" Did you mean {quoted(likely)}?"
    elif suitable:
        problem += f" Columns of {_HOLDS[needs]}: {listed(suitable, 20)}."
    return f"{problem} {_HINTS[needs]}" if column.type == "text" and needs in _HINTS else problem


def _resembling(name: str, groups: list[list[str]]) -> str | None:
    """The same words, then those words with more or fewer ('age' and 'Age (years)'), then a near spelling."""
    words = _words(name[:200])
    for choice in groups[-1]:
        if words and "".join(_words(choice)) == "".join(words):
            return choice
    for choices in groups:
        overlapping = [c for c in choices if _one_within_other(set(words), set(_words(c)))]
        if match := nearest(name[:200], overlapping, cutoff=0) or nearest(name[:200], choices):
            return match
    return None


def _one_within_other(first: set[str], second: set[str]) -> bool:
    return bool(first and second) and (first <= second or second <= first)


def _words(name: str) -> list[str]:
    return re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).casefold())


def _reads_as_number(value: object) -> bool:
    return re.fullmatch(r"\s*[+-]?\d*\.?\d+\s*", str(value)) is not None
