"""Does the work of one job inside a worker, and stores how it ended."""

import logging
import sqlite3
from collections.abc import Callable
from contextlib import closing
from functools import partial
from pathlib import Path

from toolkiln.errors import CancelledError, DataChangedError, ToolkilnError
from toolkiln.jobs.store import JobStore
from toolkiln.services import Services
from toolkiln.settings.disk import storage_errors
from toolkiln.settings.secrets import Scrubber
from toolkiln.tools.cancel import Cancel
from toolkiln.tools.reply import Progress, Reply, Request

log = logging.getLogger(__name__)

STARTED_AGAIN = "The data changed during this job, so it started again on the data as it is now."


def perform(job_id: str, store: JobStore, services: Services, cancel: Cancel) -> None:
    scrub = Scrubber(services.settings)

    def report(event: Progress) -> None:
        if not store.report(job_id, event.model_copy(update={"message": scrub(event.message)})):
            cancel.request()
        cancel.raise_if_requested()

    try:
        work = store.work(job_id)
        if work.batch:
            from toolkiln.jobs.many_files import run_many

            reply = run_many(work.batch, job_id, services, report, cancel)
        else:
            assert work.request is not None
            reply = _generate(work.request, job_id, store.checkpoint_path(job_id), services, report, cancel)
        store.finish(job_id, reply)
    except CancelledError:
        log.info("Job %s was cancelled", job_id)
    except ToolkilnError as error:
        store.drop_checkpoint(job_id)  # On a full disk, this makes room to store the reason.
        store.fail(job_id, scrub(str(error)))
    except Exception as error:
        log.exception("Job %s failed", job_id)
        where = f"Its log has the details: {services.settings.log_file}."
        store.fail(job_id, f"A fault in Toolkiln itself ({type(error).__name__}) ended the job. {where}")
    finally:
        store.drop_checkpoint(job_id)


def _generate(
    request: Request,
    job_id: str,
    checkpoints: Path,
    services: Services,
    report: Callable[[Progress], None],
    cancel: Cancel,
) -> Reply:
    from langgraph.checkpoint.sqlite import SqliteSaver

    from toolkiln.pipeline import generate

    with storage_errors(checkpoints.parent):
        checkpoints.parent.mkdir(exist_ok=True)
        with closing(sqlite3.connect(checkpoints, check_same_thread=False)) as connection:
            # Safe against a killed process. A power cut may lose the last steps, which then run again.
            connection.execute("PRAGMA synchronous = NORMAL")
            saver = SqliteSaver(connection)
            run = partial(
                generate,
                request,
                services,
                on_progress=report,
                cancel=cancel,
                checkpointer=saver,
                thread_id=job_id,
            )
            try:
                return run()
            except DataChangedError:
                if request.inputs.data.version:  # It was asked of one version, which is gone.
                    raise
                report(Progress(stage="profile", message=STARTED_AGAIN))
                saver.delete_thread(job_id)
                reply = run()
    if reply.result:
        reply.result.warnings.append(STARTED_AGAIN)
    elif reply.reason:
        reply.reason += f" {STARTED_AGAIN}"
    return reply
