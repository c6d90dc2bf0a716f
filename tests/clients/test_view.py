"""The result view in Chromium, inside Inspector, against a real server.

With VIEW_PICTURES set to a folder, each state is saved there as a picture in both themes.
"""

import os
import re
from pathlib import Path

import openpyxl
import pytest

from tests.clients.desk import desk
from tests.clients.inspector import inspector
from tests.clients.relay import with_token
from tests.server.calls import http_process
from tests.support.scripted_ollama import Delay
from toolkiln import Kiln
from toolkiln.settings import load_settings

pytestmark = pytest.mark.clients

TOKEN = "for-the-view-s-server"
MARKUP = "<img src=x onerror=alert(1)>"
FIRST_ID = 2**62 + 1
ORDERS = 1200
REGIONS = ("west", "east", "north", "south")
TOTAL = "def run(df, region: str = 'west'):\n    return df.loc[df['region'] == region, 'amount'].sum()\n"
TOTAL_IN_SQL = "SELECT sum(amount) FROM df WHERE region = 'west'"
BARS = "from toolkiln import kit\n\ndef run(df):\n    return kit.bar_chart(df, 'region', 'amount')\n"
IS_DRAWN = "() => document.querySelector('canvas').getContext('2d').getImageData(310, 160, 1, 1).data[3] > 0"


def amount(order):
    return (order * 37 % 1201) * (order % 4 + 1)


def total(region, above=-1):
    orders = range(REGIONS.index(region), ORDERS, 4)
    return str(sum(amount(order) for order in orders if amount(order) > above))


@pytest.fixture(scope="module")
def at(tmp_path_factory):
    with desk(tmp_path_factory.mktemp("view")) as at:
        rows = [f"{FIRST_ID + n},{REGIONS[n % 4]},{amount(n)},{MARKUP * (n == 1)}" for n in range(ORDERS)]
        (at.folder / "orders.csv").write_text("\n".join(["id,region,amount,remark", *rows]))
        yield at


@pytest.fixture(scope="module")
def host(at):
    variables = at.environment | {"TOOLKILN_SERVER__TOKEN": TOKEN}
    with (
        http_process(at.folder, at.folder / "server.log", **variables) as (_, address),
        with_token(address, TOKEN) as url,
        inspector(at, url) as host,
    ):
        yield host


@pytest.fixture
def expect(host):
    from playwright.sync_api import expect

    host.requests_of_the_view, host.faults = [], []
    yield expect
    assert (host.requests_of_the_view, host.faults) == ([], [])


@pytest.fixture
def orders(at):
    return at.folder / "orders.csv"


@pytest.fixture
def owner(at, monkeypatch):
    """The same home, as the command line sees it."""
    monkeypatch.setenv("TOOLKILN_HOME", at.environment["TOOLKILN_HOME"])
    with Kiln(settings=load_settings()) as kiln:
        yield kiln


def press(view, name):
    view.get_by_role("button", name=name, exact=True).press("Enter")


def picture(host, view, name):
    for _ in range(2) if os.environ.get("VIEW_PICTURES") else ():
        host.page.wait_for_timeout(700)
        theme = view.locator("html").get_attribute("data-theme")
        view.locator("main").screenshot(path=Path(os.environ["VIEW_PICTURES"]) / f"{name}-{theme}.png")
        host.toggle_theme()


def test_a_number_is_run_again_saved_and_judged(host, expect, orders, owner):
    asked = {"query": "What is the total amount in the west?", "data_path": orders, "name": "total"}
    view = host.open("generate_tool", **asked, code=TOTAL, check=TOTAL_IN_SQL)
    figure = view.get_by_role("definition")
    expect(figure).to_have_text(total("west"))
    expect(view.locator(".label")).to_have_text(
        re.compile(r"^Confirmed.*in SQL by the assistant, agreed\.\s*$")
    )
    expect(view.get_by_label("Steps")).to_contain_text("west")
    expect(view.get_by_text("def run")).to_be_hidden()
    picture(host, view, "number")

    view.get_by_label("region").fill("east")
    view.get_by_label("Only rows where").fill("amount > 1000")
    view.get_by_label("Only rows where").press("Enter")
    expect(figure).to_have_text(total("east", above=1000))
    expect(view.get_by_text("But with region = east; only rows where amount > 1000")).to_be_visible()
    expect(view.locator(".label")).to_contain_text("checked with region = west, without this filter")

    view.get_by_label("region").fill("eats")
    press(view, "Run again")
    expect(view.get_by_role("alert")).to_contain_text(re.compile("'east'.*from the run before", re.S))
    expect(view.get_by_text("But with region = east;")).to_be_visible()
    picture(host, view, "rerun")

    view.get_by_label("region").fill("north")
    press(view, "Save workbook")
    expect(figure).to_have_text(total("north", above=1000))
    host.page.once("dialog", lambda dialog: dialog.accept())
    with host.page.expect_download() as download:
        press(view, "Download")
    with Path(download.value.path()).open("rb") as file:
        cells = [cell for sheet in openpyxl.load_workbook(file) for row in sheet.values for cell in row]
    assert int(total("north", above=1000)) in cells

    expect(view.get_by_role("button", name="Right")).to_be_disabled()  # It would approve the west's total.
    view.get_by_label("region").fill("west")
    view.get_by_label("Only rows where").fill("")
    press(view, "Run again")
    expect(view.locator(".label")).to_contain_text("checked earlier; this run was not checked again")
    view.get_by_label("Add a note").fill(MARKUP)
    press(view, "Right")
    expect(view.locator(".label")).to_contain_text(re.compile(f"Approved.*{re.escape(MARKUP)}"))
    approval = owner.inspect("total").approved
    assert (approval.via, approval.note) == ("app", MARKUP)
    press(view, "Wrong")
    expect(view.locator(".badge")).to_have_text(["Unconfirmed"])
    assert owner.inspect("total").judged_wrong == MARKUP
    picture(host, view, "verdict")


