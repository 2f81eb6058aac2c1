"""Video files."""

from collections.abc import Iterable
from pathlib import Path

import av
import numpy as np

from viewbench.core.files import atomic
from viewbench.core.images import Array, to_bytes

FRAME_RATE = 24
ENCODING = {"crf": "18", "preset": "veryfast", "threads": "1", "mbtree": "0"}  # the last two keep the bytes the same


def write_video(path: Path, frames: Iterable[Array]) -> None:
    """Float RGB pictures of one size, as H.264 in MP4. Players need even sizes, so an odd edge is repeated."""
    with atomic(path) as scratch, av.open(scratch, "w", format="mp4") as file:
        stream = file.add_stream("libx264", FRAME_RATE, ENCODING)
        for index, frame in enumerate(frames):
            pixels = np.pad(to_bytes(frame), [(0, frame.shape[0] % 2), (0, frame.shape[1] % 2), (0, 0)], "edge")
            if index == 0:
                stream.height, stream.width = pixels.shape[:2]
            file.mux(stream.encode(av.VideoFrame.from_ndarray(pixels, "rgb24")))
        file.mux(stream.encode())
