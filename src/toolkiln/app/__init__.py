"""`Kiln`, which every front calls, and what it needs to inspect, re-check and share tools."""

from toolkiln.app.kiln import Kiln as Kiln  # Until the evaluation imports it from there.
