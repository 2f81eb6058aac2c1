import os
import subprocess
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


def test_a_worker_that_takes_the_place_of_a_crashed_one_gets_its_gpu(tmp_path, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "3,5")
    note = 'echo $PPID > "$0/$CUDA_VISIBLE_DEVICES-$PPID"; sleep 0.1'
    tasks = {str(n): Task(partial(subprocess.run, ["sh", "-c", note, tmp_path])) for n in range(30)}
    assert list(Workers(4, gpu=True).attempt(tasks | {"1": Task(partial(os._exit, 1))}, "testing")) == ["1"]
    last = sorted(tmp_path.iterdir(), key=lambda file: file.stat().st_mtime_ns)[-2:]
    assert {file.name[0] for file in last} == {"3", "5"}
