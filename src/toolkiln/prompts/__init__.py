"""Prompt templates, which a user can override, and the cookbook of worked examples."""
