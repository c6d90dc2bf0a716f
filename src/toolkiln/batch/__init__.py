"""Runs one tool over many files, on this machine or on a Dask cluster."""

from toolkiln.batch.batch import run_batch
from toolkiln.batch.report import BatchProgress, BatchReport, FileResult

__all__ = ["BatchProgress", "BatchReport", "FileResult", "run_batch"]
