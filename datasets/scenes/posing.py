"""Pose a plain folder of photos, by COLMAP's structure from motion."""

import tempfile
from collections.abc import Mapping
from pathlib import Path

from PIL import ExifTags, Image

from viewbench.core.errors import ViewbenchError
from viewbench.core.images import composite, read_rgba, resize, to_bytes
from viewbench.core.progress import progress, say
from viewbench.datasets.scenes.capture import Capture, leave_out
from viewbench.datasets.scenes.colmap import capture_of, quiet_pycolmap

LEAST_PHOTOS, MAX_PHOTOS = 3, 2000
ALL_PAIRS_UP_TO = 100  # photos; more are matched with their neighbours by name
LONGEST_SIDE, FEATURES = 1600, 4096


def _copy_for_matching(photo: Path, folder: Path, number: int) -> str:
    """Upright, no larger than is useful, and with the focal length. Photos that may share a camera share a folder."""
    rgba = read_rgba(photo, upright=True)
    height, width = rgba.shape[:2]
    if (factor := max(width, height) / LONGEST_SIDE) > 1:
        rgba = resize(rgba, round(width / factor), round(height / factor))
    with Image.open(photo) as image:
        tags = image.getexif().get_ifd(ExifTags.IFD.Exif)
    exif, full_frame = Image.Exif(), ExifTags.Base.FocalLengthIn35mmFilm
    if tags.get(full_frame):
        exif.get_ifd(ExifTags.IFD.Exif)[full_frame] = tags[full_frame]
    name = f"{width}x{height}-{float(tags.get(ExifTags.Base.FocalLength, 0)):.1f}/{number:05d}.jpg"
    (folder / name).parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(to_bytes(composite(rgba))).save(folder / name, quality=98, exif=exif)
    return name


def pose_photos(folder: Path, photos: Mapping[str, Path]) -> Capture:
    """The largest group of photos that join up. The same photos give the same poses."""
    if len(photos) > MAX_PHOTOS:
        raise ViewbenchError(f"{folder}: has {len(photos):,} photos and no poses; at most {MAX_PHOTOS:,} are posed")
    colmap = quiet_pycolmap()
    with tempfile.TemporaryDirectory() as scratch:
        copies, database = Path(scratch, "images"), Path(scratch, "features.db")
        names = {_copy_for_matching(p, copies, k): p for k, p in enumerate(progress(photos.values(), "reading photos"))}
        say(f"{folder}: posing {len(photos)} photos with COLMAP, which takes minutes")
        colmap.set_random_seed(0)
        colmap.Database.open(database).close()
        colmap.import_images(database, copies, colmap.CameraMode.PER_FOLDER, sorted(names))  # numbered in this order
        extraction = {"sift": {"max_num_features": FEATURES}}
        colmap.extract_features(database, copies, extraction_options=extraction, device=colmap.Device.cpu)
        match = colmap.match_exhaustive if len(photos) <= ALL_PAIRS_UP_TO else colmap.match_sequential
        match(database, verification_options={"ransac": {"random_seed": 0}}, device=colmap.Device.cpu)
        options = {"num_threads": 1, "random_seed": 0, "min_model_size": LEAST_PHOTOS}  # threads would reorder sums
        models = colmap.incremental_mapping(database, copies, Path(scratch, "sparse"), options)
    if not models:
        raise ViewbenchError(
            f"{folder}: no photos could be posed; they must overlap, and be taken from different places"
        )
    capture = capture_of(max(models.values(), key=lambda model: model.num_reg_images()), names, upright=True)
    posed = {frame.path for frame in capture.frames}
    unposed = [photo.relative_to(folder).as_posix() for photo in photos.values() if photo not in posed]
    leave_out(folder, unposed, len(photos), "photos could not be posed")
    return capture
