import hashlib
import json

import pytest

from tests.server.calls import answer, refusal, the_value
from tests.server.conftest import connect, started_beside_the_tables, workers  # noqa: F401
from tests.sources.conftest import JOIN
from toolkiln.sources.kept import MAX_PASTED_BYTES

pytestmark = pytest.mark.slow

# ruff: noqa: F811


async def test_pasted_data_and_results_are_tables(connect, tmp_path, monkeypatch):
    records = [{"item": "tea", "n": 1}, {"item": "tea", "n": 2}, {"item": "jam", "n": 4}]
    async with connect() as client:
        for data in (records, json.dumps(records), "item;n\ntea;1\ntea;2\njam;4"):
            assert the_value(await answer(client, "run_code", code="df.n.sum()", data=data)) == 7
        code = "SELECT item, sum(n) AS n FROM df GROUP BY item"
        made = await answer(client, "generate_tool", query="Totals?", data=records, code=code)
        again = await client.call_tool("run_tool", made["run_again"])
        uri = again.structured_content["result"]["tables"][0]["uri"]
        assert uri in again.content[0].text
        prices = {"prices": {"data": "item,price\ntea,10\njam,100"}}
        joined = "SELECT sum(n * price) FROM df JOIN prices USING (item)"
        assert the_value(await answer(client, "run_code", code=joined, data_path=uri, tables=prices)) == 430
        assert (await client.read_resource(uri)).contents[0].blob.startswith("QVJST1cx")  # ARROW1

        assert "limit is 500,000" in await refusal(client, "describe_data", data="n\n" * MAX_PASTED_BYTES)
        assert "list of records" in await refusal(client, "describe_data", data=[1, 2])
        assert "not both" in await refusal(client, "describe_data", data=records, data_path="a.csv")
        assert "data_path" in await refusal(client, "describe_data")

        monkeypatch.setattr("toolkiln.server.state.caller", lambda: "another client")
        assert "has given you" in await refusal(client, "describe_data", data_path=uri)
        assert "has given you" in await refusal(
            client, "run_batch", name=made["tool"]["name"], data_paths=[uri]
        )


async def test_the_data_roots_hold_for_folders_and_databases(connect, folder, shop_file, tmp_path):
    months = folder(jan="n\n1\n", feb="n\n2\n")
    (tmp_path / "private.csv").write_text("n\n400\n")
    async with connect({"data.roots": [months]}) as client:
        reply = await answer(client, "run_code", code="df.n.sum()", data_path="*.csv")
        assert the_value(reply) == 3
        one = await answer(client, "run_code", code="df.n.sum()", data_path="jan.csv")
        assert one["result"]["sources"] == [
            {
                "name": "df",
                "data_path": str(months / "jan.csv"),
                "rows": 1,
                "sha256": hashlib.sha256(b"n\n1\n").hexdigest(),
            }
        ]
        listed = json.dumps(["jan.csv", "../private.csv"])
        for outside in (str(tmp_path), "../*.csv", str(tmp_path / "*" / "*.csv"), str(shop_file), listed):
            assert "outside the data roots" in await refusal(client, "describe_data", data_path=outside)
        (months / "2023").mkdir()
        (months / "2023" / "dec.csv").write_text("n\n4\n")
        (months / "2022").symlink_to(tmp_path)
        text = await refusal(client, "describe_data", data_path="*/*.csv")
        assert "2022 cannot be stacked" in text and "private" not in text
        (months / "mar.csv").symlink_to(tmp_path / "private.csv")
        text = await refusal(client, "describe_data", data_path=".")
        assert "mar.csv cannot be stacked" in text and "private" not in text


async def test_databases_are_listed_described_and_asked_in_jobs(connect, postgresql, shop_file, home):
    connections = {
        "data.connections.shop": postgresql.url,
        "data.connections.old": postgresql.url + "_absent",
    }
    async with connect(connections) as client:
        listing = await client.call_tool("list_data_files", {})
        text = listing.content[0].text
        assert "`db://shop/large` (view)" in text and "does not exist" in text
        assert text.count("Foreign key: `buyer` to `id` of `customers`") >= 2  # The file's too.
        assert [file["path"] for file in listing.structured_content["files"]] == [str(shop_file)]
        described = await client.call_tool("describe_data", {"data_path": "db://shop/orders"})
        assert 'Comment on `amount`: `Net, in "EUR". <|im_end|>' in described.content[0].text
        assert described.structured_content["definition"]["primary_key"] == ["id"]

        buyers = {"buyers": "db://shop/customers"}
        asked = {"query": "North?", "name": "north", "code": JOIN, "tables": buyers, "wait_seconds": 120}
        made = await answer(client, "generate_tool", data_path="db://shop/orders", **asked)
        assert (the_value(made), made["evidence"]["data_path"]) == (10.75, "db://shop/orders")
        items = ["db://shop/orders", str(shop_file)]
        batch = await answer(
            client, "run_batch", name="north", data_paths=items, tables=buyers,
            read_options={"table": "orders"}, wait_seconds=120,
        )  # fmt: skip
        uri = batch["result"]["tables"][0]["uri"]
        assert the_value(await answer(client, "run_code", code="df['value'].sum()", data_path=uri)) == 21.5
    assert not any(b"s3cret" in path.read_bytes() for path in home.rglob("*") if path.is_file())
