"""Read a render set that exists already, ours or one from Wonder3D's scripts, and check its rig and frame."""

import os
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from itertools import islice
from pathlib import Path

import numpy as np

from viewbench.core.errors import ViewbenchError, reading, some
from viewbench.core.files import digest, file_digest
from viewbench.core.progress import progress
from viewbench.core.seeds import unit_hash
from viewbench.datasets.renderings import INDEX, MESH, Rendering, read_index
from viewbench.datasets.sixview import DOMAINS, SixViews, recorded_camera, view_path
from viewbench.datasets.view_checks import in_front_frame
from viewbench.geometry.cameras import FLIP_YZ, ORTHO_WIDTH, RIG_DISTANCES, VIEWS, CameraType, six_view_rig

INSPECTED = 24  # objects whose pictures are checked
SCALE_FILE = "scale_offset_matrix.txt"
POSE_FILES = [f"000_{view}_RT.txt" for view in VIEWS]


def _pictures(suffix: str) -> list[str]:
    return [view_path(Path(), domain, view).with_suffix(suffix).name for domain in DOMAINS for view in VIEWS]


def _list(root: Path, of_file: Callable[[Path], str]) -> list[Rendering]:
    if not root.is_dir():
        raise ViewbenchError(f"{root}: no such folder")
    if (root / INDEX).is_file():  # another workspace's outputs/renders
        return [
            replace(each, archive=each.archive and str(root / Path(each.archive).name)) for each in read_index(root)[1]
        ]
    found, layouts = [], {suffix: _pictures(suffix) for suffix in (".png", ".webp")}
    for parent, folders, names in os.walk(root, followlinks=True):
        folders[:] = sorted(name for name in folders if name[0] != "." and name != "__MACOSX")
        suffix = max(layouts, key=lambda each: len({*layouts[each]} & {*names}))
        if not {*layouts[suffix]} & {*names}:
            continue
        used = [name for name in (*layouts[suffix], MESH, "cameras.json", SCALE_FILE, *POSE_FILES) if name in names]
        key = digest([(name, of_file(Path(parent, name))) for name in used])
        found.append(
            Rendering(Path(parent).relative_to(root).as_posix(), "train", "orthographic", key, parent, None, suffix)
        )
    if not found:
        raise ViewbenchError(f"{root}: holds no six-view folder, with files such as rgb_000_front.png")
    return found


def _posed_camera(folder: Path) -> CameraType:
    """Wonder3D's pose files are 3 x 4, from Blender's world to OpenGL's camera axes, and the rig may be turned."""
    poses = np.tile(np.eye(4), (len(VIEWS), 1, 1))
    for pose, name in zip(poses, POSE_FILES, strict=True):
        with reading(folder / name, "a 3 x 4 pose"):
            pose[:3] = np.loadtxt(folder / name, encoding="utf-8-sig").reshape(3, 4)
    distance = np.linalg.norm(poses[0, :3, 3])
    camera: CameraType = "orthographic" if abs(distance - RIG_DISTANCES["orthographic"]) < 0.01 else "perspective"
    ours = np.array([FLIP_YZ @ each.world_to_camera for each in six_view_rig(8, camera)])
    poses[:, :3, :3] = poses[:, :3, :3] @ poses[0, :3, :3].T
    if wrong := [view for view, a, b in zip(VIEWS, poses, ours, strict=True) if np.abs(a - b).max() > 0.01]:
        raise ViewbenchError(
            f"{folder}: the poses of {some(wrong, 6)} are not the six-view rig's, which has azimuths of 0, 45, 90, "
            "180, 270 and 315 degrees, and a distance of 2 if orthographic or 1.3 in perspective; "
            f"its front camera's is {distance:.3g}"
        )
    return camera


