"""The parts of k-means: exact assignment, Lloyd's loop, and the search for good starts.

A `Part` assigns one block's rows by `sweep`, by `bounds` or, if they are sparse, by `sparse`. Each
keeps the same `ledger`, from which `lloyd` takes the next `Model`.
"""
