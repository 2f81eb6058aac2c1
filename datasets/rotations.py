"""A table of how to turn each test mesh, so that its input view is the front one."""

import csv
from collections.abc import Collection
from pathlib import Path
from unicodedata import normalize

import numpy as np
from scipy.spatial.transform import Rotation

from viewbench.core.errors import ViewbenchError, reading, some
from viewbench.core.images import Array

ANGLES = ("yaw", "pitch", "roll")  # about y, then x, then z


def read_rotations(path: Path, items: Collection[str]) -> dict[str, Array]:
    """From a CSV file with the columns id and yaw, and if need be pitch and roll, in degrees."""
    with reading(path, "a CSV table"), path.open(encoding="utf-8-sig", newline="") as file:
        lines = [[cell.strip() for cell in line] for line in csv.reader(file, skipinitialspace=True)]
    header, *rows = [line for line in lines if any(line)] or [[]]
    names = [name.lower() for name in header]
    if not {"id", "yaw"} <= {*names} <= {"id", *ANGLES, ""} or any(names.count(name) > 1 for name in names if name):
        raise ViewbenchError(
            f"{path}: its first line should be id,yaw or id,yaw,pitch,roll, and is {','.join(header)!r}"
        )
    rotations = {}
    for row in rows:
        cells = dict(zip(names, row, strict=False))
        if (item := normalize("NFC", cells.get("id", ""))) in rotations:
            raise ViewbenchError(f"{path}: lists '{item}' twice")
        try:
            angles = [float(cells[name]) if name in names else 0.0 for name in ANGLES]
        except (KeyError, ValueError):
            angles = [np.nan]
        if not np.isfinite(angles).all() or any(row[len(names) :]):
            raise ViewbenchError(f"{path}: the row {','.join(row)!r} should have one number of degrees for each angle")
        rotations[item] = Rotation.from_euler("yxz", angles, degrees=True).as_matrix()
    if unknown := [item for item in rotations if item not in items]:
        raise ViewbenchError(f"{path}: there is no mesh for {some(unknown)}; an id is a mesh's path without the suffix")
    if missing := [item for item in items if item not in rotations]:
        raise ViewbenchError(f"{path}: has no row for {some(missing)}")
    return rotations
