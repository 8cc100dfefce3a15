"""Every feature through every interface and shape, at three sizes. Each module has `SWEEPS`."""
