"""Video files, through FFmpeg."""

from collections.abc import Iterator
from itertools import chain
from typing import Any, BinaryIO

import numpy as np
from PIL import Image

from sonoedge.errors import InputError, needs_extra
from sonoedge.inputs.formats import damaged
from sonoedge.inputs.limits import MAX_FRAME_PIXELS, check_clip

with needs_extra("video"):
    import av
    from av.video.reformatter import VideoReformatter

# By the signs of a display matrix's a, b, c and d: Pillow's numbers for its flips and turns.
TRANSPOSES: dict[tuple[int, ...], Any] = {
    (-1, 0, 0, 1): 0,
    (1, 0, 0, -1): 1,
    (0, -1, 1, 0): 2,
    (-1, 0, 0, -1): 3,
    (0, 1, -1, 0): 4,
    (0, 1, 1, 0): 5,
    (0, -1, -1, 0): 6,
}
DECODING = {"max_pixels": str(MAX_FRAME_PIXELS)}


def frames(file: BinaryIO, demuxer: str, name: str) -> Iterator[Image.Image]:
    try:
        # With its demuxer named, a file cannot pass for a playlist, which would have FFmpeg open other addresses.
        with av.open(file, "r", demuxer, DECODING) as container:
            yield from _decode(container, name)
    except (av.FFmpegError, OSError) as error:
        raise damaged(name, error.strerror) from error


def _decode(container: "av.container.InputContainer", name: str) -> Iterator[Image.Image]:
    stream: Any = container.streams.best("video")
    if stream is None or stream.codec_context is None:
        raise InputError(f"{name} holds no video that can be decoded. Save it as H.264 in an MP4 file.")
    check_clip(
        name, (container.duration or 0) / av.time_base, pixels=stream.codec_context.width * stream.codec_context.height
    )
    stream.codec_context.options = DECODING | ({"trans_color": "0"} if container.format.name == "gif" else {})  # black
    converter, decoded = VideoReformatter(), container.decode(stream)
    for first in decoded:
        transpose = _transpose(first)  # only once, since reading side data keeps a frame from being freed
        for frame in chain([first], decoded):
            check_clip(name, (frame.time or 0) - (first.time or 0))
            plane: Any = converter.reformat(frame, format="rgb24").planes[0]
            image = Image.frombytes("RGB", (frame.width, frame.height), plane, "raw", "RGB", plane.line_size)
            yield image if transpose is None else image.transpose(transpose)


def _transpose(frame: "av.VideoFrame") -> Any:
    matrix: Any = frame.side_data.get("DISPLAYMATRIX")
    if matrix is None:
        return None
    turn = np.frombuffer(matrix, np.int32)[[0, 1, 3, 4]].astype(float)
    return TRANSPOSES.get(tuple(np.rint(turn / (np.abs(turn).max() or 1)).astype(int).tolist()))
