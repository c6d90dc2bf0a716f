import math
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from tests.sources.conftest import value
from toolkiln.errors import InputError, TableError
from toolkiln.registry.retention import clean

# Source text for a cell, and the type that pandas is to hold such cells in.
TEXTS = st.text(st.characters(codec="utf-8"), max_size=8) | st.sampled_from(
    ["007", "NA", "", " a ", "=1", "1,5"]
)
TIMES = st.datetimes(pd.Timestamp("1900").to_pydatetime(), pd.Timestamp("2100").to_pydatetime()).map(str)
CELLS = {
    "pd.array({}, 'Int64')": st.integers(-(2**63), 2**63 - 1) | st.integers(-5, 5),
    "np.array({}, float)": st.floats(allow_nan=False),
    "np.array({}, 'float32')": st.floats(allow_nan=False, width=32),
    "pd.array({}, 'boolean')": st.booleans(),
    "pd.array({}, 'str')": TEXTS,
    "pd.Categorical({}, ['low', 'high', 'unused'], ordered=True)": st.sampled_from(["low", "high"]),
    "pd.to_datetime({}, format='ISO8601')": TIMES,
    "pd.to_datetime({}, format='ISO8601', utc=True).tz_convert('Asia/Kolkata')": TIMES,
    "pd.to_timedelta({}, 'us')": st.integers(-(10**15), 10**15),
    "[cell and Decimal(cell) for cell in {}]": st.decimals(-(10**9), 10**9, places=4).map(str),
    "pd.Series({}, dtype=object)": st.integers(-5, 5) | TEXTS | st.lists(st.integers(0, 2**70), max_size=2),
}
NAMES = "import numpy as np, pandas as pd\nfrom decimal import Decimal\nfrom math import inf\n"
# Each cell as text that tells its value exactly, with numbers of every type written alike.
SPELL = """
def spelled(cell):
    if cell is None or cell is pd.NA or cell is pd.NaT or cell != cell:
        return None
    if isinstance(cell, (bool, np.bool_)):
        return str(cell)
    if isinstance(cell, (Decimal, float, np.floating)):
        return str(int(cell)) if abs(cell) < inf and cell == int(cell) else repr(float(cell))
    return ascii(cell) if isinstance(cell, str) else str(cell)
def cells(frame):
    return {name: [spelled(cell) for cell in column.array] for name, column in frame.items()}
"""


@st.composite
def frames(draw):
    rows = draw(st.integers(1, 6))
    columns = [
        form.format(draw(st.lists(st.none() | cells, min_size=rows, max_size=rows)))
        for form, cells in CELLS.items()
    ]
    return "pd.DataFrame({" + ", ".join(f"'c{at}': {column}" for at, column in enumerate(columns)) + "})"


@pytest.mark.slow
@settings(max_examples=12, suppress_health_check=list(HealthCheck))
@given(frames())
def test_a_result_keeps_every_value_through_its_uri(kiln, frame):
    here = {}
    exec(f"{NAMES}{SPELL}\nexpected = cells({frame})", here)
    (table,) = kiln.run_code(NAMES + frame).result.tables
    assert kiln.run_code(f"{NAMES}{SPELL}\ncells(df)", table.uri).result.values == here["expected"]


def test_a_cleaned_table_feeds_the_next_question_whole_and_says_how_to_make_it_again(kiln, tmp_path):
    path = tmp_path / "long.csv"
    path.write_text("n\n" + "\n".join(map(str, range(20_000))))
    code = (
        "import pandas as pd\ndef run(df):\n    return df.assign(code=df.n.astype(str).str.zfill(6), "
        "band=pd.cut(df.n, [-1, 9, 10**6]), day=pd.Timestamp('2024-01-31')).set_index('code')"
    )
    (table,) = kiln.generate("Clean it", path, name="clean", code=code).result.tables
    assert len(table.rows) < 20_000
    check = "[len(df), df.code[7], str(df.band.max()), df.day.dt.day.max(), df.n.sum()]"
    assert value(kiln.run_code(check, table.uri)) == [20_000, "000007", "(9, 1000000]", 31, 199_990_000]
    made = kiln.generate("Total n?", table.uri, name="total", code="SELECT sum(n) FROM df")
    assert made.run_again["data_path"] == made.result.sources[0].data_path == table.uri

    clean(kiln.settings, older_than_days=0)
    with pytest.raises(
        TableError, match=r'expired.*`run_tool` with \{"name": "clean", "data_path": ".*long\.csv"'
    ):
        kiln.run("total", table.uri)
    assert value(kiln.run("total", kiln.run("clean", path).result.tables[0].uri)) == 199_990_000


def test_a_querys_table_keeps_its_types(kiln, people):
    query = "SELECT region, nullif(count(*), 4) n, sum(charges)::DECIMAL d, today() t FROM df GROUP BY 1"
    uri = kiln.run_code(query, people).result.tables[0].uri
    assert [column.type for column in kiln.describe(uri).columns] == ["text", "number", "number", "date"]


@pytest.mark.parametrize("uri", ["", "../../config.yaml", "0" * 32])
def test_a_uri_leads_to_nothing_else(kiln, uri):
    with pytest.raises(InputError, match=r"not the `uri`|has expired, or"):
        kiln.describe(f"toolkiln://results/{uri}")


def test_a_dataframe_or_records_are_a_table(kiln):
    frame = pd.DataFrame(
        {"code": ["01", "02"], "price": [Decimal("0.10"), None], "n": np.array([200, 200], "uint8")},
        index=pd.Index(["tea", "jam"], name="item"),
    )
    stock = [{"item": "tea", "left": 3}, {"item": "jam", "left": 4}]
    code = "both = df.merge(stock)\n[both.code[0], both.price[0], (both.n * both.left).sum()]"
    assert value(kiln.run_code(code, frame, tables={"stock": stock})) == ["01", 0.1, 1400]
    frame.loc["tea", "n"] = 1
    assert value(kiln.run_code("df.n.sum()", frame)) == 201
    assert kiln.describe(frame.reset_index().iloc[[1]]).names == ["item", "code", "price", "n"]
    with pytest.raises(InputError, match="no columns"):
        kiln.describe(pd.DataFrame())
    with pytest.raises(InputError, match="plain JSON"):
        kiln.describe([{"n": math}])
