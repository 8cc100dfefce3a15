"""`regress`: coding a raw table, fitting it, and predicting from the fit."""
