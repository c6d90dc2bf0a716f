from math import nan

import pandas as pd
import pytest


@pytest.fixture
def column(read):
    """The values and the warnings of a column `x`, beside one of labels."""

    def values_and_warnings(cells, delimiter=",", **options):
        rows = [f'r{row}{delimiter}"{cell}"\n' for row, cell in enumerate(cells)]
        loaded = read(f"label{delimiter}x\n" + "".join(rows), **options)
        return loaded.frame["x"], " ".join(loaded.warnings)

    return values_and_warnings


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["1", "-2", "+3"], [1, -2, 3]),
        (["1", "", "3"], [1, nan, 3]),
        (["1.5", "NA", "n/a", "-", "NULL", "None", "?"], [1.5, *[nan] * 6]),
        (["1e3", ".5", "2.", "-inf"], [1000, 0.5, 2, -float("inf")]),
        (["1.234", "2.345"], [1.234, 2.345]),
        (["1,234", "950"], [1234, 950]),
        (["1,5", "1,234"], [1.5, 1.234]),
        (["0,123", "1,234"], [0.123, 1.234]),
        (["1,234.5", "1,234", "1,234,567"], [1234.5, 1234, 1234567]),
        (["1.234,5", "1.234", "7"], [1234.5, 1234, 7]),
        (["1 234,5", "12\u202f000", "1'000"], [1234.5, 12000, 1000]),
        (["12,34,567", "1,000"], [1234567, 1000]),
        (["$1,200.50", "-$3", "$-4", "($5.25)", "$ (6)", "$ -"], [1200.5, -3, -4, -5.25, -6, 0]),
        (["12,50 €", "3 €"], [12.5, 3]),
        (["(12)", "5-", "−7", "１２"], [-12, -5, -7, 12]),
        (["1999", "2024"], [1999, 2024]),
        (["20240105", "20240106"], [20240105, 20240106]),
        (["5", "9007199254740993"], [5, 9007199254740993]),
        (["true", "FALSE", "True"], [True, False, True]),
        (["", ""], [nan, nan]),
    ],
)
def test_numbers(column, cells, expected):
    values, warnings = column(cells)
    pd.testing.assert_series_equal(values, pd.Series(expected, name="x"), check_exact=True)
    assert warnings == ""


@pytest.mark.parametrize(
    "cells",
    [
        ["00501", "90210", "10001"],
        ["1234567890123456789", "1234567890123456781"],
        ["123456789012345678901234567890", "5"],
        ["+4915112345678", "+12025550123"],
        ["0x1F", "0x20"],
        ["NA", "None", "DE", "null", "Nan"],
        ["None", "None"],
        ["1.2.10", "1.3.11"],
        ["192.168.100.200", "192.168.100.201"],
        ["1,2,3", "4,5,6"],
        ["10-12", "3-4"],
        ["2013-14", "2014-15"],
        ["12:30", "13:45"],
        ["May", "June"],
        ["yes", "no"],
        ["A1", "17", "B2", "C3"],
        ["4711-03-12", "4712-04-11"],
    ],
)
def test_codes_and_words_stay_text(column, cells):
    values, warnings = column(cells)
    assert (values.tolist(), values.dtype, warnings) == (cells, "str", "")


def test_long_identifiers_with_a_gap_keep_their_digits(column):
    assert column(["9007199254740993", "", "12"])[0].dropna().tolist() == [9007199254740993, 12]


def test_booleans_with_a_gap_still_filter_and_average(column):
    values, _ = column(["true", "", "false"])
    assert (values.mean(), len(values[values])) == (0.5, 1)


def test_percentages_keep_their_scale_and_say_so(column):
    values, warnings = column(["12%", "7.5 %"])
    assert values.tolist() == [12, 7.5]
    assert "'12%' on line 2 was read as written" in warnings


def test_mixed_currencies_are_named(column):
    assert "mixes currencies" in column(["$5", "€6"])[1]


def test_a_few_words_among_numbers_become_missing_with_a_warning(column):
    values, warnings = column([*range(5000), "pending", "lost"])
    assert (values.sum(), values.isna().sum()) == (sum(range(5000)), 2)
    assert "2 other values" in warnings
    assert "'pending' on line 5002" in warnings


@pytest.mark.parametrize("stray", ["C536379", "X", "3+"])
def test_a_code_among_whole_numbers_keeps_the_column_text_with_a_warning(column, stray):
    values, warnings = column([*range(30), stray])
    assert values.iloc[-1] == stray
    assert f"{stray!r} on line 32" in warnings


