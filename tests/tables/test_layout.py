import pytest
from pandas.testing import assert_frame_equal

from toolkiln.errors import TableError

HEADER = "name,city,amount\n"
ROWS = "Ada,Oslo,10\nBen,Rome,25\nCy,Bern,7\n"
CLEAN = HEADER + ROWS


def warned(loaded, *phrases):
    return any(all(phrase in warning for phrase in phrases) for warning in loaded.warnings)


def test_a_clean_file_has_no_warnings_and_says_how_it_was_read(read):
    loaded = read(CLEAN)
    assert loaded.frame.to_dict("list") == {
        "name": ["Ada", "Ben", "Cy"],
        "city": ["Oslo", "Rome", "Bern"],
        "amount": [10, 25, 7],
    }
    assert loaded.warnings == []
    assert loaded.read_as == {"format": "csv", "encoding": "utf-8", "delimiter": ",", "header_row": 1}


@pytest.mark.parametrize(
    "text",
    [
        *(CLEAN.replace(",", sign) for sign in (";", "\t", "|", ", ", " , ", "   ")),
        *(CLEAN.replace("\n", end) for end in ("\r\n", "\r", ",\n", ",,,\n")),
        "sep=;\n" + CLEAN.replace(",", ";"),
        "sep=:\r\n" + CLEAN.replace(",", ":"),
        "\n\n" + CLEAN + "\n,,\n,,\n",
        CLEAN.rstrip(),
        CLEAN + "\x1a",
        "".join(f",{line}\n" for line in CLEAN.splitlines()),
        "'name','city','amount'\n'Ada','Oslo',10\n'Ben','Rome',25\n'Cy','Bern',7\n",
        '"name" , "city" , "amount"\n"Ada" , "Oslo" , 10\n"Ben" , "Rome" , 25\n"Cy" , "Bern" , 7\n',
        "| name | city | amount |\n|---|---|--:|\n|Ada|Oslo|10|\n|Ben|Rome|25|\n|Cy|Bern|7|\n",
        f"```csv\n{CLEAN}```\n",
    ],
)
def test_other_spellings_of_the_same_table(read, text):
    loaded = read(text)
    assert_frame_equal(loaded.frame, read(CLEAN).frame)
    assert loaded.warnings == []


@pytest.mark.parametrize(
    ("text", "phrases"),
    [
        ("Sales report\n\n" + CLEAN, ("1 line", "line 1: 'Sales report'", "header_row")),
        ("Sales report,,\n,,\n" + CLEAN, ("1 line", "line 1")),
        ("Sales, by city\n" + CLEAN, ("1 line", "line 1")),
        ("Sales, by city\n" + CLEAN.replace(",", ";"), ("1 line", "line 1")),
        ("Exported:,2024-01-05\nBy:,Ann\n\n" + CLEAN, ("2 lines", "line 1")),
        ("Exported,2024-01-05,\nBy,Ann,\n,,\n" + CLEAN, ("2 lines", "line 1")),
        ("Report,Sales\nYear,2024\n" + CLEAN, ("2 lines", "line 1")),
        ("# made by a program, version 2\n# on a Monday\n" + CLEAN, ("2 lines", "line 1")),
        ("Note\n" * 12 + CLEAN, ("12 lines", "line 1")),
        (CLEAN + "\nSource: the shop\n* provisional\n", ("2 lines", "line 6")),
        (CLEAN + "Source: the shop,,\n", ("1 line", "line 5")),
        (CLEAN + "\nAmounts are net, in euros\n", ("1 line", "line 6")),
        (CLEAN + "(3 rows)\n", ("1 line", "line 5")),
        (CLEAN + "Total,,42\n", ("1 total row", "line 5")),
        (CLEAN + ",Grand total:,42\n\nSource: the shop\n", ("1 total row", "line 5")),
        (CLEAN + "Total,,99\n", ("1 total row", "line 5")),
        (CLEAN + ",,42\n", ("1 total row", "line 5")),
        (CLEAN + "Total,,42\nAverage,,14\n", ("2 total rows",)),
        (CLEAN + "Total,,42\nRefunds are in brackets.,,\n", ("1 line below the total", "line 6")),
        (CLEAN + "\nTOTAL,,42\nChecked by,Ann,\nDraft,,\n", ("2 lines below the total", "line 7")),
        (HEADER + "Ada,Oslo,10\nBen,Rome,25\nTotal,,35\nCy,Bern,7\n", ("1 total row", "line 4")),
        (HEADER + "Ada,Oslo,10\nOslo total,,10\nBen,Rome,25\nCy,Bern,7\n", ("1 total row", "line 3")),
        (HEADER + "Total,,42\n" + ROWS, ("1 total row", "line 2")),
        (HEADER + "Ada,Oslo,10\nBen,Rome,25\nSubtotal,,35\nCy,Bern,7\nTotal,,42\n", ("2 total rows",)),
        (HEADER + "Ada,Oslo,10\n\n,,\nBen,Rome,25\nCy,Bern,7\n", ("2 blank rows", "line 3")),
        (HEADER + "Ada,Oslo,10\n" + HEADER + "Ben,Rome,25\nCy,Bern,7\n", ("repeating the header", "line 3")),
        (HEADER + "Ada,Oslo,10\n# checked\nBen,Rome,25\nCy,Bern,7\n", ("comments", "line 3")),
        (HEADER + ",,(EUR)\n" + ROWS, ("units", "line 2")),
        (HEADER + "-,-,$\n" + ROWS, ("units", "line 2")),
        (
            CLEAN + "\nCosts\nitem,unit,cost\nrent,month,5\nheat,year,2\n",
            ("another table", "header_row to 7"),
        ),
    ],
)
def test_what_surrounds_the_table_is_skipped_with_a_warning(read, text, phrases):
    loaded = read(text)
    assert_frame_equal(loaded.frame, read(CLEAN).frame)
    assert warned(loaded, *phrases), loaded.warnings


