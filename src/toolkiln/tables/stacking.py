"""Stacks tables that were each read alone, by column name, and doubts every column that they do not share."""

import json
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import IO, Any

import pyarrow as pa

from toolkiln.errors import TableError, did_you_mean
from toolkiln.tables.arrow_file import CATEGORIES, StoredTable
from toolkiln.tables.declared import as_text
from toolkiln.tables.file_scales import FileScales
from toolkiln.tables.grid import LARGEST_EXACT
from toolkiln.tables.limits import check_width
from toolkiln.tables.parallel import in_parallel
from toolkiln.tables.profiling import Summary
from toolkiln.tables.report import Report, setting
from toolkiln.tables.writing import MAX_WARNINGS
from toolkiln.tools.data import SOURCE_FILE, UNEVEN, Column, Profile
from toolkiln.wording import counted, listed, quoted

_MOST_NAMED = 12
_MOST_LISTED = 100
_TIME_UNITS = ("s", "ms", "us", "ns")


@dataclass(frozen=True)
class Part:
    name: str
    digest: str
    table: StoredTable
    profile: Profile


@dataclass(frozen=True)
class _Cells:
    """One part's column."""

    part: Part
    column: Column
    field: pa.Field

    @property
    def is_empty(self) -> bool:
        """Then its type was not told from any value."""
        return self.column.missing == self.part.profile.rows


def doubt_lacking(report: Report, column: str, lacking: Sequence[str], noun: str) -> bool:
    """For a column that some files or sheets lack. True if this read is to leave it out."""
    where = f"is missing from {counted(len(lacking), noun)}: {listed(lacking, _MOST_NAMED)}."
    if report.renamed(column) in (report.options.allow_missing or ()):
        report.warn(f"{where} Their rows have no value in it.", column)
        return False
    return report.doubt(
        UNEVEN,
        f"{where} If it has another name there, set read_options.rename. To count those rows as having no "
        f"value, set {setting(allow_missing=[report.renamed(column)])}.",
        column,
    )


def stack(parts: list[Part], asked: Report, sink: IO[bytes]) -> Profile:
    # Each part has had its columns renamed already.
    types = {asked.renamed(name): kind for name, kind in (asked.options.types or {}).items()}
    report = Report(asked.options.model_copy(update={"rename": None, "types": types}), asked.variant)
    by_name = _columns_by_name(parts, report)
    _check_named(asked, by_name, parts)
    fields = [field for name, found in by_name.items() if (field := _field(name, found, parts, report))]
    schema = pa.schema([*fields, pa.field(SOURCE_FILE, pa.string())])
    check_width(len(schema))
    own_names = {(cells.part.name, name): cells.column.name for name in by_name for cells in by_name[name]}
    summaries: list[Summary] = []
    scales = FileScales()

    def convert(item: tuple[Part, pa.RecordBatch]) -> tuple[Part, pa.RecordBatch, list[Summary]]:
        part, batch = item
        arrays = [_converted(batch, own_names.get((part.name, field.name)), field.type) for field in fields]
        arrays.append(pa.repeat(part.name, len(batch)))
        counting = [summary.counting for summary in summaries] or [True] * len(arrays)
        return part, pa.record_batch(arrays, schema=schema), list(map(Summary, arrays, counting))

    with pa.ipc.new_file(sink, schema, options=pa.ipc.IpcWriteOptions(use_threads=False)) as writer:
        for part, batch, later in in_parallel(convert, _batches(parts)):
            writer.write_batch(batch)
            scales.add(part.name, part.profile.rows, batch)
            for summary, more in zip(summaries, later, strict=False):
                summary.merge(more, len(schema), is_repeated=True)
            summaries = summaries or later
    columns = [
        summary.column(name, len(schema)) for summary, name in zip(summaries, schema.names, strict=True)
    ]
    for column in columns[:-1]:
        _annotate(column, [cells.column for cells in by_name[column.name] if not cells.is_empty])
        column.extreme_files = scales.extremes(column.name)
    return _profile(parts, columns, by_name, report)


def _batches(parts: list[Part]) -> Iterator[tuple[Part, pa.RecordBatch]]:
    """No empty one comes first, since the first is taken for the table's head."""
    filled = [part for part in parts if part.profile.rows] or parts[:1]
    return ((part, batch) for part in filled for batch in part.table.batches())


