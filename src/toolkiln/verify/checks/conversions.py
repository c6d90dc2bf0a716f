"""Finds figures that `errors="coerce"` turned into missing values."""

import re
from collections.abc import Iterator

from toolkiln.verify.context import Context, checker
from toolkiln.verify.finding import Finding, doubt

# These words only lift the doubt. The result's own warning about the dropped cells stays.
_EXPECTS_BAD_CELLS = re.compile(r"numeric|not (a )?numbers?|valid|pars(e|able)|coerc|malformed", re.I)


@checker("conversions keep the values")
def lost_figures(context: Context) -> Iterator[Finding]:
    lost = context.observations.lost_figures
    if not _EXPECTS_BAD_CELLS.search(context.question):
        yield from (doubt(lost[name]) for name in context.columns_used if name in lost)