def test_the_last_row_decides_as_much_as_the_first(column):
    assert column([*range(10000, 15000), "00501"])[0].iloc[-1] == "00501"
    assert column([*range(5000), "2.5"])[0].iloc[-1] == 2.5
    assert column([*["1.234"] * 5000, "1.234,5"], ";")[0].iloc[0] == 1234
    assert column([*[""] * 5000, "7"])[0].iloc[-1] == 7
    assert column([*["01/02/2024"] * 5000, "13/02/2024"])[0].iloc[0].month == 2


@pytest.mark.parametrize("delimiter", [";", "\t"])
@pytest.mark.parametrize("cells", [["1.234", "5.678"], ["1,234", "5,678"]])
def test_ambiguous_numbers_name_the_option_that_settles_them(column, cells, delimiter):
    assert '{"decimal": ","}' in column(cells, delimiter)[1]
    for decimal in ".,":
        values, warnings = column(cells, delimiter, decimal=decimal)
        assert (values[0], warnings) == (1.234 if decimal in cells[0] else 1234, "")


def test_one_column_settles_another(read):
    loaded = read("count;price;from;to\n1.234;2,5;01/02/2024;25/02/2024\n5.678;3;03/04/2024;04/04/2024\n")
    assert loaded.frame.iloc[0].tolist()[:3] == [1234, 2.5, pd.Timestamp("2024-02-01")]
    assert loaded.warnings == []


def test_both_decimal_marks_in_one_column_are_named(column):
    values, warnings = column(["1.5", "2,5", "3.25"], ";")
    assert values.tolist() == [1.5, 2.5, 3.25]
    assert "'2,5' on line 3" in warnings


@pytest.mark.parametrize(
    ("cell", "expected"),
    [
        *(
            (cell, "2024-03-25")
            for cell in (
                *(
                    "2024-03-25",
                    "2024/3/25",
                    "25/03/2024",
                    "3/25/2024",
                    "25.03.2024",
                    "25-03-2024",
                    "3/25/24",
                ),
                *("25 Mar 2024", "25-Mar-24", "25MAR2024", "March 25th, 2024", "Monday, 25 March 2024"),
                *("25. März 2024", "25 de marzo de 2024", "2024年3月25日"),
            )
        ),
        ("01.02.2024", "2024-02-01"),
        ("Mar 2024", "2024-03-01"),
        ("2024-03-25T14:05:09.25", "2024-03-25 14:05:09.25"),
        ("3/25/2024 2:05 PM", "2024-03-25 14:05"),
        ("Mar 25  2024 12:00:00 AM", "2024-03-25"),
        ("2024-03-25T14:05:00Z", "2024-03-25 14:05+00:00"),
        ("2024-03-25 14:05:00-03:30", "2024-03-25 14:05-03:30"),
        ("9999-12-31", "9999-12-31"),
    ],
)
def test_dates(column, cell, expected):
    values, warnings = column([cell, "NA", cell])
    assert (str(values[0]), values.isna().tolist(), warnings) == (
        str(pd.Timestamp(expected)),
        [False, True, False],
        "",
    )


def test_ambiguous_dates_name_the_option_that_settles_them(column):
    cells = ["01/02/2024", "03/04/2024"]
    assert '{"day_first": true}' in column(cells)[1]
    for day_first, month in ((True, 2), (False, 1)):
        values, warnings = column(cells, day_first=day_first)
        assert (values[0].month, warnings) == (month, "")


def test_dates_in_both_orders_stay_text_with_a_warning(column):
    values, warnings = column(["13/01/2024", "01/13/2024", "01/02/2024"])
    assert values.dtype == "str"
    assert "day_first" in warnings


def test_an_impossible_date_is_named(column):
    values, warnings = column(["2024-01-05", "2024-02-30", "2024-03-01", "2024-03-02"])
    assert values.isna().tolist() == [False, True, False, False]
    assert "'2024-02-30' on line 3" in warnings


def test_serial_dates_stay_numbers_with_a_warning(read):
    loaded = read("Order date,n\n45296,1\n45339,2\n")
    assert loaded.frame["Order date"].tolist() == [45296, 45339]
    assert "1899-12-30" in loaded.warnings[0]


def test_spellings_that_would_split_a_group(column):
    assert column(["Köln", "Ko\u0308ln"])[0].nunique() == 1
    assert column(["New York", "New\xa0York"])[0].tolist() == ["New York"] * 2
    assert "'red', 'RED'" in column(["red", "blue", "RED"])[1]
    assert column(["AA", "Aa", "aa"])[1] == ""
