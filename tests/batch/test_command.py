import json
import signal
import subprocess
import sys

import pytest

from tests.cli.running import toolkiln


def test_json_gives_one_line_per_file_and_the_status_tells(shops, promote, shared_with_commands):
    paths = shops(3)
    paths[1].write_text("")

    ran = toolkiln("run", promote(), paths[0].parent, "--arg", "column=units", "--json")

    lines = [json.loads(line) for line in ran.out.splitlines()]
    assert [(line["data_path"], line["status"]) for line in lines] == [
        (str(path), status) for path, status in zip(paths, ["ok", "failed", "ok"], strict=True)
    ]
    assert lines[0]["result"]["values"] == {"total": 5}
    assert ran.code == 1 and "2 of 3" in ran.err


def test_combine_gives_one_answer_for_them_all(shops, promote, shared_with_commands):
    paths, name = shops(3), promote()

    assert toolkiln("run", name, paths[0].parent, "--combine", "--json").json["result"]["values"] == {
        "total": 33
    }
    assert "22" in toolkiln("run", name, paths[0], paths[2], "--combine").out
    assert "one answer" in toolkiln("run", name, *paths, "--combine", "--out", "all.csv").err


@pytest.mark.slow
def test_one_file_gets_the_whole_reply(shops, promote):
    ran = toolkiln("run", promote(), shops(5)[4])

    assert ran.code == 0 and "41" in ran.out


def test_one_missing_file_still_gets_its_line(promote, tmp_path):
    ran = toolkiln("run", promote(), tmp_path / "gone.csv", "--json")

    assert (ran.code, ran.json["data_path"]) == (1, str(tmp_path / "gone.csv"))


@pytest.mark.slow
@pytest.mark.parametrize("stop", [signal.SIGKILL, signal.SIGINT])
def test_a_stopped_command_resumes(shops, promote, tmp_path, stop):
    words = ["run", promote(), str(shops(40)[0].parent), "--json", "--out", str(tmp_path / "all.csv")]
    with subprocess.Popen([sys.executable, "-m", "toolkiln", *words], stdout=subprocess.PIPE) as process:
        for _ in range(5):
            process.stdout.readline()
        process.send_signal(stop)
        process.communicate()
    assert process.returncode in (-signal.SIGKILL, 130) and not (tmp_path / "all.csv").exists()

    lines = [json.loads(line) for line in toolkiln(*words).out.splitlines()]

    assert all(line["resumed"] for line in lines[:5])
    assert len(lines) == len((tmp_path / "all.csv").read_text().splitlines()) - 1 == 40
