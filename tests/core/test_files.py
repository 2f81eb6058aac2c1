import unicodedata

import numpy as np
import pytest

from viewbench.core.errors import ViewbenchError
from viewbench.core.files import atomic_folder, list_items, read_record, tree_digest, write_record, write_text
from viewbench.datasets.signals.sets import write_arrays


def test_a_failed_write_leaves_the_old_folder_and_no_scratch(tmp_path):
    write_text(tmp_path / "out/old.txt", "old")

    def fail():
        with atomic_folder(tmp_path / "out") as scratch:
            write_text(scratch / "new.txt", "new")
            raise RuntimeError

    with pytest.raises(RuntimeError):
        fail()
    assert sorted(path.name for path in tmp_path.rglob("*")) == ["old.txt", "out"]


def test_ids_are_paths_without_suffix_and_ignore_litter(tmp_path):
    for name in ("a/x.PNG", "b/x.png", "v1.2.png", unicodedata.normalize("NFD", "é.png")):
        write_text(tmp_path / name, "")
    before = tree_digest(tmp_path)
    for name in (".DS_Store", "a/._x.png", "__MACOSX/a/x.png", "Thumbs.db"):
        write_text(tmp_path / name, "")
    assert list(list_items(tmp_path, {".png"})) == ["a/x", "b/x", "v1.2", "é"]
    assert tree_digest(tmp_path) == before


def test_a_record_from_a_later_release_is_refused(tmp_path):
    write_record(tmp_path / "r.json", "thing", {"a": 1}, version=2)
    assert read_record(tmp_path / "r.json", "thing", version=2) == {"a": 1}
    with pytest.raises(ViewbenchError, match="format version 2"):
        read_record(tmp_path / "r.json", "thing")


def test_tensors_can_be_read_by_whoever_can_read_other_files(tmp_path):
    write_arrays(tmp_path / "a.safetensors", {"a": np.zeros(1)})
    write_text(tmp_path / "a.txt", "")
    assert (tmp_path / "a.safetensors").stat().st_mode == (tmp_path / "a.txt").stat().st_mode