def _columns_by_name(parts: list[Part], report: Report) -> dict[str, list[_Cells]]:
    """In any letter case, as with sheets, unless one file tells two columns apart by it."""
    distinct = {
        name
        for part in parts
        for name, count in Counter(map(str.casefold, part.profile.names)).items()
        if count > 1
    }
    names: dict[str, str] = {}
    by_name: dict[str, list[_Cells]] = {}
    for part in parts:
        for column, field in zip(part.profile.columns, part.table.schema, strict=True):
            if (folded := column.name.casefold()) == SOURCE_FILE:
                raise TableError(
                    f"{part.name} has a column {quoted(column.name)} of its own, and stacking adds one. Set "
                    f"{setting(rename={column.name: 'first_source'})}."
                )
            name = names.setdefault(column.name if folded in distinct else folded, column.name)
            by_name.setdefault(name, []).append(_Cells(part, column, field))
    for name, found in by_name.items():
        if others := sorted({cells.column.name for cells in found} - {name}):
            report.note(name, f"also written {listed(others)}")
    return by_name


def _check_named(asked: Report, by_name: dict[str, list[_Cells]], parts: list[Part]) -> None:
    """A file need not have every column that the options name, but one of them must."""
    names = {cells.column.name for found in by_name.values() for cells in found}
    renamed = {name for part in parts for name in part.profile.read_as.get("renamed", ())}
    for key in ("rename", "types", "fill_down", "allow_missing"):
        for name in getattr(asked.options, key) or ():
            if name not in renamed and (key == "rename" or name not in names):
                raise TableError(
                    f"read_options.{key} names the column {quoted(name)}, which none of its files has."
                    f"{did_you_mean(name, names)} The columns are {listed(by_name, 20)}."
                )


def _field(name: str, found: list[_Cells], parts: list[Part], report: Report) -> pa.Field | None:
    having = {cells.part.name for cells in found}
    lacking = [part.name for part in parts if part.name not in having and part.profile.rows]
    left_out = bool(lacking) and doubt_lacking(report, name, lacking, "file")
    filled = [cells for cells in found if not cells.is_empty] or found[:1]
    kinds = _grouped((_kind(cells, filled), cells.part.name) for cells in filled)
    field = pa.field(name, pa.string())
    if len(kinds) > 1:
        zoned = all(getattr(cells.field.type, "tz", None) for cells in filled)
        fix = setting(timezone="UTC") if zoned else setting(types={name: _usual_type(filled)})
        text = f"changes type: it is {_in_each(kinds)}. Mend the files, or read them alike, as with {fix}."
        left_out |= report.doubt(UNEVEN, text, name)
    else:
        field = _shared_field(name, filled)
    _doubt_decimal_mark(name, filled, report)
    units = _grouped((listed(cells.column.units), cells.part.name) for cells in filled if cells.column.units)
    bare = [cells.part.name for cells in filled if not cells.column.units]
    if bare and listed(["%"]) in units:
        units["no % sign"] = bare
    if len(units) > 1 and len(kinds) == 1 and name not in (report.options.types or ()):
        text = (
            f"changes unit: it has {_in_each(units)}. To take each figure as written and convert nothing, "
            f"set {setting(types={name: 'number'})}."
        )
        left_out |= report.doubt(UNEVEN, text, name)
    return None if left_out else field


def _doubt_decimal_mark(name: str, found: list[_Cells], report: Report) -> None:
    """Alone, a file's 1,234 is over a thousand. Beside another file's 2,5 it may well be a fraction."""
    commas, unsure = [], []
    for cells in found:
        column, read_as = cells.column, cells.part.profile.read_as
        ends = [abs(end) for end in (column.minimum, column.maximum) if isinstance(end, int | float)]
        if "decimal mark ','" in read_as.get("columns", {}).get(column.name, ""):
            commas.append(cells.part.name)
        elif read_as.get("delimiter") == "," and "decimal" not in read_as:
            unsure += [cells.part.name] * (column.type == "number" or max(ends, default=0) >= 1000)
    if commas and unsure:
        report.doubt(
            "decimal_comma",  # `sources/stack.py` gives its second reading.
            f"has a decimal comma in {listed(commas, _MOST_NAMED)}, and numbers that could have either mark "
            f"in {listed(unsure, _MOST_NAMED)}. Name theirs: {setting(decimal=',')} or "
            f"{setting(decimal='.')}.",
            name,
        )


def _kind(cells: _Cells, others: list[_Cells]) -> str:
    """Columns of one kind can be stacked with no value changing."""
    kind, column = cells.field.type, cells.column
    if column.numeric:
        ends = (column.minimum, column.maximum)
        is_long = kind == pa.int64() and any(
            isinstance(end, int) and abs(end) > LARGEST_EXACT for end in ends
        )
        has_floats = any(other.field.type == pa.float64() for other in others)
        return "whole numbers too long for a float" if is_long and has_floats else "numbers"
    if column.type == "date":
        return f"times in {kind.tz}" if kind.tz else "dates"
    categories, ordered = _categories(cells.field)
    if ordered:
        return f"categories in the order {listed(categories, 100)}"
    return {"text": "text", "boolean": "true or false", "duration": "durations"}.get(column.type, "objects")


