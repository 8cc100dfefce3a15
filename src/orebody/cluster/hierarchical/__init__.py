"""The methods behind `agnes` and `diana`."""
