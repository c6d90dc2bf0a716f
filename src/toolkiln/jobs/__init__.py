"""Generations and batches that outlive the server process that was asked for them."""
