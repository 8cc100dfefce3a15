"""One module per kind of result, each with a `view(result)` that says what to show."""
