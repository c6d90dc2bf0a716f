import pytest

from tests.registry.test_full_disk import leave_free, small_disk  # noqa: F401
from tests.sandbox.helpers import eventually, opened, run, value
from tests.support.live_files import matching
from toolkiln import Kiln
from toolkiln.errors import StorageError
from toolkiln.jobs.launch import WorkerSlot
from toolkiln.jobs.settings import ProcessSettings
from toolkiln.pipeline.generation import Generation
from toolkiln.pipeline.records import save_record
from toolkiln.settings import load_settings
from toolkiln.tools.data import DataSource, Inputs
from toolkiln.tools.reply import Request

LONG_TABLE = "pd.DataFrame({'n': range(40_000)})"
WRITERS = [
    LONG_TABLE,
    "import matplotlib.pyplot as plt\nplt.imshow(np.random.default_rng(0).random((200, 200)))",
    "try:\n    open('mine', 'wb').write(bytes(200_000))\nexcept OSError:\n    raise ValueError('not saved')",
]


@pytest.fixture
def disk(small_disk):  # noqa: F811
    return small_disk


@pytest.fixture
def table(tmp_path_factory):
    path = tmp_path_factory.mktemp("data") / "numbers.csv"
    path.write_text("n\n" + "\n".join(map(str, range(20_000))))
    return path


def fill(disk, pages):
    eventually(lambda: not matching(disk, "home/sandbox/calls/*/*/*"))  # Workers' files go a moment later.
    leave_free(disk, pages)


def full():
    return pytest.raises(StorageError, match=r"is full.*toolkiln clean")


@pytest.mark.slow
def test_a_full_disk_is_named_wherever_it_strikes(disk, table, ollama):
    with opened(disk / "home") as sandbox:
        for pages in (0, 2):
            fill(disk, pages)
            with full():
                sandbox.describe()
        (disk / "filler").unlink()
        assert all(run(sandbox, code).result for code in WRITERS)

        for code in WRITERS:
            fill(disk, 4)
            with full():
                run(sandbox, code)
        saved = sorted(disk.glob("home/output/tables/*"))
        fill(disk, 80)  # Room for the worker's table, and not for its copy.
        with full():
            assert not run(sandbox, LONG_TABLE)
        assert sorted(disk.glob("home/output/tables/*")) == saved
        fill(disk, 4)
        with full():
            run(sandbox, "len(df)", table)
        (disk / "filler").unlink()
        assert value(sandbox, "len(df)", table) == 20_000

        def fill_up(progress):
            if progress.stage == "execute":
                fill(disk, 8)

        ollama.script("def run(df):\n    return df.assign(twice=df['n'] * 2)")
        with Kiln(disk / "home", sandbox=sandbox) as kiln, full():
            kiln.generate("List each n with twice its value", table, on_progress=fill_up)
        assert len(ollama.code_requests) == 1


def test_a_record_that_does_not_fit_leaves_no_part_behind(disk):
    request = Request(query="How many rows?", inputs=Inputs(data=DataSource(path=disk / "a.csv")))
    leave_free(disk, 0)
    save_record(Generation(request=request), load_settings(disk / "home"))
    assert [path.name for path in disk.glob("home/output/**/*")] == ["draft"]


@pytest.mark.parametrize(
    ("code", "kind"),
    [
        ("open('big', 'wb').write(bytes(3 << 20))", "output"),
        ("import errno\nraise OSError(errno.ENOSPC, 'No space left on device')", "exception"),
    ],
)
def test_with_room_on_the_disk_it_is_the_codes_fault(tight, code, kind):
    assert run(tight, code).fault.kind == kind


def test_no_job_worker_is_started_on_a_full_disk(disk):
    me = ProcessSettings(load_settings())
    fill(disk, 4)
    with full():
        WorkerSlot(disk, me.worker_name).start(me.storable, me.secrets)
