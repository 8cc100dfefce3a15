from orebody._base.trace import MOST_ROWS, MOST_STEPS, Trace


def test_a_trace_reads_as_titled_tables():
    trace = Trace("Counting")
    trace.add("Level 1", "Two items.", ["item", "share"], [("a\x1b", 1 / 3), ("bread", None)])
    assert str(trace).splitlines() == [
        "Counting",
        "",
        "Level 1",
        "  Two items.",
        "  item   share",
        "  a\\x1b  0.333333",
        "  bread",
    ]


def test_a_long_trace_counts_what_it_leaves_out_and_keeps_its_conclusion():
    trace = Trace("Long")
    for step in range(MOST_STEPS + 3):
        trace.add(f"Step {step}", columns=["n"], rows=[(n,) for n in range(MOST_ROWS + 2)])
    trace.add("Result", always=True)
    assert str(trace).endswith("... and 2 more rows\n\n... 3 steps not shown\n\nResult")
