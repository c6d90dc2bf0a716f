"""The tutorial of docs/reports.md, over MCP. Every figure is worked out here too, in plain Python."""

import base64
import json
import random
import re
from collections import Counter
from datetime import date
from pathlib import Path

import openpyxl
import pandas as pd
import pytest
from lxml import html

from tests.docs.examples import follow, lend, save_files
from tests.server.calls import answer, refusal
from tests.test_docs import blocks

CATEGORIES = {"Kettle": "Kitchen", "Toaster": "Kitchen", "Lamp": "Lighting", "Rug": "=Textiles <b>"}
HEADER = ["order_id", "day", "region", "product", "units", "price", "status"]


def orders_of(month, count=60):
    draw = random.Random(month * count)
    return [
        [
            month * 1000 + count + number,
            date(2025, month, draw.randint(1, 28)),
            draw.choice(["west", "West", "north", "NORTH", "south"]),
            draw.choice(list(CATEGORIES)),
            draw.randint(1, 9),
            draw.randint(1000, 9999) / 100,
            draw.choice(["paid"] * 6 + ["test"]),
        ]
        for number in range(count)
    ]


def write(path, rows, header=HEADER, separator=",", above="", below=""):
    lines = [separator.join(map(str, row)) for row in [header, *rows]]
    text = "\n".join(lines)
    Path(path).write_text(above + (text.replace(".", ",") if separator == ";" else text) + "\n" + below)


def revenue(orders, key):
    totals = Counter()
    for _, day, region, product, units, price, status in {row[0]: row for row in orders}.values():
        if status != "test":
            totals[key(day, region.lower(), product)] += units * price
    return totals


def rows_under(sheet, heading):
    rows = [row[:2] for row in sheet.iter_rows(values_only=True)]
    start = [row[0] for row in rows].index(heading) + 1
    return dict(rows[start : rows.index((None, None), start)])


@pytest.mark.slow
async def test_next_months_review_is_one_call(connect, ollama, home, share_results, sandbox, monkeypatch):
    share_results(home)
    save_files("reports.md")
    shown = pd.read_csv("sales/january.csv", converters={"day": date.fromisoformat})
    january, february, march = shown.to_numpy().tolist(), orders_of(2), orders_of(3)
    async with connect() as client:
        cleaned = None
        for call in map(json.loads, blocks("docs/reports.md", "json")):
            if call.get("data_path") == "toolkiln://results/…":
                call["data_path"] = cleaned
            reply = await answer(client, call.pop("tool"), **call)
            while reply["status"] == "running":
                reply = await answer(client, "get_job", job_id=reply["job_id"])
            cleaned = cleaned or reply["result"]["tables"][0]["uri"]

        write("sales/february.csv", february + february[:3], separator=";", above="Sales export February\n\n")
        write("sales/march.csv", march, [name.upper() for name in HEADER], below=",,,,,,\n")
        write("products.csv", CATEGORIES.items(), ["product", "category"])
        reply = await answer(client, "run_tool", name=call["name"], data_path=call["data_path"])
        assert not [caution for caution in reply["result"]["cautions"] if caution["kind"] == "changed"]

        april = orders_of(4) + orders_of(3, count=2)
        write("sales/april.csv", april, separator="\t")
        reply = await answer(client, "run_tool", **call)
        workbook, page = reply["result"]["files"]
        (sent,) = (await client.read_resource(workbook["uri"])).contents
        assert "never a place" in await refusal(client, "run_tool", **call | {"save_as": "../review.xlsx"})

    orders = january + february + march + april
    months = revenue(orders, lambda day, *_: f"{day:%Y-%m}")
    regions = revenue(orders, lambda _, region, __: region)
    west = revenue(orders, lambda _, region, product: CATEGORIES[product] if region == "west" else None)
    del west[None]
    before = revenue(march, lambda *_: "")[""]
    late = f"2025-03, revenue: was {before:.12g}, now {months['2025-03']:.12g}."
    (changed,) = [caution["text"] for caution in reply["result"]["cautions"] if caution["kind"] == "changed"]
    assert changed.endswith(f"{date.today()}. {late}") and ollama.code_requests == []
    assert [part["verification"][0] for part in reply["result"]["parts"]] == list("cccuc")

    assert base64.b64decode(sent.blob) == Path(workbook["path"]).read_bytes()
    assert len(list((home / "exports").iterdir())) == 4
    book = openpyxl.load_workbook(workbook["path"])
    total, by_month, by_region, by_category, about = book.worksheets
    assert rows_under(total, None)["revenue"] == pytest.approx(months.total())
    assert rows_under(by_month, "month") == pytest.approx(months)
    assert rows_under(by_region, "region") == pytest.approx(regions) and len(by_region._images) == 1
    assert rows_under(by_category, "category") == pytest.approx(west)
    assert not [cell for sheet in book for row in sheet.iter_rows() for cell in row if cell.data_type == "f"]
    said = [cell for sheet in (by_month, about) for row in sheet.iter_rows(values_only=True) for cell in row]
    assert said.count(changed) == 2 and {"sales", "products.csv", "clean_sales"} <= set(said)

    tree = html.parse(page["path"])
    cells = [cell.text for cell in tree.iter("td", "dd")]
    assert {f"{figure:,.2f}" for one in (months, regions, west) for figure in one.values()} <= set(cells)
    assert "=Textiles <b>" in cells and changed in tree.getroot().text_content()
    assert all(re.match("data:image/png", link) for link in tree.xpath("//@src | //@href"))

    lend(sandbox, monkeypatch)
    _, ran = follow("reports.md", not_run=("region_sales",))
    assert "Regions (unconfirmed)" in ran.out and len(list((home / "exports").iterdir())) == 6
