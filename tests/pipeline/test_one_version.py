"""A file that is saved during a generation, or while a job lies interrupted."""

from contextlib import closing

import pytest

from tests.support.in_process import sandbox as sandbox
from toolkiln.errors import DataChangedError
from toolkiln.jobs.job import JobSpec
from toolkiln.jobs.queue import JobQueue
from toolkiln.jobs.store import JobStore
from toolkiln.jobs.worker import _generate, run_job
from toolkiln.sources.locate import open_inputs
from toolkiln.tools.cancel import Cancel
from toolkiln.tools.reply import Request

CODE = "def run(df, fees):\n    return df['amount'].sum() + fees['fee'].sum()"
SAVED = {"sales": "amount\n30\n38\n", "fees": "fee\n30\n35\n"}  # Either makes the answer 70.


class Killed(BaseException):
    pass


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
def test_a_generation_goes_on_with_the_version_that_it_started_on(kiln, asked, tmp_path, name, stage):
    path = tmp_path / f"{name}.csv"
    reply = kiln.answer(asked, on_progress=at(stage, lambda: path.write_text(SAVED[name])))
    assert [note.split()[0] for note in reply.result.warnings if "changed" in note] == [path.name]
    assert answer(reply) == ("confirmed", [7])


@pytest.mark.parametrize("changed", [True, False])
def test_it_stops_if_that_version_is_gone(kiln, sandbox, asked, changed):
    source = asked.inputs.data

    def save():
        source.path.write_text(SAVED["sales"] if changed else source.path.read_text())
        sandbox.profile(source)  # Another caller's read takes the older entry's place.

    if changed:
        with pytest.raises(DataChangedError, match=r"sales\.csv changed"):
            kiln.answer(asked, on_progress=at("execute", save))
        assert kiln.list_tools().total == 0
    else:
        assert answer(kiln.answer(asked, on_progress=at("execute", save))) == ("confirmed", [7])


@pytest.mark.parametrize("name", [*SAVED, None])
def test_an_interrupted_job_resumes_unless_its_data_changed(kiln, sandbox, asked, tmp_path, name):
    def die():
        raise Killed

    def resume():
        return _generate(asked, "job", checkpoints, kiln, lambda event: stages.append(event.stage), Cancel())

    checkpoints, stages = tmp_path / "checkpoints.sqlite", []
    with pytest.raises(Killed):
        _generate(asked, "job", checkpoints, kiln, at("execute", die), Cancel())
    for table, source in {"sales": asked.inputs.data, "fees": asked.inputs.tables["fees"]}.items():
        source.path.write_text(SAVED[table] if table == name else source.path.read_text())
        sandbox.profile(source)
    if name:
        with pytest.raises(DataChangedError, match=f"{name}.csv changed"):
            resume()
    else:
        assert answer(resume()) == ("confirmed", [7]) and stages[0] == "execute" and "profile" not in stages


@pytest.mark.parametrize("name", [*SAVED, None])
def test_a_job_answers_for_the_content_that_it_was_asked_of(kiln, asked, tmp_path, home, name):
    with closing(JobQueue(kiln, lambda *_: None)) as queue, closing(JobStore(home / "jobs")) as store:
        job_id = queue.submit(JobSpec(request=asked)).id
        for table in SAVED:
            path = tmp_path / f"{table}.csv"
            path.write_text(SAVED[table] if table == name else path.read_text())
        store.claim(job_id)
        run_job(job_id, store, kiln, Cancel())
        job = queue.get(job_id)
    if name:
        assert job.state == "failed" and f"{name}.csv changed" in job.error
    else:
        assert answer(job.reply) == ("confirmed", [7]) and not job.reply.result.warnings
