"""`toolkiln work`."""

import time
from contextlib import closing, suppress

from toolkiln.cli.terminal import note
from toolkiln.settings import load_settings

LOOK_SECONDS = 1.0


def work() -> None:
    """Keep jobs running between calls, for a client that ends them with its server. Ctrl-C stops."""
    from toolkiln.app.kiln import Kiln
    from toolkiln.jobs.queue import JobQueue

    settings = load_settings()
    note(f"Keeping the jobs of {settings.home} running. Leave this open.")
    told: set[str] = set()
    with Kiln(settings=settings) as kiln, closing(JobQueue(kiln)) as queue, suppress(KeyboardInterrupt):
        while True:
            for problem in sorted(queue.resume_all() - told):
                told.add(problem)
                note(problem)
            time.sleep(LOOK_SECONDS)
