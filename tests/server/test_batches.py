import csv

import pytest

from tests.server.calls import answer, promote, refusal


@pytest.fixture
def stores(tmp_path):
    folder = tmp_path / "stores"
    folder.mkdir()
    for number in range(3):
        (folder / f"store_{number}.csv").write_text(f"age,bmi\n{number},1\n{number + 10},2\n")
    return folder


async def test_a_batch_reports_bad_files_and_combines_the_rest(connect, kiln, stores, people):
    promote(kiln)
    (stores / "drifted.csv").write_text("years,bmi\n1,2\n")
    (stores / "outside.csv").symlink_to(people)
    async with connect({"data.roots": [stores]}) as client:
        batch = {"name": "mean_of", "data_paths": '["*.csv"]', "where": "bmi > 0"}
        started = await answer(client, "run_batch", **batch, wait_seconds=0)
        reply = await answer(client, "get_job", job_id=started["job_id"], wait_seconds=90)
        whole = (await client.read_resource(reply["resources"][0])).contents[0].text
    result = reply["result"]
    assert reply["status"] == "ok"
    assert result["summary"].endswith("Only rows where bmi > 0.")
    assert result["values"] == {"files": 4, "succeeded": 3, "failed": 1}
    (table,) = result["tables"]
    rows = [dict(zip(table["columns"], row, strict=True)) for row in table["rows"]]
    assert [row["value"] for row in rows] == [None, 5, 6, 7]
    assert [row["source_file"] for row in rows] == [
        row["source_file"] for row in csv.DictReader(whole.splitlines())
    ]
    assert "outside.csv" in result["warnings"][0]
    assert "drifted.csv failed" in result["warnings"][1]
    assert "people.csv" not in str(reply) + whole


async def test_what_would_fail_for_every_file_is_refused_at_once(connect, kiln, stores, people, workers):
    promote(kiln)
    batch = {"name": "mean_of", "data_paths": [str(stores)]}
    async with connect({"data.roots": [stores]}) as client:
        for change, cause in [
            ({"name": "mean_off"}, "Did you mean"),
            ({"arguments": {"colum": "bmi"}}, "column"),
            ({"data_paths": []}, "data_paths"),
            ({"data_paths": "*.xlsx"}, "No table file"),
            ({"data_paths": [str(stores.parent / "*.csv")]}, "outside the data roots"),
            ({"tables": {"other": str(people)}}, "outside the data roots"),
        ]:
            assert cause in await refusal(client, "run_batch", **batch | change)
    (stores / "secret.key").write_text("a,b\n1,2\n")
    async with connect() as client:
        assert "not table files" in await refusal(
            client, "run_batch", **batch | {"data_paths": f"{stores}/*.key"}
        )
    assert not workers.started


async def test_an_earlier_output_is_left_out_and_named(connect, kiln, stores):
    promote(kiln)
    kiln.run_many("mean_of", stores, out=stores / "means.csv")
    async with connect({"data.roots": [stores]}) as client:
        reply = await answer(client, "run_batch", name="mean_of", data_paths=[str(stores)], wait_seconds=90)
    assert reply["result"]["values"] == {"files": 3, "succeeded": 3, "failed": 0}
    assert "means.csv" in reply["result"]["warnings"][0]
