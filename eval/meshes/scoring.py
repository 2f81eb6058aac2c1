"""Score meshes. Each truth is read and sampled once for all methods."""

import hashlib
from collections.abc import Iterable, Mapping
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from trimesh import Trimesh

from viewbench.core.errors import ViewbenchError, some
from viewbench.core.files import file_digest
from viewbench.core.progress import progress
from viewbench.eval import protocols
from viewbench.eval.meshes import alignment, surfaces
from viewbench.eval.meshes.alignment import Frame
from viewbench.eval.meshes.frame_check import FrameCheck, check_frame, frame_note
from viewbench.eval.meshes.volumes import Solid, grid_iou, is_watertight, sampled_iou
from viewbench.eval.protocols import MeshRules
from viewbench.eval.scores import Scores, Source, choose, files_of, match
from viewbench.geometry.mesh_files import MESH_SUFFIXES, read_mesh

OF_SURFACES = ("chamfer", "fscore", "normal_consistency")
MESH_METRICS = (*OF_SURFACES, "volume_iou", "watertight")


def _read(path: Path) -> tuple[Trimesh, str]:
    """A .gltf keeps its geometry in other files, so its hash is of the triangles."""
    mesh = read_mesh(path)
    gltf = path.suffix.lower() == ".gltf"
    return mesh, hashlib.sha256(mesh.triangles.tobytes()).hexdigest() if gltf else file_digest(path)


class _Truth:
    def __init__(self, path: Path, rules: MeshRules) -> None:
        self.path, self.rules, (mesh, self.sha256) = path, rules, _read(path)
        unit = {"diagonal": np.linalg.norm(mesh.extents), "longest_side": mesh.extents.max(), "none": 1.0}[rules.unit]
        self.to_units = np.eye(4)
        self.to_units[:3] = np.column_stack([np.eye(3), -mesh.bounds.mean(0)]) / unit
        self.mesh: Trimesh = mesh.apply_transform(self.to_units)
        self.measured: dict[bytes, dict[str, Any]] = {}  # by shape, which methods may share

    def _points(self, mesh: Trimesh, stream: str, path: Path) -> surfaces.Cloud:
        if self.rules.points == "surface":
            return surfaces.sample(mesh, self.rules.samples, stream)
        try:
            return surfaces.scan(mesh)
        except ValueError as error:
            raise ViewbenchError(f"{path}: {error}") from error

    @cached_property
    def cloud(self) -> surfaces.Cloud:
        return self._points(self.mesh, "truth", self.path)

    @cached_property
    def floor(self) -> float:
        """The Chamfer distance that the truth itself would get."""
        return surfaces.compare(self._points(self.mesh, "prediction", self.path), self.cloud, self.rules)["chamfer"]

    @cached_property
    def solid(self) -> Solid:
        return Solid(self.mesh)

    def score(
        self, path: Path, frame: Frame, align: bool, names: list[str], check_frames: bool
    ) -> tuple[dict[str, Any], FrameCheck | None]:
        mesh, sha256 = _read(path)
        mesh.apply_transform(self.to_units @ frame.matrix)
        remarks: dict[str, Any] = {"pred_sha256": sha256, "truth_sha256": self.sha256}
        check = check_frame(mesh, self.mesh, frame) if check_frames and not align else None
        if align:
            mesh.apply_transform(fit := alignment.align(mesh, self.mesh))
            remarks["transform"] = (np.linalg.inv(self.to_units) @ fit @ self.to_units @ frame.matrix).tolist()
        elif check and check.note:
            remarks["note"] = check.note
        if (shape := hashlib.sha256(mesh.triangles.tobytes()).digest()) not in self.measured:
            self.measured[shape] = self._measure(mesh, path, names)
        values = self.measured[shape]
        return {name: values[name] for name in names if values[name] is not None} | remarks, check

    def _measure(self, mesh: Trimesh, path: Path, names: list[str]) -> dict[str, Any]:
        values: dict[str, Any] = {"watertight": float(is_watertight(mesh))} if "watertight" in names else {}
        if set(names) & set(OF_SURFACES):
            values |= surfaces.compare(self._points(mesh, "prediction", path), self.cloud, self.rules)
        if "chamfer" in names:
            values["chamfer_floor"] = self.floor
        if "volume_iou" in names:
            values["volume_iou"] = (sampled_iou if self.rules.volume == "sampled" else grid_iou)(
                Solid(mesh), self.solid
            )
        return values


def score_mesh_methods(
    predictions: Mapping[str, Source],
    truth: Source,
    *,
    frames: Mapping[str, Frame] | None = None,
    align: bool = False,
    metrics: Iterable[str] | str | None = None,
    protocol: str = protocols.DEFAULT,
    check_frames: bool = True,
) -> dict[str, Scores]:
    """Score several methods against one truth. `frames` is by method; `align` applies to all of them."""
    label, rules = protocols.mesh_rules(protocol)
    names = choose(rules.metrics if metrics is None else metrics, MESH_METRICS)
    if "chamfer" in names:
        names.insert(names.index("chamfer") + 1, "chamfer_floor")
    truths = files_of(truth, MESH_SUFFIXES)
    results = {method: Scores(label + "+aligned" * align) for method in predictions}
    files = {
        key: match(each, truths, MESH_SUFFIXES, "prediction", results[key].notes) for key, each in predictions.items()
    }
    frames = {method: (frames or {}).get(method, Frame()) for method in predictions}
    checks: dict[str, dict[str, FrameCheck]] = {method: {} for method in predictions}
    for item, path in progress(truths.items(), "scoring meshes"):
        reference = _Truth(path, rules)
        for method, scores in results.items():
            values, check = reference.score(files[method][item], frames[method], align, names, check_frames)
            scores.items.append({"id": item, **values})
            checks[method] |= {item: check} if check else {}
    for method, scores in results.items():
        scores.average(names)
        if note := frame_note(checks[method], frames[method]):
            scores.notes.append(note)
        if "volume_iou" in names and (flat := [item["id"] for item in scores.items if "volume_iou" not in item]):
            scores.notes.append(
                f"volume_iou is over {scores.n - len(flat)} of {scores.n} items, "
                f"as it has no meaning for a truth that encloses no volume: {some(flat)}"
            )
    return results


def score_meshes(
    pred: Source,
    truth: Source,
    *,
    axes: str = "x,y,z",
    scale: float = 1.0,
    align: bool = False,
    metrics: Iterable[str] | str | None = None,
    protocol: str = protocols.DEFAULT,
) -> Scores:
    """Score the meshes of `pred` against those of `truth` that have the same ids."""
    frames = {"": Frame.parse({"axes": axes, "scale": scale}, "")}
    return score_mesh_methods({"": pred}, truth, frames=frames, align=align, metrics=metrics, protocol=protocol)[""]
