"""Scores the pipeline, with the configured model, on a file of questions with known answers."""
