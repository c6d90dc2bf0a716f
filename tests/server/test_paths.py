import shutil

import pytest
from mcp.shared.exceptions import MCPError

from tests.server.calls import answer, promote, refusal
from toolkiln.errors import SettingsError


@pytest.fixture
def root(tmp_path, people):
    """A data root, with `people` left outside it."""
    folder = tmp_path / "data"
    (folder / "2024").mkdir(parents=True)
    shutil.copy(people, folder / "2024" / "Staff.csv")
    return folder


async def test_every_path_argument_obeys_the_roots(connect, kiln, root, people, tmp_path):
    promote(kiln)
    (root / "link.csv").symlink_to(people)
    (root / "up").symlink_to(tmp_path)
    (tmp_path / "data-too").mkdir()
    sibling = shutil.copy(people, tmp_path / "data-too")
    outside = [
        people,
        root / "link.csv",
        root / "up" / "people.csv",
        "../people.csv",
        people.as_uri(),
        sibling,
    ]
    inside = "2024/Staff.csv"
    async with connect({"data.roots": [root]}) as client:
        assert (await answer(client, "describe_data", data_path=inside))["rows"] == 12
        absent = await refusal(client, "describe_data", data_path=str(tmp_path / "absent.csv"))
        assert "outside the data roots" in absent
        for tool, arguments in [
            ("describe_data", {}),
            ("run_code", {"code": "df"}),
            ("run_tool", {"name": "mean_of"}),
            ("mean_of", {}),
            ("generate_tool", {"query": "Mean age?"}),
        ]:
            for path in map(str, outside):
                assert await refusal(client, tool, data_path=path, **arguments) == absent
            further = {"other": str(people)}
            assert await refusal(client, tool, data_path=inside, tables=further, **arguments) == absent


async def test_without_roots_any_table_is_read_but_hidden_ones_and_the_home(connect, people, tmp_path, home):
    (tmp_path / ".keys").mkdir()
    hidden = shutil.copy(people, tmp_path / ".keys")
    (tmp_path / "innocent.csv").symlink_to(hidden)
    async with connect() as client:
        assert (await answer(client, "describe_data", data_path=str(people)))["rows"] == 12
        for path, cause in [
            (hidden, "hidden"),
            (tmp_path / "innocent.csv", "hidden"),
            (shutil.copy(people, tmp_path / ".settings.json"), "hidden"),
            (shutil.copy(people, home), "own home"),
            (shutil.copy(people, tmp_path / "passwords"), "not a table file"),
        ]:
            assert cause in await refusal(client, "describe_data", data_path=str(path))
        listing = await client.call_tool("list_data_files", {})
        assert listing.structured_content["files"] == []
        assert "--data-root" in listing.content[0].text


async def test_a_root_opens_the_home_only_as_far_as_it_was_meant_to(connect, people, home):
    (home / "config.yaml").write_text("server:\n  token: a,b\n")
    table = shutil.copy(people, home)
    async with connect({"data.roots": [home.parent]}) as client:
        assert "own home" in await refusal(client, "describe_data", data_path=table)
    async with connect({"data.roots": [home]}) as client:
        assert (await answer(client, "describe_data", data_path=table))["rows"] == 12
        assert "own home" in await refusal(client, "describe_data", data_path=str(home / "config.yaml"))


async def test_list_data_files_lists_what_can_be_read(connect, root, people, tmp_path):
    (root / ".git").mkdir()
    for name in ("sales.xlsx", "notes.md", ".git/x.csv", "~$sales.xlsx"):
        (root / name).write_text("a")
    (root / "link.csv").symlink_to(people)
    (root / "broken.csv").symlink_to(root / "gone.csv")
    (root / "loop").symlink_to(tmp_path)

    async def found(**arguments):
        return [file["path"] for file in (await answer(client, "list_data_files", **arguments))["files"]]

    sales, staff = str(root / "sales.xlsx"), str(root / "2024" / "Staff.csv")
    async with connect({"data.roots": [root, root / "2024"]}) as client:
        assert await found() == [sales, staff]
        assert await found(query="staff") == [staff]
        assert await found(query="*.xlsx") == [sales]
        assert await found(query="people") == []


async def test_what_was_computed_outside_the_roots_stays_there(connect, kiln, root, people, home):
    promote(kiln, checked_on=people)
    (home / "output" / "plots").mkdir(parents=True)
    (home / "output" / "plots" / "theirs.png").write_bytes(b"a chart")
    chart = "toolkiln://plots/theirs.png"
    async with connect() as client:
        assert (await client.read_resource(chart)).contents[0].blob
        assert "98765" in (await client.call_tool("inspect_tool", {"name": "mean_of"})).model_dump_json()
    async with connect({"data.roots": [root]}) as client:
        for tool, arguments in [
            ("inspect_tool", {"name": "mean_of"}),
            ("mean_of", {"data_path": "2024/Staff.csv"}),
        ]:
            everything = (await client.call_tool(tool, arguments)).model_dump_json()
            assert "outside this server's data roots" in everything
            assert "people.csv" not in everything
            assert "98765" not in everything
        with pytest.raises(MCPError, match="No reply of this server"):
            await client.read_resource(chart)


async def test_resources_reach_no_other_file(connect, people, home):
    shutil.copy(people, home)
    (home / "output" / "tables").mkdir(parents=True)
    async with connect() as client:
        for uri in ("tables/..%2F..%2Fpeople.csv", f"tables/{str(people).replace('/', '%2F')}", "records/.."):
            with pytest.raises(MCPError):
                await client.read_resource(f"toolkiln://{uri}")


async def test_a_missing_root_is_refused_at_the_start(connect, tmp_path):
    with pytest.raises(SettingsError, match="not a folder"):
        async with connect({"data.roots": [tmp_path / "typo"]}):
            pass
