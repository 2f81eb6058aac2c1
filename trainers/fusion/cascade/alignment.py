"""Find views that are drawn off centre. A shift is where a view shows the origin, in picture widths from its middle."""

from dataclasses import replace

import numpy as np
from scipy.optimize import linprog

from viewbench.core.images import Array
from viewbench.geometry.cameras import AZIMUTHS, Camera

FARTHEST = 0.04  # that a view is taken to be shifted
SLACK = 0.5  # pixels by which true outlines may disagree


def shifted(cameras: list[Camera], shifts: Array) -> list[Camera]:
    moves = np.zeros((len(cameras), 3, 3))
    moves[:, :2, 2] = shifts * cameras[0].width
    return [replace(each, intrinsics=each.intrinsics + move) for each, move in zip(cameras, moves, strict=True)]


def _ends(masks: Array) -> Array:
    """Where the cover begins and ends along the last axis, in pixels from the middle; NaN where there is none."""
    size, solid = masks.shape[-1], masks.max(-1) > 0.5
    forth, back = (np.maximum.accumulate(np.clip(2 * m - 0.5, 0, 1), -1).sum(-1) for m in (masks, masks[..., ::-1]))
    return np.where(solid, [size / 2 - forth, back - size / 2], np.nan)


def _sideways_conflict(ends: Array, shifts: Array) -> Array:
    """How far the rows' widths are from those of any one shape. `shifts` is trial x view.

    A row's ends in all views are how far a slice reaches in eight directions. Opposite views must agree on that, and
    no reach can exceed what its two neighbours allow.
    """
    left, right = ends[:, None] - shifts[..., None]
    found: dict[int, list[Array]] = {angle: [] for angle in range(0, 360, 45)}
    for view, azimuth in enumerate(AZIMUTHS.values()):
        found[azimuth].append(right[:, view])
        found[(azimuth + 180) % 360].append(-left[:, view])
    most, least = (np.array([pick(each, 0) for each in found.values()]) for pick in (np.max, np.min))
    beyond = most - (np.roll(least, 1, 0) + np.roll(least, -1, 0)) / np.sqrt(2)
    total: Array = np.nansum((np.concatenate([most - least, beyond]) - SLACK).clip(0, 4), (0, 2))
    return total


def outline_shifts(masks: Array) -> Array:
    """View x (x, y), from the outlines of the orthographic rig. Most are 0: a view moves only where the rest agree."""
    count, size = masks.shape[:2]
    top, bottom = (each - np.nanmedian(each) for each in _ends(masks.max(2)))
    down = np.nan_to_num(np.where(top * bottom > 0, np.sign(top) * np.minimum(abs(top), abs(bottom)), 0))
    down *= (abs(down) > SLACK) & (abs(down) < FARTHEST * size)
    ends = _ends(np.array([np.roll(mask, -round(rows), 0) for mask, rows in zip(masks, down, strict=True)]))
    distances = np.linspace(-FARTHEST, FARTHEST, 41) * size
    moves, across = (distances[:, None, None] * np.eye(count)).reshape(-1, count), np.zeros(count)
    rows = np.isfinite(ends[0]).any(0).sum()
    for _ in range(2):
        trials = across + moves
        across = trials[(_sideways_conflict(ends, trials) + 0.03 * rows * abs(trials).sum(1)).argmin()]
    shifts: Array = np.column_stack([across, down]) / size
    return shifts


def recentre(shifts: Array, cameras: list[Camera], weights: Array) -> tuple[Array, Array]:
    """Moving the object shifts every view. Returns the move that leaves the least shift in all, and what is left."""
    places = np.array([camera.project(np.eye(4, 3) / 100)[0] for camera in cameras]) * 100 / cameras[0].width
    effect = (places[:, :3] - places[:, 3:]).transpose(0, 2, 1).reshape(-1, 3)
    slack = np.eye(len(effect))
    costs = np.concatenate([np.zeros(3), np.tile(np.repeat(weights + 1e-3, 2), 2)])
    bounds = [(None, None)] * 3 + [(0, None)] * (2 * len(effect))
    move = linprog(costs, A_eq=np.hstack([effect, slack, -slack]), b_eq=shifts.ravel(), bounds=bounds).x[:3]
    return move, shifts - (effect @ move).reshape(-1, 2)
