"""Generations and batches that outlive the server process that was asked for them."""

from toolkiln.jobs.job import Batch, Job, Work
from toolkiln.jobs.queue import JobQueue

__all__ = ["Batch", "Job", "JobQueue", "Work"]
