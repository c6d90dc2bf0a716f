import time

import pytest

from toolkiln.batch import journal
from toolkiln.errors import InputError
from toolkiln.toolcode.hidden_inputs import hidden_inputs_of


@pytest.mark.parametrize(
    ("code", "clock", "chance"),
    [
        ("pd.Timestamp.now()", True, False),
        ("date.today()", True, False),
        ("np.datetime64('now')", True, False),
        ("df.query('due < \"Today\"')", True, False),
        ("from time import time as t", True, False),
        ("import uuid", True, True),
        ("df.sample(3)", False, True),
        ("np.random.default_rng().normal()", False, True),
        ("from sklearn.cluster import KMeans", False, True),
        ("df.sample(3, random_state=0)", False, False),
        ("np.random.default_rng(1).normal()", False, False),
        ("'Sales until now.'\ndf.time.dt.time, df.snow, df['known']", False, False),
        ("from datetime import time", False, False),
    ],
)
def test_the_clock_and_chance_are_recognised(code, clock, chance):
    hidden = hidden_inputs_of(code, {})

    assert (hidden.clock, hidden.chance) == (clock, chance)


@pytest.fixture
def unfinished(shops):
    """One good file, whose answer is remembered because the other is bad."""
    paths = shops(2)
    paths[1].write_text("")
    return paths


def test_an_answer_from_the_clock_is_never_resumed(unfinished, promote, run_many):
    promote('import pandas as pd\ndef run(df, day: str = "2024-01-01"):\n    return str(pd.Timestamp(day))\n')

    def twice(day):
        return [run_many("total", unfinished, {"day": day})[1][0] for _ in range(2)]

    first, second = twice("now")
    assert not second.resumed and second.reply.result.values != first.reply.result.values
    assert twice("2024-05-06")[1].resumed


def test_nothing_is_resumed_in_another_zone_or_with_other_libraries(
    unfinished, promote, run_many, monkeypatch
):
    name = promote()
    assert [run_many(name, unfinished)[0].resumed for _ in range(2)] == [0, 1]

    with monkeypatch.context() as changed:
        changed.setenv("TZ", "Pacific/Chatham")
        time.tzset()
        elsewhere = run_many(name, unfinished)[0]
    time.tzset()
    monkeypatch.setattr(journal, "library_versions", lambda: {"pandas": "99"})

    assert elsewhere.resumed == run_many(name, unfinished)[0].resumed == 0


def test_a_batch_keeps_to_one_version_of_a_further_table(kiln, shops, promote, tmp_path):
    (rates := tmp_path / "rates.csv").write_text("rate,note\n2,x\n")
    name = promote("import pandas as pd\ndef run(df, rates: pd.DataFrame):\n    return rates.rate[0]\n")

    def edit(*_):
        rates.write_text("rate,note\n3,x\n")

    with pytest.raises(InputError, match="changed during the batch"):
        kiln.run_many(name, shops(3), tables={"rates": rates}, on_file=edit)
