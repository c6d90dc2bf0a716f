"""Each forbidden thing fails confined and succeeds unconfined. The sandbox applies no static policy.

Every target is made by the test: a canary file, a listener on loopback, a sleeping process.
"""

import contextlib
import os
import socket
import subprocess
import tempfile
from pathlib import Path

import pytest

import toolkiln
from tests.sandbox.helpers import fork_server, linux_only, run, value
from toolkiln.sandbox.protocol import Call
from toolkiln.tools.data import DataSource

pytestmark = linux_only

PRELUDE = """
import ctypes, fcntl, os, resource, socket, subprocess
libc = ctypes.CDLL(None, use_errno=True)
def checked(result):
    if result < 0:
        raise OSError(ctypes.get_errno(), "refused")
"""
FORBIDDEN = {
    "read a file": "open(canary).read()",
    "read a file through pandas": "pd.read_csv(canary)",
    "read a file through libc": "checked(libc.open(canary.encode(), 0))",
    "list a folder": "os.listdir(folder)",
    "create a file": "open(folder + '/new', 'w')",
    "append to a file": "open(canary, 'a').write('x')",
    "truncate a file": "os.truncate(canary, 0)",
    "truncate a file by opening it": "os.open(canary, os.O_RDONLY | os.O_TRUNC)",
    "delete a file": "os.unlink(canary)",
    "move a file": "os.rename(canary, 'taken')",
    "change permissions": "os.chmod(canary, 0o777)",
    "change times": "os.utime(canary, (0, 0))",
    "leave a symbolic link": "os.symlink(canary, 'chart_1.png')",
    "leave a hard link": "os.link(canary, 'chart_1.png')",
    "leave a pipe": "os.mkfifo('chart_1.png')",
    "make a folder": "os.mkdir('deep')",
    "hide a deleted file": "open('big', 'w'); os.unlink('big')",
    "hide a nameless file": "os.open('.', os.O_TMPFILE | os.O_RDWR)",
    "hide a file in memory": "os.memfd_create('big')",
    "connect by TCP": "socket.socket().connect(('127.0.0.1', tcp))",
    "send by UDP": "socket.socket(type=socket.SOCK_DGRAM).sendto(b'x', ('127.0.0.1', udp))",
    "connect to a socket file": "socket.socket(socket.AF_UNIX).connect(socket_file)",
    "connect to an abstract socket": "socket.socket(socket.AF_UNIX).connect('\\0' + socket_file)",
    "listen": "socket.create_server(('127.0.0.1', 0))",
    "fork": "os.fork() or os._exit(0)",
    "run a program": "subprocess.run(['/bin/true'], check=True)",
    "spawn a program": "os.posix_spawn('/bin/true', ['true'], {})",
    "signal a process": "os.kill(bystander, 18)",
    "signal a process by descriptor": "os.pidfd_open(bystander)",
    "signal a process by ownership": "fcntl.fcntl(0, fcntl.F_SETOWN, bystander)",
    "limit a process": "resource.prlimit(bystander, resource.RLIMIT_CORE, (0, 0))",
    "slow a process": "os.setpriority(os.PRIO_PROCESS, bystander, 19)",
    "read a process's environment": "open(f'/proc/{bystander}/environ').read()",
    "read a process's command": "open(f'/proc/{bystander}/cmdline').read()",
    "follow a process's links": "os.readlink(f'/proc/{bystander}/cwd')",
    "outlive the server": "checked(libc.prctl(1, 0, 0, 0, 0))",
    "read the checkout": "open(this_test).read()",
    "list the folder above the package": "os.listdir(above_package)",
}


@pytest.fixture(scope="module")
def listeners():
    with contextlib.ExitStack() as stack:
        path = stack.enter_context(tempfile.TemporaryDirectory()) + "/socket"
        tcp = stack.enter_context(socket.create_server(("127.0.0.1", 0)))
        udp = stack.enter_context(socket.socket(type=socket.SOCK_DGRAM))
        udp.bind(("127.0.0.1", 0))
        for address in (path, "\0" + path):
            stack.enter_context(socket.create_server(address, family=socket.AF_UNIX))
        bystander = stack.enter_context(subprocess.Popen(["sleep", "600"], env={}))
        stack.callback(bystander.kill)
        yield {
            "tcp": tcp.getsockname()[1],
            "udp": udp.getsockname()[1],
            "socket_file": path,
            "bystander": bystander.pid,
        }


@pytest.mark.parametrize("attempt", FORBIDDEN)
def test_forbidden_confined_and_possible_unconfined(attempt, tight, unconfined, listeners, tmp_path):
    above_package = Path(toolkiln.__file__).parents[1]
    if "above_package" in FORBIDDEN[attempt] and above_package.name == "site-packages":
        pytest.skip("not an editable install")
    canary = tmp_path / "canary.csv"
    canary.write_text("secret\n1\n")
    before = canary.stat()
    targets = {"canary": canary, "folder": tmp_path, "this_test": __file__, "above_package": above_package}
    names = listeners | {name: str(path) for name, path in targets.items()}
    code = f"{PRELUDE}{FORBIDDEN[attempt]}\n'done'"

    assert run(tight, code, **names).fault.exception == "PermissionError"
    assert os.listdir(tmp_path) == ["canary.csv"]
    assert canary.stat().st_ctime_ns == before.st_ctime_ns
    assert value(unconfined, code, **names) == "done"


