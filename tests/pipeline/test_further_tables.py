import pytest

JOINED = "SELECT zone, avg(age) FROM df JOIN zones ON code = region GROUP BY 1"
ALONE = "SELECT region, avg(age) FROM df GROUP BY 1"


@pytest.fixture
def tables(tmp_path):
    (path := tmp_path / "zones.csv").write_text("code,zone\nnorth,cold\nsouth,warm\neast,warm\n")
    return {"zones": path}


@pytest.mark.parametrize("code", [ALONE, "def run(df, zones):\n    return df.groupby('region').age.mean()"])
def test_code_that_ignores_the_table_that_is_asked_about_is_repaired(kiln, ollama, people, tables, code):
    ollama.script(code, JOINED)
    reply = kiln.generate("Mean age for each zone", people, tables=tables)
    assert sorted(row[0] for row in reply.result.tables[0].rows) == ["cold", "warm"]
    assert all(check.passed for check in reply.checks)


def test_a_table_that_the_question_does_not_need_may_stay_unread(kiln, ollama, people, tables):
    ollama.script(ALONE)
    reply = kiln.generate("Mean age for each region", people, tables=tables)
    assert [check.passed for check in reply.checks if check.name == "reads the further tables"] == [True]
