"""A file that is saved during a generation, or while a job lies interrupted."""

from contextlib import closing

import pytest

from toolkiln.errors import DataChangedError
from toolkiln.jobs import JobQueue, Work
from toolkiln.jobs.perform import STARTED_AGAIN, _generate, perform
from toolkiln.jobs.store import JobStore
from toolkiln.pipeline import generate
from toolkiln.pipeline.step import Step
from toolkiln.services import Services
from toolkiln.settings import load_settings
from toolkiln.sources.locate import open_inputs
from toolkiln.tools.cancel import Cancel
from toolkiln.tools.reply import Request

CODE = "def run(df, fees):\n    return df['amount'].sum() + fees['fee'].sum()"
SAVED = {"sales": "amount\n30\n38\n", "fees": "fee\n30\n35\n"}  # Either makes the answer 70.


class Killed(BaseException):
    pass


@pytest.fixture
def services(sandbox):
    with closing(Services(load_settings(), sandbox=sandbox)) as opened:
        yield opened


@pytest.fixture
def asked(tmp_path):
    (tmp_path / "sales.csv").write_text("amount\n1\n4\n")
    (tmp_path / "fees.csv").write_text("fee\n0\n2\n")
    inputs = open_inputs(tmp_path / "sales.csv", tables={"fees": tmp_path / "fees.csv"})
    return Request(query="Total of amount plus total of fee", inputs=inputs, code=CODE, expected=7)


def at(stage, action):
    return lambda progress: progress.stage == stage and action()


def answer(reply):
    return reply.verification, list(reply.result.values.values())


@pytest.mark.parametrize("stage", ["validate", "execute", "promote"])
@pytest.mark.parametrize("name", SAVED)
def test_a_generation_goes_on_with_the_version_that_it_started_on(services, asked, tmp_path, name, stage):
    path = tmp_path / f"{name}.csv"
    reply = generate(asked, services, on_progress=at(stage, lambda: path.write_text(SAVED[name])))
    assert [note.split()[0] for note in reply.result.warnings if "changed" in note] == [path.name]
    assert answer(reply) == ("confirmed", [7])


@pytest.mark.parametrize("changed", [True, False])
def test_it_stops_if_that_version_is_gone(services, asked, changed):
    source = asked.inputs.data

    def save():
        source.path.write_text(SAVED["sales"] if changed else source.path.read_text())
        services.sandbox.profile(source)  # Another caller's read takes the older entry's place.

    if changed:
        with pytest.raises(DataChangedError, match=r"sales\.csv changed"):
            generate(asked, services, on_progress=at("execute", save))
        assert services.registry.search(None, 10, 0)[1] == 0
    else:
        assert answer(generate(asked, services, on_progress=at("execute", save))) == ("confirmed", [7])


@pytest.mark.parametrize("versions", [True, False], ids=["with versions", "without"])
@pytest.mark.parametrize("name", [*SAVED, None])
def test_a_resumed_job_starts_again_if_its_data_changed(
    services, asked, tmp_path, monkeypatch, name, versions
):
    def die():
        raise Killed

    checkpoints = tmp_path / "checkpoints.sqlite"
    with monkeypatch.context() as patch, pytest.raises(Killed):
        if not versions:
            patch.setattr(Step, "_pinned_inputs", lambda step: step.request.inputs)
        _generate(asked, "job", checkpoints, services, at("execute", die), Cancel())
    for table, source in {"sales": asked.inputs.data, "fees": asked.inputs.tables["fees"]}.items():
        source.path.write_text(SAVED[table] if table == name else source.path.read_text())
        services.sandbox.profile(source)
    stages = []
    reply = _generate(asked, "job", checkpoints, services, lambda event: stages.append(event.stage), Cancel())
    if name:
        assert reply.status == "rejected" and "70" in reply.reason and STARTED_AGAIN in reply.reason
    else:
        assert answer(reply) == ("confirmed", [7]) and stages[0] == "execute" and "profile" not in stages


@pytest.mark.parametrize("name", [*SAVED, None])
def test_a_job_answers_for_the_content_that_it_was_asked_of(services, asked, tmp_path, home, name):
    with closing(JobQueue(services, lambda *_: None)) as queue, closing(JobStore(home / "jobs")) as store:
        job_id = queue.submit(Work(request=asked)).id
        for table in SAVED:
            path = tmp_path / f"{table}.csv"
            path.write_text(SAVED[table] if table == name else path.read_text())
        store.claim(job_id)
        perform(job_id, store, services, Cancel())
        job = queue.peek(job_id)
    if name:
        assert job.state == "failed" and f"{name}.csv changed" in job.error
    else:
        assert answer(job.reply) == ("confirmed", [7]) and not job.reply.result.warnings
