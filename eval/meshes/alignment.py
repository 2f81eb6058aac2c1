"""Frames: the one that a method declares, and the best fit of one to another."""

import itertools
import re

import numpy as np
from pydantic import PositiveFloat, field_validator
from scipy.spatial.transform import Rotation
from trimesh import Trimesh
from trimesh.transformations import transform_points

from viewbench.core.images import Array
from viewbench.core.settings import Settings
from viewbench.eval.meshes.surfaces import Cloud, sample

AXIS = re.compile(r"([+-]?)([xyz])")
ALL_AXES = [
    ",".join(map(str.__add__, signs, order, strict=True))
    for order in itertools.permutations("xyz")
    for signs in itertools.product(("", "-"), repeat=3)
]
CUBE_TURNS = Rotation.create_group("O").as_matrix()
FINALISTS = 4


class Frame(Settings):
    """How a method's meshes come into the truth's frame: our x, y and z in terms of theirs, and then a factor."""

    axes: str = "x,y,z"
    scale: PositiveFloat = 1.0

    @field_validator("axes")
    @classmethod
    def _each_axis_once(cls, axes: str) -> str:
        found = AXIS.findall(axes.lower())
        if sorted(axis for _, axis in found) != ["x", "y", "z"] or AXIS.sub("", axes.lower()).strip(", "):
            raise ValueError(f"'{axes}' should name each axis once, such as 'x,z,-y' for meshes with z up")
        return ",".join(sign.strip("+") + axis for sign, axis in found)

    @property
    def matrix(self) -> Array:
        rows = [int(f"{sign}1") * np.eye(3)["xyz".index(axis)] for sign, axis in AXIS.findall(self.axes)]
        return _affine(self.scale * np.array(rows), np.zeros(3))


def _affine(linear: Array, shift: Array) -> Array:
    return np.block([[linear, shift[:, None]], [np.zeros(3), 1]])


class Pair:
    """Samples of a prediction and its truth. A fit is judged and refined from both sides, so it cannot shrink."""

    def __init__(self, prediction: Trimesh, truth: Trimesh, count: int) -> None:
        self.source, self.target = sample(prediction, count, "prediction"), sample(truth, count, "truth")
        self.centre, self.true_centre = self.source.points.mean(0), self.target.points.mean(0)
        self.radius, self.true_radius = (np.sqrt(each.points.var(0).sum()) for each in (self.source, self.target))

    def start(self, turn: Array) -> Array:
        """The transform that turns the prediction, and gives it the truth's centre and spread."""
        linear = turn * self.true_radius / self.radius
        return _affine(linear, self.true_centre - linear @ self.centre)

    def turns_by_shape(self) -> Array:
        """The turns that lay the prediction's principal axes along the truth's."""
        turns: Array = _principal_axes(self.target) @ CUBE_TURNS @ _principal_axes(self.source).T
        return turns

    def matches(self, transform: Array, count: int) -> tuple[Array, Array, Array]:
        """Pairs of nearest points, in the truth's frame, and a normal for each."""
        stride = max(1, len(self.source.points) // count)
        ours, theirs = transform_points(self.source.points[::stride], transform), self.target.points[::stride]
        there = self.target.nearest(ours)[1]
        back = self.source.nearest(transform_points(theirs, np.linalg.inv(transform)))[1]
        turn = transform[:3, :3] / np.linalg.norm(transform[:3, 0])
        return (
            np.concatenate([ours, transform_points(self.source.points[back], transform)]),
            np.concatenate([self.target.points[there], theirs]),
            np.concatenate([self.target.normals[there], self.source.normals[back] @ turn.T]),
        )

    def gap(self, transform: Array, count: int) -> float:
        ours, theirs, _ = self.matches(transform, count)
        return float(np.linalg.norm(ours - theirs, axis=1).mean())

    def refine(self, transform: Array, count: int, steps: int) -> Array:
        """Point-to-plane ICP, for a turn, a scale and a shift."""
        for _ in range(steps):
            ours, theirs, normals = self.matches(transform, count)
            arms = (ours - self.true_centre) / self.true_radius
            jacobian = np.column_stack([np.cross(arms, normals), (arms * normals).sum(1), normals])
            residuals = ((theirs - ours) * normals).sum(1) / self.true_radius
            # The damping holds still what the shape leaves free, such as a turn of a sphere.
            step = np.linalg.solve(jacobian.T @ jacobian + 1e-3 * len(arms) * np.eye(7), jacobian.T @ residuals)
            linear = np.exp(np.clip(step[3], -0.2, 0.2)) * Rotation.from_rotvec(step[:3]).as_matrix()
            shift = self.true_centre - linear @ self.true_centre + self.true_radius * step[4:]
            transform = _affine(linear, shift) @ transform
        return transform


def _principal_axes(cloud: Cloud) -> Array:
    axes: Array = np.linalg.eigh(np.cov(cloud.points.T))[1]
    axes[:, 0] *= np.sign(np.linalg.det(axes))
    return axes


def align(prediction: Trimesh, truth: Trimesh) -> Array:
    """The similarity transform, without a mirror, that best lays the prediction on the truth."""
    pair = Pair(prediction, truth, 20_000)
    starts = [np.eye(4), *map(pair.start, (*CUBE_TURNS, *pair.turns_by_shape()))]
    rough = sorted((pair.refine(start, 150, 6) for start in starts), key=lambda each: pair.gap(each, 400))
    fine = [pair.refine(each, 2000, 15) for each in rough[:FINALISTS]]
    return min([np.eye(4), *fine], key=lambda each: pair.gap(each, 10_000))
