"""Making writes survive a loss of power."""

import contextlib
import os
import sys


def sync(descriptor: int) -> None:
    os.fsync(descriptor)
    if sys.platform == "darwin":  # where fsync leaves the data in the drive's own cache
        import fcntl

        with contextlib.suppress(OSError):  # network file systems have nothing stronger
            fcntl.fcntl(descriptor, fcntl.F_FULLFSYNC)
