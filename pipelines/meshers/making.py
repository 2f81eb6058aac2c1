"""Make all that the comparison scores, in the layout that `eval.benchmarks.meshers` describes."""

import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from statistics import fmean

import trimesh
from trimesh import Trimesh

from viewbench.core.errors import ViewbenchError
from viewbench.core.files import atomic_folder, copy_into, digest, read_json, write_json
from viewbench.core.images import Array, write_image
from viewbench.core.seeds import rng
from viewbench.datasets.blender.client import shoot
from viewbench.datasets.blender.environment import blender_environment
from viewbench.datasets.blender.objects import Quality, render_object
from viewbench.datasets.corruption import corrupt
from viewbench.datasets.renderings import Rendering
from viewbench.datasets.sixview import COLOUR, SixViews
from viewbench.datasets.truth import write_truth
from viewbench.geometry.cameras import new_view_rig
from viewbench.geometry.meshes import write_mesh
from viewbench.models.enhancer.settings import SCALE
from viewbench.pipelines.fanout import Task, Workers
from viewbench.pipelines.meshers.settings import ABLATIONS, Condition, Study
from viewbench.pipelines.stages.sample import Sampler
from viewbench.trainers.fusion.cascade.settings import CascadeSettings
from viewbench.trainers.fusion.mesher import Mesher

SECONDS = ".seconds.json"  # hidden, so that it is not published with the results
Objects = dict[str, tuple[Path, Array]]  # by id: the file, and its rotation


def _render_truth(item: str, path: Path, rotation: Array, size: int, enlarged: bool, out: Path) -> None:
    with atomic_folder(out) as folder:
        render_object(path, own := folder / ".own", quality := Quality(resolution=size), "orthographic", rotation)
        write_truth({item: Rendering(item, "test", "orthographic", "", str(own))}, size, folder)
        for index, picture in enumerate(shoot(path, new_view_rig(size), quality.samples, 1, rotation).colours):
            write_image(folder / f"new_views/{item}/{index}.png", picture)
        if enlarged:
            render_object(path, own, Quality(resolution=SCALE * size), "orthographic", rotation)
            SixViews.read(own).write(folder / "enlarged" / item)


class _Watch:
    """Adds up the time spent inside it."""

    seconds = 0.0

    def __enter__(self) -> None:
        self.seconds -= time.perf_counter()

    def __exit__(self, *_: object) -> None:
        self.seconds += time.perf_counter()


def _meshes(views: SixViews, mesher: Mesher, study: Study, item: str) -> Iterator[tuple[str, Trimesh, float]]:
    """Each method's mesh, and its seconds from the views. Steps before the texture get vertex colours, untimed."""
    from viewbench.trainers.fusion.cascade.cascade import Cascade
    from viewbench.trainers.fusion.neus import fuse

    run, wanted = mesher.run(item), study.methods
    if "neus" in wanted:
        with (watch := _Watch()):
            mesh = fuse(views, mesher.neus, run)
        yield "neus", mesh, watch.seconds
    if "hull" in wanted:
        with (watch := _Watch()):
            plain = Cascade(views, CascadeSettings(start="hull", align_views=False), run)
        yield "hull", plain.coloured(), watch.seconds
    with (watch := _Watch()):
        cascade = Cascade(views, mesher.cascade, run)
    if "initial" in wanted:
        yield "initial", cascade.coloured(), watch.seconds
    if {"coarse", "textured", "refined"} & {*wanted}:
        with watch:
            cascade.fit()
    if "coarse" in wanted:
        yield "coarse", cascade.coloured(), watch.seconds
    if "textured" in wanted:
        with (texturing := _Watch()):
            mesh = cascade.textured()
        yield "textured", mesh, watch.seconds + texturing.seconds
    if "refined" in wanted and mesher.cascade.refinement.rounds and (enlarger := mesher.enlarger()):
        with watch:
            cascade.refine(enlarger)
            mesh = cascade.textured()
        yield "refined", mesh, watch.seconds
    for name in study.ablations:
        with (watch := _Watch()):
            (cascade := Cascade(views, mesher.cascade.model_copy(update=ABLATIONS[name]), run)).fit()
        yield name, cascade.coloured(), watch.seconds


