import json
import os
import random

import pytest

from tests.support.in_process import sandbox as sandbox
from toolkiln.errors import DriftError, InputError, ScaleError

REVENUE = "def run(df):\n    return df.loc[df['event'] == 'purchase', 'amount'].sum()"
REVENUE_SQL = "SELECT sum(amount) FROM df WHERE event = 'purchase'"
BOTH = pytest.mark.parametrize("code", [REVENUE, REVENUE_SQL])


def events(purchase="purchase", times=1, first=1, also=()):
    kinds = [purchase, "view", purchase, "refund", *also]
    rows = [
        f"{first + n},{kind},{'' if kind == 'view' else (10 + n * 7 % 40) * times}"
        for n, kind in enumerate(kinds * 6)
    ]
    return "\n".join(["id,event,amount", *rows, ""])


@pytest.fixture
def saved(tmp_path):
    def saved(text, name=None):
        path = tmp_path / (name or f"{len(list(tmp_path.iterdir()))}.csv")
        path.write_text(text)
        return path

    return saved


def value(reply):
    (found,) = reply.result.values.values()
    return found


def made(kiln, path, code, question="Revenue from purchases", **options):
    reply = kiln.generate(question, path, code=code, name="it", **options)
    assert reply.status == "promoted", reply.reason
    return reply


def months(tmp_path, *sizes):
    (folder := tmp_path / "-".join(map(str, sizes))).mkdir()
    for month, times in enumerate(sizes, 1):
        (folder / f"{month:02}.csv").write_text(events(times=times, first=100 * month))
    return folder


@BOTH
@pytest.mark.parametrize(("times", "size"), [(100, "larger"), (0.01, "smaller")])
def test_one_file_of_a_folder_in_another_unit_is_refused(kiln, tmp_path, code, times, size):
    made(kiln, months(tmp_path, *[1] * 11), code)
    assert kiln.run("it", months(tmp_path, *[1] * 11, 2)).result.changes == []
    with pytest.raises(ScaleError, match=rf"'amount' of '12.csv' are about 100 times {size}"):
        kiln.run("it", months(tmp_path, *[1] * 11, times))


def test_files_that_differed_in_size_when_checked_may_go_on_differing(kiln, tmp_path):
    made(kiln, months(tmp_path, 1, 30, 1000), REVENUE)
    assert kiln.run("it", months(tmp_path, 1, 30, 1000, 2000, 0.5)).result.changes == []


def test_short_files_of_widely_spread_numbers_differ_by_chance(kiln, tmp_path):
    draw = random.Random(0)

    def add_files(numbers):
        for number in numbers:
            rows = [f"purchase,{draw.lognormvariate(3, 2):.4f}" for _ in range(draw.randint(2, 6))]
            (tmp_path / "days" / f"{number}.csv").write_text("\n".join(["event,amount", *rows]))

    (tmp_path / "days").mkdir()
    add_files(range(4))
    made(kiln, tmp_path / "days", REVENUE)
    add_files(range(4, 40))
    assert not any(".csv" in change for change in kiln.run("it", tmp_path / "days").result.changes)


@BOTH
def test_a_tool_on_later_files(kiln, saved, code):
    first = made(kiln, saved(events()), code, expected=324)
    assert (first.verification, first.result.cautions, first.result.warnings) == ("confirmed", [], [])

    ordinary = kiln.run("it", saved(events(times=2, first=90_000)))
    assert (value(ordinary), ordinary.verification, ordinary.result.remarks) == (648, "confirmed", [])

    cents = saved(events(times=100))
    with pytest.raises(ScaleError, match=r"'amount' are about 100 times larger.*accept_changes"):
        kiln.run("it", cents)
    with pytest.raises(ScaleError):
        kiln.generate("Revenue from purchases", cents)
    accepted = kiln.run("it", cents, accept_changes=True)
    assert (value(accepted), accepted.verification) == (32_400, "unconfirmed")
    assert accepted.run_again["accept_changes"] and accepted.result.cautions[0].kind == "changed"

    renamed = saved(events("order_completed"))
    with pytest.raises(DriftError, match=r"looks for 'purchase' in 'event'.*New there: 'order_completed'"):
        kiln.run("it", renamed)

    wider = kiln.run("it", saved(events(also=["purchase_applepay"])))
    assert wider.verification == "unconfirmed" and "'purchase_applepay'" in wider.result.changes[0]

    report = kiln.run_many("it", [cents, renamed, first.data_path])
    assert (report.succeeded, report.failed) == (1, 2)
    assert kiln.run_many("it", [cents, renamed], accept_changes=True).cautioned >= 1


