import os
import time
from functools import partial
from pathlib import Path

import pytest

from viewbench.core.errors import ViewbenchError
from viewbench.core.files import read_json, write_text
from viewbench.pipelines.fanout import Task, Workers


def test_a_crash_a_hang_and_an_error_each_cost_one_item_and_nothing_runs_twice(tmp_path):
    good = {f"good {n}": Task(partial(os.mkdir, tmp_path / str(n)), tmp_path / str(n)) for n in range(6)}
    bad = {"crash": partial(os._exit, 9), "hang": partial(time.sleep, 99), "bad": partial(read_json, Path("no.json"))}
    (tmp_path / "0").mkdir()  # a second mkdir would fail
    failures = Workers(2, seconds=1.5).attempt({name: Task(run) for name, run in bad.items()} | good, "testing")
    assert failures == {
        "bad": "no.json: no such file",
        "crash": "crash: crashed its worker, or ran out of memory (exit code 9)",
        "hang": "hang: was stopped after 1.5 seconds",
    }
    assert all(task.result.exists() for task in good.values())
    with pytest.raises(ViewbenchError, match=r"no\.json"):
        Workers(1).finish(good | {"bad": Task(bad["bad"])}, "testing")


def test_a_fault_of_the_machine_is_not_blamed_on_the_item(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(OSError, match="file"):
        Workers(1).attempt({"a": Task(partial(write_text, tmp_path / "file/a", ""))}, "testing")