def _described(rendering: Rendering) -> Rendering:
    """With the rig that its files state."""
    folder = Path(rendering.folder)
    if (folder / "cameras.json").exists():
        return replace(rendering, camera=recorded_camera(folder))
    camera, zoom = _posed_camera(folder) if (folder / POSE_FILES[0]).exists() else rendering.camera, 1.0
    if camera == "orthographic" and (folder / SCALE_FILE).exists():
        with reading(folder / SCALE_FILE, "five numbers, of which the last is the picture's width"):
            zoom = round(float(np.loadtxt(folder / SCALE_FILE, encoding="utf-8-sig")[4]) / ORTHO_WIDTH, 6)
    return replace(rendering, camera=camera, zoom=zoom)


def _has_own_frames(root: Path, sample: list[SixViews]) -> bool:
    for own in (False, True):
        if in_front_frame([each.from_own_frames() if own else each for each in sample]):
            return own
    raise ViewbenchError(
        f"{root}: its normals are in neither the front camera's frame nor each view's own "
        "(x right, y up, z towards the camera): read either way, they do not face the cameras and point outwards"
    )


def _check_outlines(root: Path, sample: list[SixViews]) -> None:
    """Orthographic cameras see an object's outline mirrored from behind, and no object reaches past 0.5."""
    overlaps, reaches = [], []
    for views in (each for each in sample if each.camera == "orthographic"):
        masks = dict(zip(VIEWS, views.masks, strict=True))
        pairs = np.array([(masks["front"], masks["right"]), (masks["back"][:, ::-1], masks["left"][:, ::-1])])
        overlaps.append(pairs.min(0).sum() / max(pairs.max(0).sum(), 1e-9))
        radii = np.linalg.norm(views.cameras[0].pixel_centres() - views.size / 2, axis=-1) - 1
        reaches.append((radii * (views.masks > 0.5)).max() * ORTHO_WIDTH / views.size)
    if overlaps and np.median(overlaps) < 0.9:
        raise ViewbenchError(
            f"{root}: opposite views have different outlines, so the cameras are not orthographic. "
            f"A perspective set needs cameras.json or Wonder3D's pose files, such as {POSE_FILES[0]}"
        )
    if reaches and max(reaches) > 0.51:
        raise ViewbenchError(
            f"{root}: its objects are too large for the rig, "
            f"in which a box diagonal is 1 and the picture {ORTHO_WIDTH} wide"
        )


def stamp_render_set(root: Path, of_file: Callable[[Path], str]) -> str:
    return digest([(each.id, each.key) for each in _list(root, of_file)])


def readable(renderings: Iterable[Rendering]) -> Iterator[SixViews]:
    """Passes over those that cannot be read, which the render stage rejects; unless that is all of them."""
    errors, any_read = [], False
    for each in renderings:
        try:
            views = each.views()
        except ViewbenchError as error:
            errors.append(error)
        else:
            any_read = True
            yield views
    if errors and not any_read:
        raise errors[0]


def read_render_set(root: Path, of_file: Callable[[Path], str] = file_digest) -> tuple[list[Rendering], dict[str, str]]:
    """The renderings, and why each other one was rejected. Nothing is written.

    Every object's camera files are checked, and the pictures of a sample.
    """
    listed, found, rejects = _list(root, of_file), [], dict[str, str]()
    if (root / INDEX).is_file():
        return listed, rejects
    for each in progress(listed, "checking cameras"):
        try:
            found.append(_described(each))
        except ViewbenchError as error:
            rejects[each.id] = str(error)
    if len(rejects) > len(found):  # then it is the rig, and no accident
        raise ViewbenchError(next(iter(rejects.values())))
    for ours in (True, False):  # one folder may hold sets of both kinds
        group = {i: each for i, each in enumerate(found) if Path(each.folder, "cameras.json").exists() == ours}
        chosen = islice(readable(sorted(group.values(), key=lambda each: unit_hash("inspect", each.id))), INSPECTED)
        if sample := [views.resized(min(views.size, 128)) for views in chosen]:
            _check_outlines(root, sample)
            own = _has_own_frames(root, sample)
            for index, each in group.items():
                found[index] = replace(each, own_frames=own)
    return found, rejects