def _usual_type(found: list[_Cells]) -> str:
    types = {"number" if cells.column.numeric else cells.column.type for cells in found} - {"text"}
    return types.pop() if len(types) == 1 and types <= {"number", "date", "duration"} else "text"


def _shared_field(name: str, found: list[_Cells]) -> pa.Field:
    types = [cells.field.type for cells in found]
    if pa.types.is_temporal(types[0]):
        return pa.field(name, max(types, key=lambda kind: _TIME_UNITS.index(kind.unit)))
    if all(cells.field.metadata for cells in found):
        labels = list(dict.fromkeys(label for cells in found for label in _categories(cells.field)[0]))
        ordered = _categories(found[0].field)[1]
        return pa.field(name, types[0], metadata={CATEGORIES: json.dumps([labels, ordered])})
    return pa.field(name, pa.float64() if pa.float64() in types else types[0])


def _categories(field: pa.Field) -> tuple[list[str], bool]:
    categories, ordered = json.loads(field.metadata[CATEGORIES]) if field.metadata else ([], False)
    return categories, ordered


def _converted(batch: pa.RecordBatch, name: str | None, kind: pa.DataType) -> pa.Array:
    if name is None or (cells := batch[name]).null_count == len(batch):
        return pa.nulls(len(batch), kind)
    if cells.type == kind:
        return cells
    return as_text(cells) if kind == pa.string() else cells.cast(kind)


def _annotate(column: Column, own: list[Column]) -> None:
    if column.type == "text":
        amounts = {one.amounts for one in own}
        column.amounts = amounts.pop() if len(amounts) == 1 else None
    column.lost_words = list(dict.fromkeys(word for one in own for word in one.lost_words))[:MAX_WARNINGS]


def _profile(
    parts: list[Part], columns: list[Column], by_name: dict[str, list[_Cells]], report: Report
) -> Profile:
    """What the files have to say, each thing once, with the files that say it."""
    names = {cells.column.name: name for name, found in by_name.items() for cells in found}
    doubts = list(report.doubts.values())
    theirs = {doubt.text: doubt for part in parts for doubt in part.profile.doubts}
    warnings = list(report.warnings)
    for text, files in _grouped((text, part.name) for part in parts for text in _said(part.profile)).items():
        if doubt := theirs.get(text):
            column = doubt.column and names.get(doubt.column, doubt.column)
            doubts.append(doubt.model_copy(update={"text": _with_files(text, files), "column": column}))
        else:
            warnings.append(_with_files(text, files))
    contents = _grouped((part.digest, part.name) for part in parts if part.profile.rows)
    warnings[:0] = [
        f"The files {listed(files, _MOST_NAMED)} are identical, and the rows of each were counted."
        for files in contents.values()
        if files[1:]
    ]
    warnings[:0] = [doubt.text for doubt in doubts]
    read_as: dict[str, Any] = {"format": "stack", "files": len(parts)}
    read_as["rows_by_file"] = {part.name: part.profile.rows for part in parts[:_MOST_LISTED]}
    if rest := warnings[MAX_WARNINGS:]:
        read_as["more_warnings"] = rest[:_MOST_LISTED]
        warnings[MAX_WARNINGS:] = [
            f"Reading the files gave {counted(len(rest), 'more warning')}: see describe_data."
        ]
    rows = sum(part.profile.rows for part in parts)
    read_as |= report.read_as
    # Of one table in many databases. No key holds across them.
    defined = sorted(filter(None, (part.profile.definition for part in parts)), key=lambda one: one.kind)
    definition = defined[-1].model_copy(update={"primary_key": [], "foreign_keys": []}) if defined else None
    return Profile(
        rows=rows, columns=columns, read_as=read_as, warnings=warnings, doubts=doubts, definition=definition
    )


def _said(profile: Profile) -> list[str]:
    more = profile.read_as.get("more_warnings", [])
    return [*profile.warnings[:MAX_WARNINGS], *more]


def _with_files(text: str, files: list[str]) -> str:
    """They come last, since a warning is known to be about a column by how it starts."""
    return f"{text} (In {listed(files, _MOST_NAMED)}.)"


def _grouped(pairs: Iterable[tuple[str, str]]) -> dict[str, list[str]]:
    groups: dict[str, list[str]] = {}
    for key, name in pairs:
        groups.setdefault(key, []).append(name)
    return groups


def _in_each(groups: dict[str, list[str]]) -> str:
    """The rarest first, as those are the files to look at."""
    rarest = sorted(groups.items(), key=lambda group: len(group[1]))
    return "; ".join(f"{what} in {listed(files, _MOST_NAMED)}" for what, files in rarest[:4])
