"""`Kiln`, which every front calls, and what it needs to inspect, re-check and share tools."""
