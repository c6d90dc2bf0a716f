import pytest

from tests.support.in_process import sandbox as sandbox
from toolkiln.prompts.own_examples import own_examples

ROWS = [
    (f"Item {n}", "abc"[n % 3], ("in", "out")[n % 2], n * 1.5, n % 7, f"2024-0{n % 4 + 1}-15", f"t{n % 3}", n)
    for n in range(30)
]


@pytest.mark.slow
@pytest.mark.parametrize("tags", ["[{}, O'Neil]", "['{}', 'x, y']"])
def test_every_example_passes_the_checks_on_its_own_table(kiln, tmp_path, tags):
    path = tmp_path / "stock.csv"
    lines = [",".join(map(str, row[:6])) + f',"{tags.format(row[6])}",{row[7]}' for row in ROWS]
    path.write_text("\n".join(["Item name,group,way,Unit price,order,day,tags,row_id", *lines]))
    examples = own_examples(kiln.describe(path))
    assert len(examples) == 17
    assert not any("row_id" in example.code for example in examples)
    for example in examples:
        reply = kiln.generate(example.question, path, code=example.code)
        assert [check.detail for check in reply.checks if not check.passed] == [], example.code
        assert reply.tool and kiln.inspect(reply.tool.name).language == example.language
        if "t0 in tags" in example.question:
            assert reply.result.values == {"value": 10}


def test_a_name_or_a_cell_that_could_end_its_quotes_is_in_no_example(kiln, tmp_path):
    path = tmp_path / "odd.csv"
    path.write_text('"a""b",place,n\n1,Hell\'s,1\n2,Hell\'s,2\n3,West,2\n')
    written = " ".join(example.question + example.code for example in own_examples(kiln.describe(path)))
    assert "West" in written and "Hell" not in written and 'a"b' not in written


def test_a_name_that_only_ends_like_a_key_is_a_measure(kiln, tmp_path):
    path = tmp_path / "bills.csv"
    path.write_text("CustomerID,paid\n1,2.5\n2,3.5\n3,3.5\n3,3.5\n")
    assert "Is there any row with paid above 3?" in [
        one.question for one in own_examples(kiln.describe(path))
    ]
