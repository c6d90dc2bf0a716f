"""Confines a worker: Landlock and seccomp on Linux, Seatbelt on macOS."""