@pytest.mark.parametrize(
    "body",
    [
        "df.groupby('event')['amount'].sum().get('purchase', 0)",
        "sum(row.amount for row in df.itertuples() if row.event == 'purchase')",
        "df[df['event'].str.upper().isin(['PURCHASE', 'REFUND'])]['amount'].sum()",
        "df['amount'][df['event'].to_numpy() == 'purchase'].sum()",
        "df.assign(kind=df['event'].str.lower()).query('kind == \"purchase\"')['amount'].sum()",
        "(df['amount'] * df['event'].map({'purchase': 1, 'refund': -1})).sum()",
    ],
)
def test_a_value_that_is_gone_however_it_is_sought(kiln, saved, body):
    made(kiln, saved(events()), f"def run(df, unused=1):\n    return {body} * unused")
    with pytest.raises(DriftError, match=r"(?i)looks for 'purchase'"):
        kiln.run("it", saved(events("order_completed")))


def test_a_new_value_beside_a_group_that_is_looked_up(kiln, saved):
    made(kiln, saved(events()), "def run(df):\n    return df.groupby('event')['amount'].sum()['purchase']")
    assert (
        "'purchase_applepay'" in kiln.run("it", saved(events(also=["purchase_applepay"]))).result.changes[0]
    )


def test_later_years_and_order_numbers_get_no_word(kiln, saved):
    code, text = "SELECT max(order_id) FROM df WHERE year = 2023", "order_id,year\n1,2022\n2,2023\n3,2023\n"
    made(kiln, saved(text), code, "The last order of 2023")
    assert kiln.run("it", saved("order_id,year\n9001,2023\n9002,2023\n9003,2024\n")).result.cautions == []


def test_a_change_of_unit_in_some_rows(kiln, saved):
    def amounts(times):
        return saved(
            "id,amount\n" + "".join(f"{n},{(10 + n) * (1 if n % 4 else times)}\n" for n in range(40))
        )

    made(kiln, amounts(1), "SELECT sum(amount) FROM df", "Revenue")
    assert "another unit" in kiln.run("it", amounts(100)).result.changes[0]


@pytest.mark.parametrize(
    "code",
    [
        "SELECT count(*) FROM df WHERE event <> 'refund'",
        "def run(df):\n    return len(df[~df['event'].isin(['refund'])])",
        "def run(df):\n    return len(df.query('event != \"refund\"'))",
    ],
)
def test_a_value_to_leave_out_may_be_absent_but_not_renamed(kiln, saved, code):
    made(kiln, saved(events()), code, "Events but refunds")
    assert kiln.run("it", saved(events().replace("refund", "view"))).result.cautions == []
    with pytest.raises(DriftError):
        kiln.run("it", saved(events().replace("refund", "Refund")))


@pytest.mark.parametrize(
    "code",
    [
        "def run(df):\n    return df['paid'].map({'yes': 1, 'no': 0}).mean()",
        "def run(df):\n    return (df['paid'].replace({'yes': 'a', 'no': 'b'}) != 'b').mean()",
        "SELECT avg(CASE paid WHEN 'yes' THEN 1 WHEN 'no' THEN 0 END) FROM df",
    ],
)
def test_a_mapping_that_misses_a_value(kiln, saved, code):
    made(kiln, saved("id,paid\n1,yes\n2,no\n3,yes\n"), code, "Share paid")
    assert value(kiln.run("it", saved("id,paid\n1,no\n2,no\n3,yes\n4,no\n"))) == 0.25
    with pytest.raises(DriftError, match="mapping of 'paid' has no entry for 'Y'"):
        kiln.run("it", saved("id,paid\n1,yes\n2,no\n3,Y\n"))


@pytest.mark.parametrize(
    "code",
    [
        "def run(df):\n    return df[df['year'] == 2023]['sales'].sum()",
        "SELECT sum(sales) FROM df WHERE year = 2023",
    ],
)
def test_a_literal_from_the_data_is_not_reused_on_other_data(kiln, saved, ollama, code):
    text = "year,sales\n2022,5\n2022,6\n2023,7\n2023,8\n"
    question, later = "Total sales in the latest year", saved(text + "2024,20\n")
    made(kiln, saved(text), code, question)
    assert kiln.generate(question, saved(text)).status == "reused"
    assert "runs to 2024" in " ".join(kiln.run("it", later).result.changes)
    ollama.script("```sql\nSELECT sum(sales) FROM df WHERE year = (SELECT max(year) FROM df)\n```")
    anew = kiln.generate(question, later)
    assert (anew.status, value(anew)) == ("promoted", 20)
    made(kiln, saved(text), code, "Total sales in 2023")
    assert kiln.generate("Total sales in 2023", later).status == "reused"


