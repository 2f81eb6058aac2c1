"""Point out meshes that are in another frame than their truth."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial.transform import Rotation
from trimesh import Trimesh

from viewbench.core.errors import some
from viewbench.core.images import Array
from viewbench.eval.meshes.alignment import ALL_AXES, Frame, Pair

ADVICE = "declare its axes and scale, or use alignment"
TURNS = [Frame(axes=axes).matrix[:3, :3] for axes in ALL_AXES]  # the first changes nothing
Z_UP = ALL_AXES.index("x,z,-y")


@dataclass(frozen=True, eq=False)
class FrameCheck:
    gaps: Array  # for each of ALL_AXES, how badly the mesh fits with them, once centred and scaled
    note: str | None


def _plainest(gaps: Array, margin: float) -> int:
    """Of axes that fit about equally, as for a symmetric shape, the usual ones are meant."""
    return next(index for index in (0, Z_UP, int(gaps.argmin())) if gaps[index] <= margin * gaps.min())


def _axes(index: int, declared: Frame) -> str:
    wanted = TURNS[index] @ declared.matrix[:3, :3] / declared.scale
    return next(axes for axes, turn in zip(ALL_AXES, TURNS, strict=True) if np.allclose(turn, wanted))


def check_frame(prediction: Trimesh, truth: Trimesh, declared: Frame) -> FrameCheck:
    """It gets a note if it is far off in size or place, or would fit three times as well in another frame."""
    pair = Pair(prediction, truth, 5000)
    size, offset = pair.radius / pair.true_radius, np.linalg.norm(pair.centre - pair.true_centre) / pair.true_radius
    gaps = np.array([pair.gap(pair.start(turn), 100) for turn in TURNS])
    turned = pair.refine(min(map(pair.start, pair.turns_by_shape()), key=lambda each: pair.gap(each, 50)), 100, 4)
    turned_gap = pair.gap(turned, 200)
    if 3 * min(gaps.min(), turned_gap) > pair.gap(np.eye(4), 200) and 1 / 2.5 < size < 2.5 and offset < 2:
        return FrameCheck(gaps, None)
    index, oblique = _plainest(gaps, 1.3), 2 * turned_gap < gaps.min()
    angle = np.degrees(Rotation.from_matrix(turned[:3, :3] / np.linalg.norm(turned[:3, 0])).magnitude())
    shift = (turned if oblique else pair.start(TURNS[index]))[:3, 3]
    signs = {
        f"it fits best turned by {angle:.0f} degrees": oblique,
        f"it fits best with the axes {_axes(index, declared)}": index and not oblique,
        f"it is {size:.3g} times the truth's size": abs(np.log(size)) > 0.05,
        "its origin is elsewhere": np.linalg.norm(shift) > 0.1 * pair.true_radius,
    }
    found = ", and ".join(sign for sign, seen in signs.items() if seen)
    return FrameCheck(gaps, f"seems to be in another frame: {found}; {ADVICE}" if found else None)


def frame_note(checks: dict[str, FrameCheck], declared: Frame) -> str | None:
    """For a whole method. Rough meshes give little away one by one, but together they agree on the axes."""
    noted = [item for item, check in checks.items() if check.note]
    if noted and 4 * len(noted) >= len(checks):
        return f"{noted[0]} {checks[noted[0]].note}" + (f" (so do {some(noted[1:])})" if noted[1:] else "")
    gaps = np.array([check.gaps for check in checks.values()])
    if len(gaps) < 5:
        return None
    means = np.exp(np.log(gaps).mean(0))
    index = _plainest(means, 1.1)
    if means[index] < 0.85 * means[0] and 4 * (better := (gaps[:, index] < gaps[:, 0]).sum()) >= 3 * len(gaps):
        fit = f"{better} of {len(gaps)} fit better with the axes {_axes(index, declared)}"
        return f"the meshes seem to be in another frame: {fit}; {ADVICE}"
    return None