def test_a_long_table_sorts_all_its_rows_and_keeps_text_and_digits(host, expect, orders):
    code = "SELECT * REPLACE (id::BIGINT AS id), amount::VARCHAR AS as_text FROM df"
    view = host.open("run_code", code=code, data_path=orders)
    ids, amounts = (view.locator(f"td:nth-child({place})") for place in (1, 3))
    expect(ids).to_have_text([str(FIRST_ID + order) for order in range(10)])
    expect(view.get_by_role("cell", name=MARKUP)).to_be_visible()
    assert view.locator("img").count() == 0
    expect(view.get_by_text("Nothing has checked this answer")).to_be_visible()

    in_order = [str(figure) for figure in sorted(map(amount, range(ORDERS)))]
    press(view, "amount")
    expect(amounts).to_have_text(in_order[:10])
    press(view, "id")
    expect(ids).to_have_text([str(FIRST_ID + order) for order in range(10)])
    press(view, "as_text")
    expect(amounts).to_have_text(in_order[:10])
    press(view, "as_text")
    expect(amounts).to_have_text(in_order[::-1][:10])
    press(view, "Next")
    expect(amounts).to_have_text(in_order[::-1][10:20])
    expect(view.get_by_text("11–20 of 1,200 rows")).to_be_visible()
    picture(host, view, "table")
    view.get_by_text("Code", exact=True).press("Enter")
    expect(view.locator("details pre")).to_contain_text("SELECT * REPLACE")


def test_a_chart_follows_the_theme_and_fits_a_narrow_frame(host, expect, orders):
    view = host.open("generate_tool", query="Chart the mean amount by region", data_path=orders, code=BARS)
    chart = view.get_by_role("img")
    expect(chart).to_be_visible()
    view.wait_for_function(IS_DRAWN)
    press(view, "region")
    expect(view.locator("td:first-child")).to_have_text(sorted(REGIONS))

    body = view.locator("body")
    light = body.evaluate("body => getComputedStyle(body).color")
    host.toggle_theme()
    expect(view.locator("html")).to_have_attribute("data-theme", "dark")
    expect(body).not_to_have_css("color", light)
    host.toggle_theme()
    picture(host, view, "chart")

    host.set_width(320)
    view.wait_for_function("() => innerWidth <= 320")
    assert view.evaluate("document.documentElement.scrollWidth") <= 320
    picture(host, view, "narrow")


def test_a_report_shows_each_part_with_its_own_label(host, expect, orders, owner):
    in_pandas = "def run(df):\n    return sum(df['amount'][df['region'] == 'west'])\n"
    owner.generate("How much did the west order?", orders, name="west", code=TOTAL_IN_SQL, check=in_pandas)
    owner.generate("Chart the mean amount by region", orders, name="bars", code=BARS)
    south = {"tool": "west", "title": "Southern sales", "arguments": {"region": "south"}}
    owner.combine("monthly", [south, {"tool": "bars", "title": "By region"}])
    view = host.open("monthly", data_path=orders)
    first, second = (view.get_by_role("region", name=title) for title in ("Southern sales", "By region"))
    expect(first.get_by_role("definition")).to_have_text(total("south"))
    expect(first.locator(".badge")).to_have_text("Confirmed")
    expect(first).to_contain_text(re.compile("With region = south.*not on this run"))
    expect(second.locator(".badge")).to_have_text("Unconfirmed")
    expect(second.get_by_role("img")).to_be_visible()
    picture(host, view, "report")
    view.get_by_text("Code of monthly").press("Enter")
    expect(view.locator("details pre")).to_contain_text("Southern sales")


def test_the_person_chooses_between_two_readings(host, expect, orders, owner):
    view = host.open(
        "generate_tool",
        query="What is the typical amount?",
        data_path=orders,
        name="typical",
        code="def run(df):\n    return df['amount'].mean()\n",
        check="SELECT median(amount) FROM df",
    )
    expect(view.get_by_role("region", name="Readings")).to_contain_text("median")
    picture(host, view, "readings")
    press(view, "Keep reading 2")
    middle = sorted(map(amount, range(ORDERS)))[ORDERS // 2 - 1 : ORDERS // 2 + 1]
    expect(view.get_by_role("definition")).to_have_text(f"{sum(middle) / 2:g}")
    expect(view.locator(".label")).to_contain_text("Approved")
    expect(view.locator("[aria-live]").first).to_be_focused()
    assert "median" in owner.inspect("typical").source


def test_an_error_names_its_cause(host, expect, orders):
    view = host.open("run_code", code="SELECT amont FROM df", data_path=orders)
    expect(view.get_by_role("alert")).to_contain_text(re.compile("amont.*amount", re.S))
    picture(host, view, "error")


def test_a_job_is_watched_to_its_answer_and_another_is_cancelled(host, expect, at, orders):
    at.ollama.script(Delay(4, "def run(df):\n    return df['age'].sum() / len(df)"))
    view = host.open("generate_tool", query="What is the mean age?", data_path=at.table, wait_seconds=0)
    expect(view.get_by_role("region", name="Running job")).to_be_visible()
    expect(view.get_by_role("button", name="Run again")).to_be_visible()
    expect(view.get_by_role("definition")).to_have_text("41.25")

    at.ollama.script(Delay(600))
    view = host.open("generate_tool", query="How many orders are there?", data_path=orders, wait_seconds=0)
    expect(view.get_by_role("status")).to_contain_text("Writing")
    picture(host, view, "job")
    press(view, "Cancel")
    expect(view.get_by_role("status")).to_have_text("The job was cancelled, and no tool was saved.")
