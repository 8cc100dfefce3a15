"""From a request to its rows: thresholds, selection and the worked solution."""
