"""The data stages on many objects: the files that DVC tracks, and the time of a first run and of later ones.

    python benchmarks/many_objects.py NEW_FOLDER [COUNT]

Rendering is simulated: the workspace gets a copy of the code in which each object's files are copies of one real
rendering's. All else is the real pipeline. The duplicate check is off, since they are all one shape.
"""

import re
import shutil
import sys
import time
from pathlib import Path

import numpy as np
import trimesh

import viewbench
from viewbench.datasets.packed import PackedViews

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from helpers import run, set_params

folder, count = Path(sys.argv[1]).resolve(), int((sys.argv[2:] or [30_000])[0])
(objects := folder / "objects").mkdir(parents=True)
data, workspace = trimesh.creation.box().export(file_type="stl"), folder / "workspace"


def add(first, last):
    for index in range(first, last):
        (objects / f"{index:06d}.stl").write_bytes(data)


def repro(label, target="pack"):
    start, said = time.perf_counter(), run("dvc", "repro", target, cwd=workspace).stderr
    print(f"{label}: {time.perf_counter() - start:.0f} s;", *re.findall(r"rendering \d+ of \d+", said), flush=True)


add(0, count)
run("viewbench", "render", objects / "000000.stl", "--out", folder / "one", "--resolution", 32)
run("viewbench", "init", workspace, "--preset", "smoke", "--objects", objects)
set_params(workspace, {"objects.duplicate_distance": 0, "objects.test_share": 0.001, "objects.validation_share": 0.001})
code = shutil.copytree(Path(viewbench.__file__).parent, workspace / "src/viewbench")
with (code / "datasets/blender/objects.py").open("a") as file:
    file.write(
        f"\nimport shutil\nrender_object = lambda _, out, *more: shutil.copytree({str(folder / 'one/000000')!r}, out)\n"
    )
repro("first run")
repro("nothing to do")
add(count, count + 10)
repro("rendering ten more", "render")
files = {
    name: sum(p.is_file() for p in (workspace / name).rglob("*"))
    for name in ("outputs/renders", "outputs/image_to_3d/train", "outputs")
}
print("files:", files)
start, views = time.perf_counter(), PackedViews.read(workspace / "outputs/image_to_3d/train")
for row in np.random.default_rng(0).integers(len(views.ids), size=5000):
    np.array(views.rows[row]["pixels"])
print(f"{5000 / (time.perf_counter() - start):.0f} random rows a second, of {len(views.ids)}, with the opening")
