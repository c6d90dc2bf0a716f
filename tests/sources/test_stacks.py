import json

import openpyxl
import pandas as pd
import pytest

from tests.sources.conftest import value
from tests.support.in_process import sandbox as sandbox
from toolkiln.errors import DoubtError, InputError, TableError

TOTAL = "df['amount'].sum()"


def test_files_of_any_layout_are_one_table_and_only_a_new_one_is_parsed(kiln, folder, parsed, monkeypatch):
    monkeypatch.setattr("toolkiln.sources.stack._MOST_OPEN", 2)
    months = folder(
        jan="item,amount\ntea,1\njam,2\n",
        feb="Sales in February\n\nAmount;item\n1.000,5;tea\n4,25;jam\n",
        none="item,amount\n",
    )
    pd.DataFrame({"item": ["tea"], "amount": [8]}).to_parquet(months / "mar.parquet")
    (months / "notes.pdf").write_text("%PDF-")
    by_file = "df.groupby('source_file')['Amount'].sum().to_dict()"
    assert kiln.run_code(by_file, months).result.values == {
        "feb.csv": 1004.75,
        "jan.csv": 3,
        "mar.parquet": 8,
    }
    parsed.clear()
    folder(may="item,amount\ntea,16\n")
    reply = kiln.run_code("df['Amount'].sum()", months)
    assert (value(reply), parsed) == (1031.75, ["may.csv", "months"])
    assert [(one.data_path, one.files, one.rows) for one in reply.result.sources] == [(str(months), 5, 6)]
    (months / "jan.csv").unlink()
    assert value(kiln.run_code("df['Amount'].sum()", months)) == 1028.75


def test_a_reply_names_a_pattern_or_a_list_so_that_it_runs_again(kiln, folder, tmp_path):
    months = folder(a1="amount\n1\n", a2="amount\n2\n", b="amount\n4\n").rename(tmp_path / "sales [old]")
    for given, total in ((months / "a*.csv", 3), ([months / "a1.csv", months / "b.csv"], 5)):
        reply = kiln.run_code(TOTAL, given)
        assert (value(reply), value(kiln.run_code(TOTAL, reply.data_path))) == (total, total)


def test_a_column_that_some_files_lack_is_refused_only_when_it_is_used(kiln, folder):
    months = folder(jan="item,amount\ntea,1\n", feb="item,total\njam,2\n", mar="item,amount\ntea,4\n")
    assert value(kiln.run_code("df['item'].nunique()", months)) == 2
    for code in (TOTAL, "len(df.dropna())"):
        with pytest.raises(DoubtError, match=r"'amount' is missing from 1 file: 'feb\.csv'"):
            kiln.run_code(code, months)
    assert value(kiln.run_code(TOTAL, months, read_options={"rename": {"total": "amount"}})) == 7
    allowed = kiln.run_code(TOTAL, months, read_options={"allow_missing": ["amount"]})
    assert value(allowed) == 5 and "'feb.csv'" in " ".join(allowed.result.warnings)
    with pytest.raises(TableError, match="'totl', which none of its files has"):
        kiln.describe(months, read_options={"rename": {"totl": "amount"}})


def test_a_column_that_changes_type_names_the_files_even_if_the_code_fails(kiln, folder):
    months = folder(jan="n,code\n1,12\n", feb="n,code\n2,007\n", mar="n,code\n4,\n", apr="n,code\n8,1.5\n")
    assert value(kiln.run_code("df.n.sum()", months)) == 15
    for code in ("df.code.max()", "df.code.mean()", "SELECT avg(code) FROM df"):
        with pytest.raises(DoubtError, match=r"text in 'feb\.csv'; numbers in 'apr\.csv', 'jan\.csv'"):
            kiln.run_code(code, months)
    as_text = kiln.run_code("df.code.dropna().tolist()", months, read_options={"types": {"code": "text"}})
    assert value(as_text) == ["1.5", "007", "12"]


@pytest.mark.parametrize(
    ("first", "second", "cause"),
    [
        ("$5", "€7", "changes unit"),
        ("5%", "0.07", "no % sign in 'b.csv'"),
        ("2024-01-05T10:00:00+01:00", "2024-07-05T10:00:00+02:00", "timezone"),
        ("9007199254740993\n3,1", "0.5", "too long for a float"),
    ],
)
def test_cells_that_would_change_their_meaning_are_doubted(kiln, folder, first, second, cause):
    months = folder(a=f"n,x\n1,{first}\n", b=f"n,x\n2,{second}\n")
    (doubt,) = kiln.describe(months).doubts
    assert doubt.column == "x" and cause in doubt.text


