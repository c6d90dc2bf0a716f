"""Finds figures that `errors="coerce"` or TRY_CAST turned into missing values."""

import ast
import re

from toolkiln.toolcode.syntax import called_name
from toolkiln.verify.context import Context, checker
from toolkiln.verify.finding import Finding, doubt

_CONVERSIONS = ("to_numeric", "to_datetime", "to_timedelta")
_TESTS = ("isna", "isnull", "notna", "notnull")
# These words only lift the doubt. The result's own warning about the dropped cells stays.
_EXPECTS_BAD_CELLS = re.compile(r"numeric|not (a )?numbers?|valid|pars(e|able)|coerc|malformed", re.I)


@checker("conversions keep the values")
def lost_figures(context: Context) -> list[Finding] | None:
    lost = context.observations.lost_figures
    notes = (
        [] if _only_tests_cells(context) else [lost[name] for name in context.columns_used if name in lost]
    )
    if context.sql:
        from toolkiln.verify.sql_probes import dropped_figures

        in_sql = dropped_figures(context, context.sql)
        if in_sql is None and not notes:
            return None
        notes += in_sql or []
    return [] if _EXPECTS_BAD_CELLS.search(context.question) else list(map(doubt, notes))


def _only_tests_cells(context: Context) -> bool:
    """Whether conversions only test cells, as in `pd.to_numeric(cells, errors="coerce").notna()`."""
    parsed = context.parsed
    uses = [parsed.parents[node] for node in parsed.nodes if called_name(node) in _CONVERSIONS]
    return bool(uses) and all(isinstance(use, ast.Attribute) and use.attr in _TESTS for use in uses)
