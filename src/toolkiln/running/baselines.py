"""Takes a tool's baseline from a run, and reads later files as the checked one was read."""

import json
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any

from toolkiln.errors import TableError
from toolkiln.question.tokens import split_words
from toolkiln.toolcode.data_literals import literals_from_data
from toolkiln.toolcode.syntax import items_of
from toolkiln.tools.baseline import Baseline, KnownColumn
from toolkiln.tools.data import Column, DataSource, Inputs, Profile, ReadOptions
from toolkiln.tools.result import Observations
from toolkiln.tools.tool import MAIN_TABLE, Candidate
from toolkiln.wording import word_set

MOST_COLUMNS = 50
_LABEL_WORDS = word_set("id no nr number code key ref sku")  # The last of a name.
_CONVENTIONS = ("day_first", "decimal")  # Each is also the kind of the doubt that it settles.


def take_baseline(
    tool: Candidate, inputs: Inputs, profiles: Mapping[str, Profile], seen: Observations
) -> Baseline:
    sources = {MAIN_TABLE: inputs.data, **inputs.tables}
    filtered = {sought.column for sought in seen.sought}
    used = [
        (table, column)
        for name in seen.columns_used[:MOST_COLUMNS]
        for table, profile in profiles.items()
        if (column := profile.column(name))
    ]
    found = [sought for sought in seen.sought if sought.rows]
    return Baseline(
        hashes={table: source.version for table, source in sources.items() if source.version},
        paths={table: source.data_path for table, source in sources.items()},
        options={table: source.options for table, source in sources.items()},
        conventions={
            table: ReadOptions(**{key: profile.read_as.get(key) for key in _CONVENTIONS})
            for table, profile in profiles.items()
        },
        columns=[
            KnownColumn(
                table=table,
                name=column.name,
                values=column.values if column.name in filtered and column.lists_every_value else None,
                rows=profiles[table].rows - column.missing,
                maximum=column.maximum,
                scale=None if _is_label(tool, column) else seen.scales.get(table, {}).get(column.name),
                file_means=[file.mean for file in column.extreme_files],
            )
            for table, column in used
        ],
        sought=found,
        unmapped=seen.unmapped,
        unjoined=seen.unjoined,
        from_data=literals_from_data(tool, profiles, [column for _, column in used], found),
    )


def _is_label(tool: Candidate, column: Column) -> bool:
    """Whether its integers only tell rows apart. Order numbers grow from month to month, and mean nothing."""
    needs = [needed.type for needed in tool.contract if needed.name == column.name]
    needs += [p.needs for p in tool.parameters if p.role == "column" and column.name in items_of(p.default)]
    whole = all(isinstance(value, int | float) and value % 1 == 0 for value in column.values)
    is_named = not _LABEL_WORDS.isdisjoint(split_words(column.name)[-1:])
    return whole and (is_named or (bool(needs) and "number" not in needs))


def read_as_checked(
    tool: Candidate, inputs: Inputs, profile_of: Callable[[DataSource], Profile]
) -> tuple[Inputs, list[str]]:
    """The inputs with the options of the checked files, where they apply, and a sentence for each table."""
    if tool.baseline is None:
        return inputs, []
    sources, notes = {MAIN_TABLE: inputs.data, **inputs.tables}, []
    for table, source in sources.items():
        given = tool.baseline.options.get(table, ReadOptions()).model_dump(exclude_none=True)
        known = tool.baseline.conventions.get(table, ReadOptions()).model_dump(exclude_none=True) | given
        # Lines differ from file to file, and the scale of percentages is set already.
        for key in ("skip_rows", "percent", *source.options.model_dump(exclude_none=True)):
            known.pop(key, None)
        if not known:
            continue
        columns = {column.name for column in tool.baseline.columns if column.table == table}
        taken: dict[str, Any] = {}
        for choose in (_table, _sheet, _layout, _column_options):
            if options := choose(known, _profile(sources[table], profile_of), columns):
                changed = _with_options(sources[table], options)
                if _profile(changed, profile_of):
                    sources[table], taken = changed, taken | options
        if taken:
            how = json.dumps(taken, ensure_ascii=False)
            notes.append(f"Took the way to read {source.name} from the checked file: {how}")
    return Inputs(data=sources.pop(MAIN_TABLE), tables=sources), notes


def _profile(source: DataSource, profile_of: Callable[[DataSource], Profile]) -> Profile | None:
    with suppress(TableError):  # The run itself reports it.
        return profile_of(source)
    return None


def _with_options(source: DataSource, options: dict[str, Any]) -> DataSource:
    return source.model_copy(update={"options": source.options.model_copy(update=options)})


def _only(known: dict[str, Any], *keys: str) -> dict[str, Any]:
    return {key: known[key] for key in keys if key in known}


def _table(known: dict[str, Any], profile: Profile | None, columns: set[str]) -> dict[str, Any]:
    """A database with several tables cannot be read without one."""
    return _only(known, "table") if profile is None else {}


def _sheet(known: dict[str, Any], profile: Profile | None, columns: set[str]) -> dict[str, Any]:
    has_choice = profile is None or len(profile.read_as.get("sheets", ())) > 1
    return _only(known, "sheet") if has_choice else {}


def _layout(known: dict[str, Any], profile: Profile | None, columns: set[str]) -> dict[str, Any]:
    """Only if the file does not speak for itself, since a later one may have lost its title."""
    renamed = known.get("rename", {})
    if profile is None or not columns <= {*profile.names, *map(renamed.get, profile.names)}:
        return _only(known, "delimiter", "encoding", "header_row", "header_rows")
    doubted = any(doubt.kind == "header" for doubt in profile.doubts)
    guessed = not str(profile.read_as.get("encoding", "utf")).startswith("utf")
    return _only(known, *["header_row", "header_rows"] * doubted, *["encoding"] * guessed)


def _column_options(known: dict[str, Any], profile: Profile | None, columns: set[str]) -> dict[str, Any]:
    if profile is None:
        return {}
    names, doubts = set(profile.names), {doubt.kind for doubt in profile.doubts}
    options = _only(known, "timezone", *doubts & {*_CONVENTIONS, "fill_down"})
    rename = {old: new for old, new in known.get("rename", {}).items() if old in names and new not in names}
    names |= set(rename.values())
    lists = {
        "rename": rename,
        "types": {name: kind for name, kind in known.get("types", {}).items() if name in names},
        "fill_down": [name for name in known.get("fill_down", ()) if name in names],
    }
    return options | {key: choice for key, choice in lists.items() if choice}
