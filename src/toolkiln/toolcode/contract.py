"""The columns that a tool needs whatever its arguments are."""

from collections.abc import Iterable, Mapping, Sequence

from toolkiln.toolcode.columns import column_mentions, family, formula_columns, is_created, needed_type
from toolkiln.toolcode.outline import Outline
from toolkiln.toolcode.syntax import items_of
from toolkiln.toolcode.uses import use_of
from toolkiln.tools.data import Profile
from toolkiln.tools.tool import NeededColumn, Parameter


def needed_columns(
    code: str,
    parameters: Sequence[Parameter],
    profiles: Mapping[str, Profile],
    columns_used: Iterable[str] = (),
) -> list[NeededColumn]:
    """`columns_used`, seen in a trial run, settles names that the syntax alone leaves in doubt."""
    outline = Outline(code, profiles)
    through_parameters = [
        name for parameter in parameters if parameter.role == "column" for name in items_of(parameter.default)
    ]
    # A column that was only reached by a loop over all columns is spelled nowhere, and is not needed.
    seen = {name for name in columns_used if name not in through_parameters}
    needed: dict[tuple[str, str], NeededColumn] = {}
    for name, mentions in column_mentions(outline).items():
        if is_created(outline, mentions):
            continue
        for node in mentions:
            kind = use_of(outline, node).kind
            found = outline.find_column(name, node)
            if found and (kind in ("column", "group") or (name in seen and kind != "label")):
                table, column = found
                if (table, name) not in needed:
                    needs = needed_type(outline, column, mentions)
                    needed[table, name] = NeededColumn(name=name, type=needs, table=table)
    spelled = {getattr(node, "attr", None) for node in outline.nodes}
    for name in [*formula_columns(outline), *sorted(name for name in seen if name in spelled)]:
        mentions = column_mentions(outline).get(name, [])
        if (found := outline.find_column(name)) and not (mentions and is_created(outline, mentions)):
            table, column = found
            if (table, name) not in needed or name in formula_columns(outline):
                needed[table, name] = NeededColumn(name=name, type=family(column), table=table)
    return list(needed.values())
