"""All that the fork server hears from its host, and all that it says."""

import struct

# Orders a worker: the number that names its folder, whether it needs every library or only pandas,
# and whether a core is free for its rehearsal.
ORDER = struct.Struct("!Q??")
STATUS = struct.Struct("!i")  # A worker's exit status; negative for a signal.
NEEDS_EVERYTHING = 86  # The status of a worker whose code wanted a library that was not loaded yet.
