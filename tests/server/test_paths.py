import re
import shlex
import shutil

import pytest
from mcp.shared.exceptions import MCPError

from tests.cli.running import toolkiln
from tests.server.calls import MEAN, answer, promote, refusal
from toolkiln.errors import InputError, SettingsError
from toolkiln.server.access import Access
from toolkiln.settings import load_settings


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


async def test_without_roots_the_start_folder_is_read_but_not_what_is_hidden(connect, people, tmp_path, home):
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
        assert [file["path"] for file in listing.structured_content["files"]] == [str(people)]


EVERY_TOOL = [
    ("describe_data", {}),
    ("run_code", {"code": "df"}),
    ("run_tool", {"name": "mean_of"}),
    ("mean_of", {}),
    ("generate_tool", {"query": "Mean age?"}),
]


async def test_without_roots_nothing_beside_the_start_folder_is_read(
    connect, kiln, root, people, monkeypatch
):
    promote(kiln)
    monkeypatch.chdir(root)
    (root / "link.csv").symlink_to(people)
    inside = "2024/Staff.csv"
    async with connect() as client:
        assert (await answer(client, "describe_data", data_path=inside))["rows"] == 12
        for path in (str(people), "../people.csv", "link.csv", people.as_uri()):
            calls = [(tool, given | {"data_path": path}) for tool, given in EVERY_TOOL]
            calls += [
                (tool, given | {"data_path": inside, "tables": {"b": path}}) for tool, given in EVERY_TOOL
            ]
            for tool, given in calls:
                assert "outside the data roots" in await refusal(client, tool, **given)
        for path in (str(people), "..", "../*.csv", "~"):
            assert "outside the data" in await refusal(client, "run_batch", name="mean_of", data_paths=[path])
        assert " allow FOLDER " in await refusal(client, "describe_data", data_path="link.csv")


@pytest.mark.parametrize("start", ["/", "users/ada", "users", "users/ada/.config/app", "link-to-home"])
async def test_a_server_started_in_or_above_the_home_reads_nothing(
    connect, people, tmp_path, monkeypatch, start
):
    user = tmp_path / "users" / "ada"
    (user / ".config" / "app").mkdir(parents=True)
    (tmp_path / "link-to-home").symlink_to(user)
    tables = [shutil.copy(people, folder) for folder in (user, user / ".config" / "app")]
    monkeypatch.setenv("HOME", str(user))
    monkeypatch.chdir(tmp_path / start)
    async with connect() as client:
        for table in tables:
            # Neither a whole home nor a hidden folder is proposed.
            assert " allow FOLDER " in await refusal(client, "describe_data", data_path=table)
        listing = await client.call_tool("list_data_files", {})
    assert listing.structured_content["files"] == []
    assert " allow FOLDER " in listing.content[0].text


async def test_the_command_in_a_refusal_allows_the_folder(connect, people, tmp_path, monkeypatch, home):
    folder = tmp_path / "Ada's $ales: é #1"
    folder.mkdir()
    table = shutil.copy(people, folder)
    monkeypatch.chdir("/")
    async with connect() as client:
        for paths in (folder, folder / "**" / "*.csv"):
            text = await refusal(client, "run_batch", name="mean_of", data_paths=[str(paths)])
            assert f" allow {shlex.quote(str(folder))} " in text
        text = await refusal(client, "describe_data", data_path=table)
    words = shlex.split(re.search("`(.*)`", text)[1])
    with monkeypatch.context() as shell:
        shell.setenv("TOOLKILN_HOME", str(tmp_path / "another-home"))
        assert toolkiln(*words[words.index("allow") :]).code == 0
    assert shutil.which(words[0])
    async with connect() as client:
        assert (await answer(client, "describe_data", data_path=table))["rows"] == 12
        assert "outside the data roots" in await refusal(client, "describe_data", data_path=str(people))


@pytest.mark.parametrize(
    ("data", "earlier"),
    [
        ("", []),
        ("data:\n", []),
        ("data:\n  roots:\n  - /a\n\n  - /b\n", ["/a", "/b"]),
        ("data: {roots: [/a]}\n", ["/a"]),
        ("data.roots: /a:/b\n", ["/a", "/b"]),
    ],
)
def test_allow_keeps_the_rest_of_the_config(home, root, data, earlier):
    config = home / "config.yaml"
    config.write_text(f"{data}# Mine.\njobs:\n  keep_days: 3  # Enough.")
    for _ in range(2):
        assert toolkiln("allow", root).code == 0
    settings = load_settings()
    assert (list(map(str, settings.data.roots)), settings.jobs.keep_days) == ([*earlier, str(root)], 3)
    assert "# Mine.\njobs:\n  keep_days: 3  # Enough.\n" in config.read_text()


