def write_parts(frame, folder, ending="csv", cuts=(0.05, 0.05, 0.4, 0.9)):
    """The whole file, and a glob of parts of very different sizes, one of them empty."""
    edges = [0, *(int(cut * frame.height) for cut in cuts), frame.height]
    named = {f"part-{i}": frame[edges[i] : edges[i + 1]] for i in range(len(edges) - 1)}
    for name, rows in {"all": frame, **named}.items():
        getattr(rows, f"write_{ending}")(folder / f"{name}.{ending}")
    return folder / f"all.{ending}", folder / f"part-*.{ending}"
