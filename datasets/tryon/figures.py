"""Draw a jointed figure in a garment, with its parse map and keypoints. Lengths are in picture widths."""

from dataclasses import dataclass
from typing import Self

import cv2
import numpy as np

from viewbench.core.images import Array, to_bytes
from viewbench.datasets.tryon.garments import Garment
from viewbench.datasets.tryon.keypoints import ARMS, HIPS, JOINTS, NECK, NOSE
from viewbench.datasets.tryon.photos import ARM_LABELS, Photo

HAIR, TOP, TROUSERS, BARE_NECK, FACE = 2, 5, 9, 10, 13
SIDES = -1, 1  # the person's right is on the picture's left
CROSSING = 0.4  # the chance that a forearm lies across the body


@dataclass(frozen=True, eq=False)
class Person:
    widths: Array  # half of the shoulders, the waist and the hips
    torso: float
    arm: float  # the length of the upper arm
    girth: float  # its radius
    skin: Array
    hair: Array
    trousers: Array
    wall: Array

    @classmethod
    def drawn(cls, random: np.random.Generator) -> Self:
        stout = random.random()
        widths = random.uniform((0.14, 0.1, 0.12), (0.17, 0.125, 0.145)) + stout * np.array([0.025, 0.06, 0.035])
        skin = np.array([0.36, 0.22, 0.15]) + random.random() * np.array([0.6, 0.58, 0.54])
        hair, trousers = random.uniform(0.05, 0.6) * np.array([1, 0.75, 0.5]), random.uniform(0.05, 0.5, 3)
        lengths, wall = (
            random.uniform((0.42, 0.18), (0.5, 0.215)),
            random.uniform(0.78, 0.92) + random.uniform(0, 0.07, 3),
        )
        return cls(widths, lengths[0], lengths[1], 0.033 + 0.014 * stout, skin, hair, trousers, wall)


@dataclass(frozen=True)
class Pose:
    """Angles are in radians. An arm's are from hanging straight down, and grow outwards."""

    waist: tuple[float, float] = (0.5, 0.76)
    lean: float = 0
    bend: float = 0
    turn: float = 0
    upper_arms: tuple[float, float] = (0.4, 0.4)
    forearms: tuple[float, float] = (0.2, 0.2)

    @classmethod
    def drawn(cls, random: np.random.Generator) -> Self:
        def arm() -> tuple[float, float]:
            if random.random() < CROSSING:
                return random.uniform(-0.15, 0.55), random.uniform(-2.3, -0.8)
            upper = random.uniform(0.15, 1.2)
            return upper, random.uniform(-0.5, 0.6) if upper < 0.9 else random.uniform(2.5, 3.3)

        lean, bend, turn, x, y = random.uniform(-1, 1, 5) * (0.22, 0.035, 0.45, 0.04, 0.03)
        (first, first_fore), (second, second_fore) = arm(), arm()
        return cls((0.5 + x - 0.25 * lean, 0.76 + y), lean, bend, turn, (first, second), (first_fore, second_fore))


class _Canvas:
    """Upright in the figure's own frame: x to the right of the waist, y below it."""

    def __init__(self, size: int, pose: Pose, wall: Array) -> None:
        cos, sin = np.cos(pose.lean), np.sin(pose.lean)
        self.size, self.origin, self.turn = size, np.array(pose.waist), np.array([[cos, -sin], [sin, cos]])
        places = (np.moveaxis(np.indices((size, size))[::-1], 0, -1) + 0.5) / size
        self.x, self.y = np.moveaxis((places - self.origin) @ self.turn, -1, 0).astype(np.float32, order="C")
        self.planes = np.full((3, size, size), wall[:, None, None], np.float32)
        self.parse = np.zeros((size, size), np.uint8)

    def paint(self, distance: Array, colour: Array, label: int, shade: Array | None = None) -> None:
        """`distance` is to the part's outline, and negative inside."""
        left, top, width, height = cv2.boundingRect((distance < 0.5 / self.size).view(np.uint8))
        box = slice(top, top + height), slice(left, left + width)
        colour = np.moveaxis(colour[box], -1, 0) if colour.ndim == 3 else colour[:, None, None]
        below = self.planes[:, *box]
        below += np.clip(0.5 - distance[box] * self.size, 0, 1) * (
            colour * (1 if shade is None else shade[box]) - below
        )
        self.parse[distance < 0] = label

    def bone(self, start: Array, end: Array) -> tuple[Array, Array, Array]:
        """For each pixel: how far along the bone it is, how far to its side, and how far from it."""
        length = float(np.linalg.norm(end - start))
        (dx, dy), x, y = ((end - start) / length).tolist(), self.x - float(start[0]), self.y - float(start[1])
        along, across = x * dx + y * dy, x * dy - y * dx
        return along, across, np.sqrt((along - along.clip(0, length)) ** 2 + across**2)

    def disc(self, centre: Array, radius: float) -> Array:
        distance: Array = np.sqrt((self.x - float(centre[0])) ** 2 + (self.y - float(centre[1])) ** 2) - radius
        return distance


