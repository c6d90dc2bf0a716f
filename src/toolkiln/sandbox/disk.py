"""How a worker tells a full disk from a fault of the code, and says so to the host."""

import errno

FULL = (errno.ENOSPC, errno.EDQUOT)
FULL_REPLY = b'{"disk_full":true}'
