import socket
import subprocess
import sys
from pathlib import Path

import httpx
import pytest

from benchmarks import peers
from tests.support.scripted_ollama import Delay
from toolkiln.cli.evaluation.questions import Question
from toolkiln.settings import load_settings

MEAN_AGE = 'def run(df):\n    return df["age"].mean()'

pytestmark = pytest.mark.slow


def outcomes(table, known):
    question = Question(id=1, file=table.name, question="What is the mean age?", numbers=[known])
    return list(peers.ask_toolkiln(question, table, load_settings()))


def test_a_confirmed_wrong_answer_counts_as_one_with_no_warning(ollama, people):
    ollama.script(MEAN_AGE)
    assert [one.outcome for one in outcomes(people, 514 / 12)] == ["right"] * 2
    assert [one.outcome for one in outcomes(people, 99)] == ["wrong, no warning"] * 2


def test_an_asking_that_was_not_made_is_not_reported(ollama, people, monkeypatch, capsys):
    monkeypatch.setattr(peers, "CAP_SECONDS", 1)
    ollama.script(Delay(60, MEAN_AGE))
    peers.report(outcomes(people, 514 / 12))
    assert capsys.readouterr().out.splitlines()[1:] == [
        "| Toolkiln | 1 | 1 | 0 | 0 | 0 | 0 | 1 | 1 s |",
        "| Toolkiln | 2 | 0 | 0 | 0 | 0 | 0 | 0 |  |",
    ]


@pytest.mark.parametrize(
    ("then", "expected"),
    [
        ('print(\'{"answer": "It is 42.", "chart": false}\')', ["right"] * 2),
        ('print(\'{"answer": 41, "chart": false}\')', ["wrong, no warning"] * 2),
        ('print(\'{"error": "NoCodeFoundError"}\')', ["no answer"] * 2),
        ("break", ["no answer"]),
        ("pass", ["out of time"]),
    ],
)
def test_each_way_that_a_peer_can_end_is_counted_with_its_calls(monkeypatch, people, then, expected):
    script = f'import sys\nfor line in sys.stdin:\n    print(\'{{"call": {{"read": 9}}}}\')\n    {then}'
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    monkeypatch.setattr(
        peers, "_peer_process", lambda *_: subprocess.Popen([sys.executable, "-uc", script], **pipes)
    )
    monkeypatch.setattr(peers, "CAP_SECONDS", 3)
    question = Question(id=1, file=people.name, question="What is the mean age?", numbers=[42])
    asked = list(peers.ask_peer("PandasAI", question, people, load_settings()))
    assert [one.outcome for one in asked] == expected
    assert all(one.calls == [{"read": 9}] for one in asked)


def test_a_peer_reaches_ollama_and_no_other_server():
    script = (
        "import socket, sys\n"
        "from benchmarks.peer_worker import reach_only\n"
        "reach_only(f'http://127.0.0.1:{sys.argv[1]}')\n"
        "for port in map(int, sys.argv[1:]):\n"
        "    try:\n"
        "        socket.socket().connect(('127.0.0.1', port))\n"
        "        print('reached')\n"
        "    except OSError:\n"
        "        print('refused')"
    )
    with socket.create_server(("127.0.0.1", 0)) as model, socket.create_server(("127.0.0.1", 0)) as other:
        ports = [str(server.getsockname()[1]) for server in (model, other)]
        said = subprocess.check_output(
            [sys.executable, "-c", script, *ports], text=True, cwd=Path(peers.__file__).parents[1]
        )
    assert said.split() == ["reached", "refused"]


@pytest.mark.parametrize(
    ("load", "patience", "expected"),
    [
        ([100, 100, 3], 60, []),
        ([100], 0, [{"keep_alive": 0}, {"options": {"num_ctx": 8192}}]),
    ],
)
def test_the_model_is_reloaded_only_if_it_stays_busy(monkeypatch, load, patience, expected):
    sent = []

    def post(url, json, **_):
        sent.append({name: value for name, value in json.items() if name != "model"})
        return httpx.Response(200, request=httpx.Request("POST", url))

    monkeypatch.setattr(peers.httpx, "post", post)
    monkeypatch.setattr(peers.psutil, "cpu_percent", lambda interval: load.pop(0))
    peers.free_the_model(load_settings(), patience)
    assert (sent, load) == (expected, [])