def test_the_checked_file_settles_a_later_ones_doubts(kiln, saved):
    code = "def run(df):\n    return {'month': df['day'].dt.month.max(), 'sum': df['sum'].sum()}"
    made(kiln, saved("day;sum\n13/04/2024;1.200,5\n14/04/2024;900\n"), code, "Last month and total")
    later = saved("day;sum\n03/04/2024;1.500\n05/04/2024;2.500\n")
    reply = kiln.run("it", later)
    assert reply.result.values == {"month": 4, "sum": 4000}
    assert "day_first" in reply.result.steps[1].text
    assert kiln.run("it", later, read_options={"day_first": False}).result.values["month"] == 5
    assert kiln.run("it", saved("day;sum\n07/13/2024;900\n")).result.values["month"] == 7


def test_a_renamed_column_and_the_reporting_day(kiln, saved):
    code = "def run(df, rates):\n    return df.merge(rates, on='k').groupby(df['at'].dt.day)['rate'].sum()"
    text, rates = "k,at\na,2024-01-01T23:30:00Z\n", saved("k,rate\na,2\n")
    made(kiln, saved(text), code, "By day", tables={"rates": rates}, read_options={"timezone": "Asia/Tokyo"})
    other = saved("k,Rate (new)\na,3\n")
    with pytest.raises(InputError, match=r'tables.rates.read_options \{"rename": \{"Rate \(new\)": "rate"'):
        kiln.run("it", saved(text), tables={"rates": other})
    tables = {"rates": {"path": other, "read_options": {"rename": {"Rate (new)": "rate"}}}}
    assert kiln.run("it", saved(text), tables=tables).result.tables[0].rows == [[2, 3]]


def test_the_same_code_on_changed_data_does_not_keep_its_label(kiln, saved):
    made(kiln, saved(events()), REVENUE, expected=324)
    cents = saved(events(times=100))
    assert made(kiln, cents, REVENUE).verification == "unconfirmed"
    assert kiln.run("it", cents).result.cautions == []


def test_cell_values_stay_out_of_exports_and_listings(kiln, saved):
    made(kiln, saved(events(also=["secret"])), REVENUE)
    assert "secret" in (kiln.settings.active_dir / "it.json").read_text()
    shown = [kiln.export_tools(), kiln.export_tools(server=True), json.dumps(kiln.inspect("it").structured())]
    assert "secret" not in "".join([*shown, kiln.settings.registry_listing.read_text()])


@pytest.mark.parametrize("touched", [False, True])
def test_a_tool_with_no_profile_takes_one_and_says_so(kiln, saved, touched):
    checked = saved(events())
    made(kiln, checked, REVENUE)
    stored = kiln.settings.active_dir / "it.json"
    content = json.loads(stored.read_text())
    del content["versions"][0]["answers"][0]["baseline"]
    stored.write_text(json.dumps(content))
    kiln._services.registry.rebuild_index()
    if touched:
        os.utime(checked)
    (note,) = kiln.run("it", saved(events(times=2))).result.warnings
    assert ("from this file" if touched else "which is unchanged") in note
    with pytest.raises(ScaleError, match="50 times" if touched else "100 times"):
        kiln.run("it", saved(events(times=100)))
    assert kiln.run("it", checked).result.warnings == []


def test_a_new_version_says_what_it_changes_and_keeps_its_names(kiln, saved):
    path = saved("qty,price,fee\n2,10.25,1\n3,20.5,2\n")
    first = made(kiln, path, "def run(df):\n    return (df['qty'] * df['price']).sum()", "Revenue")
    second = made(
        kiln, path, "def run(df):\n    return (df['fee'] + df['price'] * df['qty']).sum()", "Revenue"
    )
    assert (first.replaced, first.arguments) == (None, {"column": "qty", "price_column": "price"})
    assert second.arguments == first.arguments | {"fee_column": "fee"}
    assert second.replaced.sentences == [
        "This replaces version 1. On this data it gave: value = 82. Now: value = 85.",
        "The parameter 'fee_column' is new: a column with the default 'fee'.",
    ]


def test_a_supplied_signature_and_description_are_kept(kiln, people):
    code = (
        'def run(df, over=40):\n    """Mean BMI of the older."""\n    return df[df.age > over].bmi.mean()\n'
    )
    reply = made(kiln, people, code, "Mean bmi where age is over 40")
    assert (reply.code, reply.tool.description) == (code, "Mean BMI of the older.")
    assert (
        made(kiln, people, code, "Mean bmi where age is over 40", description="Mine").tool.description
        == "Mine"
    )


def test_a_rare_value_may_be_absent_by_chance(kiln, saved):
    made(kiln, saved(events() + "99,chargeback,5\n"), "SELECT count(*) FROM df WHERE event = 'chargeback'")
    none = kiln.run("it", saved(events()))
    assert (value(none), "no longer has it" in none.result.changes[0]) == (0, True)
    with pytest.raises(DriftError):
        kiln.run("it", saved(events() + "99,dispute,5\n"))
