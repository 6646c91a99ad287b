"""Python's garbage collector, tuned for a process that is ours alone."""

import gc

# More than a window holds, so that records are freed before the collector walks them.
OBJECTS_BETWEEN_COLLECTIONS = 300_000


def collect_rarely() -> None:
    # What was imported stays, so it need not be walked again and again.
    gc.freeze()
    gc.set_threshold(OBJECTS_BETWEEN_COLLECTIONS)