@dataclass(frozen=True)
class Maker:
    study: Study
    mesher: Mesher
    sampler: Sampler | None  # for generated views
    work: Path

    def _place(self, item: str, part: str) -> Path:
        return self.work / f"{digest(item)[:32]}-{part}"

    def _views(self, item: str, condition: Condition) -> SixViews:
        truth = self._place(item, "truth")
        if condition == "generated":
            assert self.sampler is not None
            self.sampler.sample(truth, item, generated := self._place(item, "sampled"))
            return SixViews.read(generated)
        views = SixViews.read(truth / "views" / item)
        return views if condition == "true" else corrupt(views, self.study.corruption, rng("corruption", item))

    def _mesh(self, item: str, condition: Condition, out: Path) -> None:
        from viewbench.rendering.meshes.painting import paint

        views, seconds = self._views(item, condition), {}
        with self.mesher.run(item).reproducibly(), atomic_folder(out) as folder:
            _warm_up(self.mesher, self._place(item, "truth") / "views" / item)
            for method, mesh, seconds[f"{condition}/{method}"] in _meshes(views, self.mesher, self.study, item):
                write_mesh(file := folder / f"{condition}/{method}/meshes/{item}.glb", mesh)
                if method not in ABLATIONS:
                    saved = trimesh.load_scene(file, process=False).geometry.popitem()[1]
                    for index, pictures in enumerate(paint(saved, new_view_rig(self.study.resolution))):
                        write_image(folder / f"{condition}/{method}/new_views/{item}/{index}.png", pictures[COLOUR])
            write_json(folder / SECONDS, seconds)

    def _enlarge(self, item: str, out: Path) -> None:
        views, run, enlarger = self._views(item, "true"), self.mesher.run(item), self.mesher.enlarger()
        assert enlarger is not None
        ways: dict[str, Callable[[], SixViews]] = {
            "enhancer": lambda: enlarger.enlarge(views, views.pixels[COLOUR, 0], run.generator("enlarge")),
            "bicubic": lambda: views.resized(SCALE * views.size),
        }
        seconds = {}
        with run.reproducibly(), atomic_folder(out) as folder:
            for method, enlarge in ways.items():
                with (watch := _Watch()):
                    large = enlarge()
                large.write(folder / "enlarged" / method / item)
                seconds[f"enlarged/{method}"] = watch.seconds
            write_json(folder / SECONDS, seconds)

    def make(self, objects: Objects, renderers: Workers, workers: Workers, out: Path) -> dict[str, float]:
        """Returns the mean seconds for an object, by "<views>/<method>"."""
        enlarged, truths, tasks = "enlarged" in self.study.views, {}, {}
        for item, source in objects.items():
            place = self._place(item, "truth")
            truths[item] = Task(partial(_render_truth, item, *source, self.study.resolution, enlarged, place), place)
            for part in self.study.views:
                job = partial(self._enlarge, item) if part == "enlarged" else partial(self._mesh, item, part)
                tasks[f"{item}, {part}"] = Task(partial(job, place := self._place(item, part)), place)
        if truths:
            blender_environment()
        renderers.finish(truths, "rendering")
        workers.finish(tasks, "meshing")
        seconds = defaultdict(list)
        with atomic_folder(out) as folder:
            for item in objects:
                copy_into(self._place(item, "truth"), folder / "truth")
            for place in filter(None, (task.result for task in tasks.values())):
                copy_into(place, folder)
                for name, value in read_json(place / SECONDS).items():
                    seconds[name].append(value)
        return {name: round(fmean(values), 3) for name, values in seconds.items()}


_WARM: set[Mesher] = set()


def _warm_up(mesher: Mesher, folder: Path) -> None:
    """Once in a process, so that no method's time holds the loading of kernels."""
    if mesher not in _WARM:
        _WARM.add(mesher)
        for method in ("cascade", "neus"):
            with suppress(ViewbenchError):  # after so few steps there may be no surface
                replace(mesher, method=method, enhancer=None).with_steps(6)(SixViews.read(folder))
