"""Finds figures that `errors="coerce"` turned into missing values."""

import ast
import re
from collections.abc import Iterator

from toolkiln.toolcode.syntax import called_name
from toolkiln.verify.context import Context, checker
from toolkiln.verify.finding import Finding, doubt

_CONVERSIONS = ("to_numeric", "to_datetime", "to_timedelta")
_TESTS = ("isna", "isnull", "notna", "notnull")
# These words only lift the doubt. The result's own warning about the dropped cells stays.
_EXPECTS_BAD_CELLS = re.compile(r"numeric|not (a )?numbers?|valid|pars(e|able)|coerc|malformed", re.I)


@checker("conversions keep the values")
def lost_figures(context: Context) -> Iterator[Finding]:
    lost = context.observations.lost_figures
    if not _EXPECTS_BAD_CELLS.search(context.question) and not _only_tests_cells(context):
        yield from (doubt(lost[name]) for name in context.columns_used if name in lost)


def _only_tests_cells(context: Context) -> bool:
    """Whether conversions only test cells, as in `pd.to_numeric(cells, errors="coerce").notna()`."""
    parsed = context.parsed
    uses = [parsed.parents[node] for node in parsed.nodes if called_name(node) in _CONVERSIONS]
    return bool(uses) and all(isinstance(use, ast.Attribute) and use.attr in _TESTS for use in uses)
