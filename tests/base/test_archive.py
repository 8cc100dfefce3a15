import json
import math
import pickle
import zipfile

import numpy as np
import pytest

from orebody import InputError, LimitError
from orebody._base import archive
from orebody._base.files import replacing

STATE = {"$array": "text", "limit": math.inf, "nested": [{"x": np.arange(6.0).reshape(2, 3).T}]}


@pytest.fixture
def saved(tmp_path):
    archive.write_archive(tmp_path / "model", "example", STATE)
    return tmp_path / "model"


def test_a_state_comes_back_exactly(saved):
    kind, state, _ = archive.read_archive(saved)
    assert (kind, state["$array"], state["limit"]) == ("example", "text", math.inf)
    assert state["nested"][0]["x"].tolist() == [[0, 3], [1, 4], [2, 5]]


def test_truncated_foreign_and_pickled_files_are_refused(saved):
    for content in (saved.read_bytes()[:-30], b"", b"a,b\n1,2\n", pickle.dumps(STATE)):
        saved.write_bytes(content)
        with pytest.raises(InputError, match="not a saved model"):
            archive.read_archive(saved)


def test_a_newer_format_asks_for_an_upgrade(saved):
    document = {"format": archive.FORMAT, "version": archive.VERSION + 1, "kind": "example"}
    with zipfile.ZipFile(saved, "w") as zipped:
        zipped.writestr("model.json", json.dumps(document))
    with pytest.raises(InputError, match="newer orebody"):
        archive.read_archive(saved)


def test_a_model_that_unpacks_past_the_budget_is_refused(saved, monkeypatch):
    archive.write_archive(saved, "example", {"text": " " * 2_000_000})
    monkeypatch.setenv("OREBODY_MEMORY_MB", "1")
    with pytest.raises(LimitError, match="2 MB"):
        archive.read_archive(saved)


def test_a_changed_byte_is_refused_or_harmless(saved):
    original, rng = saved.read_bytes(), np.random.default_rng(0)
    for position in range(len(original)):
        damaged = bytearray(original)
        damaged[position] ^= rng.integers(1, 256)
        saved.write_bytes(damaged)
        try:
            state = archive.read_archive(saved)[1]
        except (InputError, LimitError):
            continue
        np.testing.assert_equal(state, STATE)


def test_a_failed_write_leaves_the_old_file_and_nothing_else(saved):
    before = saved.read_bytes()
    with pytest.raises(InputError, match="No space"), replacing(saved) as temporary:
        temporary.write_text("half")
        raise OSError(28, "No space left on device")
    assert saved.read_bytes() == before
    assert list(saved.parent.iterdir()) == [saved]


@pytest.mark.parametrize("path", [None, 3, b"model"])
def test_a_path_of_the_wrong_type_is_refused(path):
    with pytest.raises(InputError, match="named by text"):
        archive.read_archive(path)
    with pytest.raises(InputError, match="named by text"):
        archive.write_archive(path, "kind", {})
