import pytest

from tests.pipeline.test_checks import tool

TOTAL = tool('"""Sum."""\nreturn df[df["shop"] == {!r}]["units"].sum()')


def table(tmp_path, shops, name="sales.csv"):
    path = tmp_path / name
    path.write_text("shop,units\n" + "".join(f"{shop},{10**place}\n" for place, shop in enumerate(shops)))
    return path


def test_slips_of_case_are_one_value_in_this_file_and_the_next(kiln, ollama, tmp_path):
    ollama.script(TOTAL.format("East"))
    reply = kiln.generate("Total units in the East", table(tmp_path, ["East", "East", "EAST", "West"]))
    assert (reply.result.values, reply.verification) == ({"value": 111}, "confirmed")
    assert any('"East" and "EAST"' in warning for warning in reply.result.warnings)
    later = table(tmp_path, ["West", "east", "East"], "later.csv")
    assert kiln.run(reply.tool.name, later).result.values == {"value": 110}


def test_names_that_follow_no_rule_are_merged_one_by_one(kiln, ollama, tmp_path):
    ollama.script(TOTAL.format("Bo's Bar"))
    path = table(tmp_path, ["Bo's Bar", "Bo's Bar", "bo's bar", "IKEA"])
    assert kiln.generate("Total units of Bo's Bar", path).result.values == {"value": 111}


@pytest.mark.parametrize(
    ("question", "shops"),
    [
        ("Total units of AABB", ["AABB", "AABB", "aabb", "AaBb"]),
        ("Total units of AA", ["AA", "AA", "aa", "B"]),
        ("Total units in the East, matching case", ["East", "East", "east", "West"]),
    ],
)
def test_case_that_may_matter_is_kept(kiln, ollama, tmp_path, question, shops):
    ollama.script(TOTAL.format(shops[0]))
    assert kiln.generate(question, table(tmp_path, shops)).result.values == {"value": 11}


def test_supplied_code_is_left_as_it_is_and_the_reader_warns(kiln, tmp_path):
    path = table(tmp_path, ["East", "East", "east", "West"])
    result = kiln.generate("Total units in the East", path, code=TOTAL.format("East")).result
    assert result.values == {"value": 11}
    assert "nearly the same" in result.warnings[0]
