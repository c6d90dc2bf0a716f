"""Each benchmark runs as `python -m benchmarks.NAME`, and compares only figures from the same run."""