def test_allow_loses_nothing_and_takes_only_a_folder(home, root, people):
    config = home / "config.yaml"
    for text in ("data: [", "- a list"):
        config.write_text(text)
        assert (toolkiln("allow", root, "--config", config).code, config.read_text()) == (1, text)
    text = "data:\n  # Why.\n  roots: [/a]\n"
    config.write_text(text)
    assert (toolkiln("allow", people).code, config.read_text()) == (1, text)
    assert toolkiln("allow", root, "--json").json["roots"] == ["/a", str(root)]
    assert (home / "config.yaml.bak").read_text() == text


async def test_hidden_files_are_refused_under_a_root(connect, kiln, root, people):
    promote(kiln)
    (root / ".git").mkdir()
    for name in (".env", ".old.csv", ".git/x.csv"):
        shutil.copy(people, root / name)
    (root / "to-hidden.csv").symlink_to(root / ".env")
    (root / "to-git").symlink_to(root / ".git")
    (root / ".link.csv").symlink_to(root / "2024" / "Staff.csv")
    (root / ".year").symlink_to(root / "2024")
    (root / "year").symlink_to(root / "2024")
    async with connect({"data.roots": [root]}) as client:
        for path in (
            ".env",
            ".absent",
            ".git/x.csv",
            "to-hidden.csv",
            "to-git/x.csv",
            ".link.csv",
            ".year/Staff.csv",
        ):
            text = await refusal(
                client, "describe_data", data_path=str(root / path), read_options={"header_row": 0}
            )
            assert "hidden" in text.replace(str(root), "")
        assert (await answer(client, "describe_data", data_path="./year/../2024/Staff.csv"))["rows"] == 12
        assert ".old.csv" not in await refusal(client, "describe_data", data_path="old.csv")
        assert ".link.csv" not in await refusal(client, "describe_data", data_path="link.csv")
        for pattern in (".*", ".*/*.csv", ".env", ".link.csv", ".year", "to-git"):
            await refusal(client, "run_batch", name="mean_of", data_paths=[str(root / pattern)])
        batch = {"name": "mean_of", "data_paths": ["**/*.csv"], "wait_seconds": 90}
        assert (await answer(client, "run_batch", **batch))["result"]["values"]["files"] == 1


def test_a_root_in_a_hidden_folder_was_chosen_on_purpose(tmp_path, people):
    chosen = tmp_path / ".app" / "exports"
    chosen.mkdir(parents=True)
    (tmp_path.parent / f".{tmp_path.name}").symlink_to(chosen)
    shutil.copy(people, chosen)
    access = Access(load_settings(overrides={"data.roots": [tmp_path, chosen]}))
    for folder in (chosen, tmp_path.parent / f".{tmp_path.name}"):
        assert access.inputs(str(folder / "people.csv")).data.path == chosen / "people.csv"
    for path in (chosen / ".people.csv", chosen.parent / "people.csv"):
        with pytest.raises(InputError, match="is a hidden file"):
            access.inputs(shutil.copy(people, path))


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
        with pytest.raises(MCPError, match="No reply of this server"):
            await client.read_resource(chart)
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


async def test_what_was_computed_in_one_start_folder_stays_there(connect, root, people, monkeypatch):
    ask = {"query": "What is the mean age?", "code": MEAN, "name": "mean_of", "wait_seconds": 90}
    async with connect() as client:
        job_id = (await answer(client, "generate_tool", data_path=str(people), **ask))["job_id"]
    async with connect() as client:
        assert (await answer(client, "get_job", job_id=job_id))["status"] == "promoted"
    monkeypatch.chdir(root)
    async with connect() as client:
        assert "outside" in await refusal(client, "get_job", job_id=job_id)
        with pytest.raises(MCPError, match="outside"):
            await client.read_resource(f"toolkiln://records/{job_id}")
        assert "people.csv" not in str(await answer(client, "inspect_tool", name="mean_of"))
        # A copy of the file gets a job that its client can follow.
        own = (await answer(client, "generate_tool", data_path="2024/Staff.csv", **ask))["job_id"]
        assert (await answer(client, "get_job", job_id=own))["result"]["values"]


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
