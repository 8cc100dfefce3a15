import warnings

import pytest

import orebody as ob


@pytest.fixture
def saved(tmp_path):
    """`saved(content)` is the path of a file that holds it."""

    def save(content, name="table.csv"):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return save


@pytest.fixture
def read(saved):
    """`read(content)` is the file's columns as lists."""

    def as_lists(content, **options):
        with warnings.catch_warnings(action="ignore", category=ob.OrebodyWarning):
            return ob.read_table(saved(content), **options).to_dict(as_series=False)

    return as_lists


@pytest.fixture
def column(read):
    """`column(cells)` is those cells, read as a column of a file."""

    def of_cells(cells, separator=",", **options):
        lines = [f"k{separator}x", *(f'r{separator}"{cell}"' for cell in cells)]
        return read("\n".join(lines), **options)["x"]

    return of_cells