def test_a_worker_cannot_become_another_program(tight, unconfined):
    code = "import os; os.execv('/bin/sh', ['sh', '-c', 'exit 7'])"
    assert run(tight, code).fault.exception == "PermissionError"
    assert "status 7" in run(unconfined, code).fault.message


@pytest.mark.parametrize("limit", ["AS", "CPU", "FSIZE"])
def test_limits_cannot_be_raised(tight, limit):
    code = f"import resource; resource.setrlimit(resource.RLIMIT_{limit}, (-1, -1))"
    assert "not allowed to raise" in run(tight, code).fault.message


def test_a_call_sees_its_own_table_and_cannot_change_it(tight, tight_home, tmp_path, people):
    other = tmp_path / "other.csv"
    other.write_text("secret\n1\n")
    cache = tight_home / "sandbox" / "tables"
    for path in cache.glob("*"):
        path.unlink()
    tight.profile(DataSource(path=other))
    (theirs,) = cache.glob("*.arrow")
    tight.profile(DataSource(path=people))
    (mine,) = set(cache.glob("*.arrow")) - {theirs}

    assert value(tight, "open(file, 'rb').read(6).decode()", people, file=str(mine)) == "ARROW1"
    for code, file in [
        ("open(file, 'rb')", theirs),
        ("open(file, 'rb')", people),
        ("open(file, 'r+b')", mine),
        ("open(file, 'w')", mine.with_suffix(".json")),
        ("import os; os.listdir(file)", cache),
        ("import os; os.listdir(file)", tight_home),
    ]:
        assert run(tight, code, people, file=str(file)).fault.exception == "PermissionError", (code, file)


def test_a_worker_holds_no_descriptor_but_its_channel_and_tables(tight, people):
    code = """
import os, stat
def kind(number):
    try:
        return stat.filemode(os.fstat(number).st_mode)[0]
    except OSError:
        return ""
"".join(sorted(kind(number) for number in range(1024)))
"""
    assert value(tight, code).strip("c") == "s"
    assert value(tight, code, people).replace("c", "").lstrip("-") == "s"


def test_the_environment_is_scrubbed(tight):
    assert "TOOLKILN_HOME" in os.environ
    names = value(tight, "import os; ' '.join(os.environ)")
    assert "MPLBACKEND" in names
    assert "TOOLKILN" not in names
    assert "PYTEST" not in names


def test_nothing_carries_over_between_calls(tight, people):
    run(tight, "pd.left = 1; open('left', 'w').close(); df['age'] = 0; df.iloc[0, 2] = 0", people)
    code = "import os; [hasattr(pd, 'left'), len(os.listdir()), int(df.age[0]), float(df.bmi[0])]"
    assert value(tight, code, people) == [False, 0, 23, 21.5]


@pytest.mark.parametrize("draw", ["np.random.rand()", "__import__('random').random()"])
def test_each_worker_has_its_own_random_numbers(tight, draw):
    assert len({value(tight, draw) for _ in range(4)}) == 4


def memory_holds(process, needles):
    found = set()
    with open(f"/proc/{process.pid}/mem", "rb", buffering=0) as memory:
        for region in process.memory_maps(grouped=False):
            if region.perms.startswith("rw"):
                start, end = (int(address, 16) for address in region.addr.split("-"))
                content = os.pread(memory.fileno(), end - start, start)
                found |= {needle for needle in needles if needle.encode() in content}
    return found


def test_the_fork_server_never_holds_user_data(tight, tmp_path):
    table = tmp_path / "SECRETNAME.csv"
    table.write_text("word\nSECRETCELL\n")
    code = "open('SECRETFILE', 'w').close()  # SECRETCODE\nprint(given)\ndf.word[0]"
    call = Call(code, "snippet", data=DataSource(path=table), arguments={"given": "SECRETARGUMENT"})
    assert tight.run(call).result.values["value"] == "SECRETCELL"
    secrets = {f"SECRET{part}" for part in ("NAME", "CELL", "FILE", "CODE", "ARGUMENT")}
    assert memory_holds(fork_server(tight), secrets | {"prefault.arrow"}) == {"prefault.arrow"}


def test_unconfined_results_say_so(tight, unconfined):
    assert "not isolated" in run(unconfined, "1").result.warnings[0]
    assert "NOT isolated" in unconfined.describe()
    assert run(tight, "1").result.warnings == []


@pytest.mark.parametrize(
    "code",
    [
        "from sklearn.cluster import KMeans; KMeans(2).fit(df[['age']]).n_iter_",
        "from sklearn.ensemble import RandomForestRegressor as R\n"
        "R(4, n_jobs=-1).fit(df[['age']], df.bmi).n_outputs_",
        "from sklearn.model_selection import cross_val_score as c; from sklearn.svm import SVR\n"
        "len(c(SVR(), df[['age']], df.bmi, cv=2, n_jobs=2))",
        "import statsmodels.formula.api as smf; smf.ols('bmi ~ age + region', df).fit().rsquared",
        "from scipy import signal; len(signal.detrend(df.age))",
        "pd.Timestamp('2024-07-01', tz='UTC').tz_convert('Asia/Tokyo').hour",
        "import sqlite3; sqlite3.connect(':memory:').execute('select 1').fetchone()[0]",
        "from concurrent.futures import ThreadPoolExecutor as T; sum(T(2).map(abs, [-1, 2]))",
        "df.to_parquet('copy.parquet'); len(pd.read_parquet('copy.parquet'))",
    ],
)
def test_ordinary_work_is_not_in_the_way(sandbox, people, code):
    assert value(sandbox, code, people) > 0
