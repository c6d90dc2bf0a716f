"""All that the fork server hears from its host, and all that it says."""

import struct

NUMBER = struct.Struct("!Q")  # Orders a worker, and names its folder.
STATUS = struct.Struct("!i")  # A worker's exit status; negative for a signal.