def test_one_files_doubt_is_the_stacks_and_names_that_file(kiln, folder):
    months = folder(jan="day,amount\n2024-01-20,1\n", feb="day,amount\n01/02/2024,2\n03/02/2024,4\n")
    assert value(kiln.run_code(TOTAL, months)) == 7
    february = "df.loc[df.day.dt.month == 2, 'amount'].sum()"
    with pytest.raises(DoubtError, match=r"day_first.*In 'feb\.csv'"):
        kiln.run_code(february, months)
    assert value(kiln.run_code(february, months, read_options={"day_first": True})) == 6


def test_text_is_read_as_amounts_in_every_file_and_copies_are_named(kiln, folder):
    months = folder(a="id,w\n1,9 kg\n2,10 kg\n", b="id,w\n1,9 kg\n2,10 kg\n")
    reply = kiln.run_code("df.w.mean()", months)
    assert value(reply) == 9.5
    assert "'a.csv', 'b.csv' are identical" in reply.result.warnings[0]
    with pytest.raises(DoubtError, match=r"changes unit: it has 'lb' in 'c\.csv'"):
        kiln.run_code("df.w.mean()", folder(c="id,w\n1,9 lb\n2,11 lb\n"))


def test_sheets_stack_the_same_way(kiln, tmp_path):
    book = openpyxl.Workbook()
    for sheet, width in ((book.active, 4), (book.create_sheet("Feb"), 3)):
        for row in (["item", "shop", "amount", "tax"], ["tea", "x", 1, 5], ["jam", "y", 2, 6]):
            sheet.append(row[:width])
    book.save(path := tmp_path / "year.xlsx")
    assert value(kiln.run_code(TOTAL, path, read_options={"sheet": "*"})) == 6
    book["Feb"]["C1"] = "total"
    book.save(renamed := tmp_path / "renamed.xlsx")
    assert (
        value(kiln.run_code(TOTAL, renamed, read_options={"sheet": "*", "rename": {"total": "amount"}})) == 6
    )
    with pytest.raises(DoubtError, match="'tax' is missing from 1 sheet: 'Feb'"):
        kiln.run_code("df.tax.sum()", path, read_options={"sheet": "*"})
    assert (
        value(kiln.run_code("df.tax.sum()", path, read_options={"sheet": "*", "allow_missing": ["tax"]}))
        == 11
    )


def test_what_cannot_be_stacked_is_named(kiln, folder, monkeypatch):
    def refusal(given):
        with pytest.raises(InputError) as caught:
            kiln.describe(given)
        return str(caught.value)

    months = folder()
    assert "the folder is empty" in refusal(months)
    assert "No table file" in refusal(months / "*.csv")
    assert "b.csv is empty" in refusal(folder(a="n\n1\n", b=""))
    assert "Cannot read b.csv" in refusal(folder(b="%PDF-1.4"))
    assert "read_options" in refusal(folder(b="n,source_file\n1,x\n"))
    assert "Only files" in refusal(json.dumps([str(months), "db://shop/orders"]))
    monkeypatch.setattr("toolkiln.sources.locate.MAX_STACKED_FILES", 1)
    assert "There are 2 files" in refusal(months)
    monkeypatch.undo()
    (months / "_delta_log").mkdir()
    (months / "part-0.parquet").write_text("PAR1")
    assert "outdated rows" in refusal(months)


def test_a_combined_table_in_the_folder_is_not_counted(kiln, folder):
    months = folder(a="amount\n1\n", b="amount\n2\n")
    (months / "all.csv").write_bytes(b"source_file,amount,warnings,error\r\n/a.csv,3,,\r\n")
    assert value(kiln.run_code(TOTAL, months)) == 3


def test_one_files_decimal_comma_puts_anothers_thousands_in_doubt(kiln, folder):
    months = folder(jan='item,amount\ntea,"2,5"\njam,"1,25"\n', feb='item,amount\ntea,"1,125"\n')
    with pytest.raises(DoubtError, match=r"either mark in 'feb\.csv'"):
        kiln.run_code(TOTAL, months)
    for mark, total in ((",", 4.875), (".", 1128.75)):
        assert value(kiln.run_code(TOTAL, months, read_options={"decimal": mark})) == total
    assert value(kiln.run_code(TOTAL, folder(feb="item,amount\ntea,7000\n"))) == 7003.75


def test_options_and_file_endings_match_in_any_letter_case(kiln, folder):
    months = folder(a="shop,item,code\nx,tea,01\n,jam,02\n")
    (months / "b.CSV").write_text("Shop,item,CODE\ny,tea,3\n,jam,4\n")
    options = {"fill_down": ["shop"], "types": {"code": "text"}}
    reply = kiln.run_code("(df.shop + df.code).tolist()", months / "*.csv", read_options=options)
    assert value(reply) == ["x01", "x02", "y3", "y4"]
