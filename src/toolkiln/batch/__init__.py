"""Runs one tool over many files, on this machine or on a Dask cluster."""