def _fabric(garment: Garment, u: Array, v: Array) -> Array:
    """At places in [0, 1]."""
    x, y = ((each * len(garment.fabric) - 0.5).astype(np.float32) for each in (u, v))
    return cv2.remap(garment.fabric, x, y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REFLECT)


def _round(offset: Array) -> Array:
    """The shading of a cylinder, whose edges are at -1 and 1."""
    shade: Array = 1 - 0.25 * np.square(np.minimum(offset**2, 1))
    return shade


def _torso(canvas: _Canvas, person: Person, pose: Pose, garment: Garment, widths: Array) -> None:
    """The fabric lies on a cylinder, so that a turn moves it and crowds it at one edge. It is tucked in."""
    v = 1 + canvas.y / person.torso
    half, level = np.interp(v, (0.1, 0.65, 1), widths), v.clip(0, 1)
    x = canvas.x - 4 * pose.bend * level * (1 - level)
    u = np.arcsin(0.9 * np.clip(x / half, -1, 1)) / np.arcsin(0.9) - pose.turn
    top = (0.12 * np.square(x / half) - 0.08 - v) * person.torso
    body, shade = np.maximum(np.maximum(np.abs(x) - half, top), canvas.y), _round(x / half)
    opening = np.abs(u) / 0.36 if garment.pointed else np.square(u / 0.33)
    neckline = ((garment.neckline + 0.08) * (1 - opening) - 0.08 - v) * person.torso
    canvas.paint(body + 0.004, person.skin, BARE_NECK, shade)
    canvas.paint(np.maximum(body, neckline), _fabric(garment, 0.5 + 0.38 * u, v), TOP, shade)


def _arm(canvas: _Canvas, person: Person, garment: Garment, joints: Array, side: int, label: int) -> None:
    for index, (start, end) in enumerate((joints[:2], joints[1:])):
        along, across, distance = canvas.bone(start, end)
        radius, length = float(person.girth * (1 - 0.15 * index)), float(np.linalg.norm(end - start))
        shade, reach = _round(distance / radius), garment.sleeve - index
        canvas.paint(distance - 0.8 * radius, person.skin, label, shade)
        if reach > 0:
            u, v = 0.5 + 0.3 * side + across / person.torso, (along + index * person.arm) / person.torso
            colour = _fabric(garment, u, v) if garment.sleeve_colour is None else garment.sleeve_colour
            canvas.paint(np.maximum(distance - radius, along - reach * length), colour, TOP, shade)
    canvas.paint(canvas.disc(joints[2] + 0.17 * (joints[2] - joints[1]), 0.9 * person.girth), person.skin, label)


def draw(person: Person, pose: Pose, garment: Garment, size: int) -> Photo:
    canvas, widths = _Canvas(size, pose, person.wall), person.widths * (1 - 0.3 * abs(pose.turn))
    joints = np.full((JOINTS, 2), np.nan)
    joints[NECK] = 0.7 * pose.turn * widths[0], 0.02 - person.torso
    head = joints[NECK] - (0.2 * joints[NECK, 0], 0.135)
    joints[NOSE] = head + (0.06 * pose.turn, 0.015)
    for index, side in enumerate(SIDES):
        shoulder, elbow, wrist = ARMS[index]
        joints[HIPS[index]], joints[shoulder] = (
            (side * 0.62 * widths[2], 0),
            (side * 0.9 * widths[0], 0.045 - person.torso),
        )
        joints[14 + index] = joints[NOSE] + (side * 0.025, -0.018)
        for joint, angle, length in ((elbow, pose.upper_arms[index], 1), (wrist, pose.forearms[index], 0.88)):
            joints[joint] = joints[joint - 1] + length * person.arm * np.array([side * np.sin(angle), np.cos(angle)])
        hip = np.array([side * 0.5 * widths[2], 0.02])
        _, _, distance = canvas.bone(hip, hip + (0.5 * pose.lean + 0.03 * side, 0.5))
        canvas.paint(distance - 0.52 * widths[2], person.trousers, TROUSERS, _round(distance / (0.52 * widths[2])))
    canvas.paint(np.maximum(np.abs(canvas.x) - widths[2], np.abs(canvas.y - 0.02) - 0.04), person.trousers, TROUSERS)
    canvas.paint(canvas.bone(head, joints[NECK])[2] - 0.034, 0.9 * person.skin, BARE_NECK)
    _torso(canvas, person, pose, garment, widths)
    canvas.paint(canvas.disc(head - (0, 0.014), 0.074), person.hair, HAIR)
    canvas.paint(canvas.disc(head + (0.02 * pose.turn, 0.01), 0.061), person.skin, FACE)
    canvas.paint(np.minimum(canvas.disc(joints[14], 0.009), canvas.disc(joints[15], 0.009)), 0.3 * person.hair, FACE)
    for arm, side, label in zip(ARMS, SIDES, ARM_LABELS, strict=True):
        _arm(canvas, person, garment, joints[list(arm)], side, label)
    places = joints @ canvas.turn.T + canvas.origin
    seen = ((places > 0) & (places < 1)).all(1, keepdims=True)
    return Photo(
        to_bytes(np.dstack(list(canvas.planes))),
        canvas.parse,
        np.where(seen, np.hstack([size * places, seen]), 0).astype(np.float32),
    )