@pytest.mark.parametrize(
    ("text", "names", "rows"),
    [
        (",a,b\n0,1.5,x\n1,2.5,y\n", ["Unnamed: 0", "a", "b"], 2),
        (",value\nx,1\ny,2\n", ["Unnamed: 0", "value"], 2),
        (",0\nx,15\ny,27\n", ["Unnamed: 0", "0"], 2),
        ("country,2019,2020\nPeru,5.5,6\nChad,7,8\n", ["country", "2019", "2020"], 2),
        ("country,2020\nPeru,5\nChad,7\n", ["country", "2020"], 2),
        ("shop,2024-01-01,2024-02-01\nA,5,6\nB,7,8\n", ["shop", "2024-01-01", "2024-02-01"], 2),
        ("0,1,2\n5.5,6,1\n7,8,2\n", ["0", "1", "2"], 2),
        ("name,team\nAda,red\nBen,red\n", ["name", "team"], 2),
        ("name,team,note,more\nAda,,,\nBen,red,x,y\nCy,blue,z,w\n", ["name", "team", "note", "more"], 3),
        ("a,b,c,d\n1,,,\n2,,,\n3,,,\n", ["a", "b", "c", "d"], 3),
        ("a,b,c\n1,2,3\n4,5,6\n7,,\n", ["a", "b", "c"], 3),
        ("name,age,note\nAda,3,x\nBen,4,y\nCy,,\n", ["name", "age", "note"], 3),
        ("#id,score\n1,2\n3,4\n", ["#id", "score"], 2),
        (' name ,"net\namount"\nAda,1\n', ["name", "net amount"], 1),
        ("id,tags\n1,a;b;c\n2,d;e;f\n3,g;h;i\n", ["id", "tags"], 3),
        ("name;price, EUR\nA;1,5\nB;2,5\n", ["name", "price, EUR"], 2),
        ("value\n1,5\n2,25\n3\n", ["value"], 3),
        ("name\nLee, Ann\nCruz, Ben\nNg, Cy\n", ["name"], 3),
        ("full name\nAnn Lee\nBen Cruz\n", ["full name"], 2),
        ("review\nIt was good, and it came on time.\nI did not like it at all.\n", ["review"], 2),
        ("film,gross\nUp,5\nHer,2\nTotal Recall,9\n", ["film", "gross"], 3),
        ("name,country,score\nAll Blacks,NZ,5\nBoks,ZA,2\nPumas,AR,9\n", ["name", "country", "score"], 3),
        ("word,meaning\nif,a condition\nfor,a loop\nreturn,leaves\n", ["word", "meaning"], 3),
        (
            'question,answer\nHow do I log in?,Use the form.\nIs it free?,"Yes, for now it is."\n',
            ["question", "answer"],
            2,
        ),
    ],
)
def test_ordinary_tables_that_resemble_something_else(read, text, names, rows):
    loaded = read(text)
    assert (list(loaded.frame), len(loaded.frame), loaded.warnings) == (names, rows, [])


@pytest.mark.parametrize(
    "text", [ROWS, "1,2,3\n4,5,6\n7,8,9\n", "1,5;2,5;x\n3,5;4;y\n1;2;z\n", "a,x,u\nb,x,u\nc,x,v\n"]
)
def test_no_header(read, text):
    loaded = read(text)
    assert (list(loaded.frame), len(loaded.frame)) == (["column_1", "column_2", "column_3"], 3)
    assert warned(loaded, "no header", "header_row")


def test_header_row_is_obeyed(read):
    assert list(read(CLEAN, header_row=2).frame) == ["Ada", "Oslo", "10"]
    assert read(CLEAN, header_row=0).frame.shape == (4, 3)
    assert read('"Two\nlines"\n\n' + CLEAN, header_row=4).warnings == []
    with pytest.raises(TableError, match="header_row is 9"):
        read(CLEAN, header_row=9)


def test_a_header_of_two_lines_is_joined(read):
    loaded = read("site,before,,after,\n,low,high,low,high\nA,1,2,3,4\nB,5,6,7,8\n")
    assert list(loaded.frame) == ["site", "before low", "before high", "after low", "after high"]
    assert warned(loaded, "spans 2 lines")


