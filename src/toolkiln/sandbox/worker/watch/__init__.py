"""Watchers and guards on pandas, against what makes an answer wrong while it looks right."""
