"""A random table, written in a random ordinary form, reads back equal."""

import csv
import io
from datetime import date

import pandas as pd
import pyreadstat
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from pandas.testing import assert_frame_equal

from tests.support.tables import load
from toolkiln.errors import TableError

NAMES = ["name", "amount", "Unit price", "größe", "start", "code", "count (n)", "note"]
WORDS = ["Ada", "Köln", "NA", "None", "a, b", 'the "best"', "x;y", "p|q", "two\nlines", "O'Neil", "=A1"]
DATE_FORMS = ["%Y-%m-%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%d %b %Y", "%B %d, %Y"]
# The first value of each kind leaves one way to read the column, as most real columns have somewhere.
KINDS = {
    "integer": (12, st.integers(-(10**9), 10**9)),
    "number": (12345.25, st.none() | st.integers(-(10**9), 10**9).map(lambda n: n / 1000)),
    "word": ("Zürich", st.none() | st.sampled_from(WORDS)),
    "code": ("00501", st.integers(0, 99999).map("{:05}".format)),
    "date": (date(2024, 3, 25), st.none() | st.dates(date(1900, 1, 1), date(2100, 1, 1))),
    "boolean": (True, st.booleans()),
}
FORMS = st.fixed_dictionaries(
    {
        "delimiter": st.sampled_from(",;\t|"),
        "line_end": st.sampled_from(["\n", "\r\n", "\r"]),
        "encoding": st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
        "quoting": st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
        "marks": st.sampled_from([("", "."), (",", "."), ("", ","), (".", ","), ("\xa0", ",")]),
        "money": st.sampled_from(["{}", "${}", "{} €"]),
        "brackets": st.booleans(),
        "date": st.sampled_from(DATE_FORMS),
        "missing": st.sampled_from(["", "NA", "n/a", "-"]),
        "padding": st.sampled_from(["", " "]),
        "above": st.sampled_from([[], [["Yearly report"], []], [[], ["Sales, all shops"]]]),
        "below": st.sampled_from([[], [[], []], [[], ["Source: our books"]]]),
        "spare_columns": st.integers(0, 2),
    }
)
shares_a_folder = settings(max_examples=60, suppress_health_check=[HealthCheck.function_scoped_fixture])


@st.composite
def tables(draw):
    kinds = draw(
        st.permutations(["integer", "number", *draw(st.lists(st.sampled_from(list(KINDS)), max_size=4))])
    )
    rows = draw(st.integers(1, 12))
    return {
        name: (kind, [KINDS[kind][0], *draw(st.lists(KINDS[kind][1], min_size=rows, max_size=rows))])
        for name, kind in zip(draw(st.permutations(NAMES)), kinds, strict=False)
    }


def spelled(kind, value, form):
    if value is None:
        return "" if kind == "word" else form["missing"]
    if kind == "date":
        return value.strftime(form["date"])
    if kind not in ("integer", "number"):
        return str(value)
    group, decimal = form["marks"]
    digits = f"{abs(value):,}".translate({ord(","): group, ord("."): decimal})
    text = form["money"].format(digits) if kind == "number" else digits
    return text if value >= 0 else f"({text})" if form["brackets"] else f"-{text}"


def saved(table, form):
    columns = [
        [name, *(spelled(kind, value, form) for value in values)] for name, (kind, values) in table.items()
    ]
    rows = [
        [cell + form["padding"] for cell in row] + [""] * form["spare_columns"]
        for row in zip(*columns, strict=True)
    ]
    lines = []
    for row in [*form["above"], *rows, *form["below"]]:
        line = io.StringIO()
        csv.writer(line, delimiter=form["delimiter"], quoting=form["quoting"]).writerow(row)
        lines.append(line.getvalue().removesuffix("\r\n") + form["line_end"])
    return "".join(lines).encode(form["encoding"])


def as_frame(table):
    dtypes = {"integer": "int64", "number": "float64", "date": "datetime64[us]", "boolean": "bool"}
    return pd.DataFrame(
        {name: pd.Series(values, dtype=dtypes.get(kind, "str")) for name, (kind, values) in table.items()}
    )


@shares_a_folder
@given(tables(), FORMS)
def test_a_table_reads_back_equal(read, table, form):
    encoding = "cp1252" if form["encoding"] == "cp1252" else None
    assert_frame_equal(read(saved(table, form), encoding=encoding).frame, as_frame(table), check_exact=True)


WRITERS = {
    "t.xlsx": lambda frame, path: frame.to_excel(path, index=False),
    "t.ods": lambda frame, path: frame.to_excel(path, index=False),
    "t.parquet": pd.DataFrame.to_parquet,
    "t.arrow": pd.DataFrame.to_feather,
    "t.csv.zip": lambda frame, path: frame.to_csv(path, index=False),
    "t.json": lambda frame, path: frame.to_json(path, orient="records", date_format="iso"),
    "t.jsonl": lambda frame, path: frame.to_json(path, orient="records", date_format="iso", lines=True),
    "t.html": lambda frame, path: frame.to_html(path, index=False, na_rep="", float_format=str),
    "t.dta": pyreadstat.write_dta,
    "t.sav": pyreadstat.write_sav,
    "t.xpt": pyreadstat.write_xport,
}


@pytest.mark.parametrize("name", WRITERS)
@settings(shares_a_folder, max_examples=8)
@given(tables())
def test_a_table_keeps_every_value_in_each_format(tmp_path, name, table):
    # Not every format has line breaks, truth values or spaces in names, and a spreadsheet computes "=A1".
    frame = as_frame(table).replace({"two\nlines": "two", "=A1": "A1"}).select_dtypes(exclude="bool")
    frame.columns = [f"v{place}" for place in range(frame.shape[1])]
    for column in frame.select_dtypes("datetime"):  # A workbook has no dates before March 1900.
        frame[column] = frame[column].clip(lower=pd.Timestamp("1900-03-01"))
    WRITERS[name](frame, tmp_path / name)
    assert_frame_equal(load(tmp_path / name).frame, frame, rtol=1e-15)


PIECES = [
    *",,,;\t\n\n\n\r\"' -.#%(",
    "1",
    "07",
    "2.5",
    "1,234",
    "a",
    "Total",
    "NA",
    "1/2/2024",
    "true",
    "é",
    "\0",
]


@shares_a_folder
@given(
    st.lists(st.sampled_from(PIECES), max_size=40),
    st.sampled_from([{}, {"header_row": 1}, {"delimiter": ","}]),
)
def test_any_text_gives_a_sound_table_or_a_clear_refusal(read, pieces, options):
    try:
        loaded = read("".join(pieces), **options)
    except TableError as error:
        assert str(error).startswith("Cannot read table.csv: ")
    else:
        assert loaded.frame.columns.is_unique
        assert loaded.profile.names == list(loaded.frame)