def test_repeated_names_are_numbered(read):
    loaded = read("a,a,a.1,,b\n1,2,3,4,5\n")
    assert list(loaded.frame) == ["a", "a.2", "a.1", "Unnamed: 3", "b"]
    assert warned(loaded, "repeated")


def test_ragged_rows_are_named_and_lose_nothing(read):
    loaded = read(CLEAN + "Di,Riga\nEd,Bonn,3,extra\nFlo,Graz,4\n")
    assert loaded.frame.shape == (6, 4)
    assert loaded.frame.iloc[4, 3] == "extra"
    assert warned(loaded, "1 with fewer", "line 5")
    assert warned(loaded, "1 with more", "line 6")


def test_row_names_as_r_writes_them(read):
    loaded = read('"x" "y"\n"1" 2.5 3\n"2" 4.5 5\n', name="table.txt")
    assert loaded.frame.to_dict("list") == {"Unnamed: 0": [1, 2], "x": [2.5, 4.5], "y": [3, 5]}


def test_a_stray_quote_swallows_no_rows(read):
    loaded = read(HEADER + 'Ada,"Oslo,10\nBen,Rome,25\nCy,"Bern, CH",7\n')
    assert loaded.frame["amount"].tolist() == [10, 25, 7]
    assert warned(loaded, "quotation mark", "line 2")


def test_two_stray_quotes_that_make_valid_csv_are_named(read):
    assert warned(read(CLEAN + 'Di,",3\nEd,",4\nFlo,Graz,5\n'), "line 5", "look like a row")


def test_quotes_inside_cells(read):
    loaded = read('size,note\n12" disc,"say \\"hi\\", then go"\n5,"a ""b"" c"\n')
    assert loaded.frame.to_numpy().tolist() == [['12" disc', 'say "hi", then go'], ["5", 'a "b" c']]


def test_a_total_that_does_not_add_up_is_a_doubt(read):
    loaded = read("firm,sales\nShell,5\nBP,4\nTotal,3\n")
    assert len(loaded.frame) == 3
    assert warned(loaded, "1 row may be a total", "line 4")


def test_one_total_a_section(read):
    loaded = read(HEADER + "Ada,Oslo,10\nBen,Rome,25\nTotal,,35\nCy,Bern,7\nTotal,,7\n")
    assert_frame_equal(loaded.frame, read(CLEAN).frame)
    assert warned(loaded, "2 total rows")


def test_total_as_a_category_of_a_long_table_is_a_doubt(read):
    loaded = read("year,sex,n\n2020,F,1\n2020,M,2\n2020,Total,3\n2021,F,4\n2021,M,5\n2021,Total,9\n")
    assert len(loaded.frame) == 6
    assert warned(loaded, "2 rows may be a total")


@pytest.mark.parametrize("middle", ["Subtotal,,99", "Total,Oslo,35"])
def test_a_total_among_the_rows_that_may_be_data_is_a_doubt(read, middle):
    loaded = read(HEADER + f"Ada,Oslo,10\nBen,Rome,25\n{middle}\nCy,Bern,7\n")
    assert len(loaded.frame) == 4
    assert warned(loaded, "1 row may be a total", "line 4")


def test_the_tax_lines_of_an_invoice_are_no_items(read):
    items = "item,code,qty,price,net\npen,p1,2,5,10\nink,i1,3,10,30\n"
    loaded = read(items + "Subtotal,,,,40\nVAT 20%,,,,8\nTotal,,,,48\n")
    assert_frame_equal(loaded.frame, read(items).frame)


def test_a_title_with_the_word_total_among_the_rows_is_data(read):
    loaded = read("film,gross\nUp,5\nHer,2\nTotal Recall,7\nJaws,\n")
    assert (len(loaded.frame), loaded.warnings) == (4, [])


def test_a_total_under_dates_leaves_them_dates(read):
    frame = read("day,sales\n2024-01-01,5\n2024-01-02,6\nTotal,11\n").frame
    assert (frame["day"].dtype.kind, frame["sales"].sum()) == ("M", 11)


@pytest.mark.parametrize(
    "text",
    [
        "name,age,city\nAnn,3,Oslo\nBob,4,Rome\n\nCy,,Bern\n",
        "name,a,b\nAnn,absent,sick\nBob,5,1\nCy,6,2\n",
        "text,label\nGood,1\nIt was not as bad as I feared.,0\nI did not like this film at all.,\n",
        "item,n\na,1\nb,2\n,3\n",
    ],
)
def test_odd_rows_of_data_are_kept(read, text):
    assert len(read(text).frame) == 3


def test_a_blank_line_below_the_header(read):
    assert_frame_equal(read(HEADER + "\n" + ROWS * 2).frame, read(CLEAN + ROWS).frame)


def test_a_header_alone(read):
    loaded = read(HEADER)
    assert loaded.frame.shape == (0, 3)
    assert warned(loaded, "no rows")
