"""Machinery that every algorithm shares: compilation, vectors, threads, errors and files."""

import time

# Source that changes after this moment may no longer be the code that is running.
IMPORTED_AT = time.time()
