"""Runs untrusted code, and parses untrusted files, away from the host process."""
