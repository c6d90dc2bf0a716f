"""`Kiln`, which every interface calls, and what it needs to inspect, re-check and share tools."""
