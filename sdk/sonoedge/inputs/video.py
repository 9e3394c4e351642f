"""Video files, through FFmpeg."""

from collections.abc import Iterator
from typing import Any, BinaryIO

from sonoedge.errors import InputError, needs_extra
from sonoedge.inputs.containers import is_cut
from sonoedge.inputs.formats import cut_short, explained, size_of
from sonoedge.inputs.frame import Frame
from sonoedge.inputs.limits import MAX_FRAME_PIXELS, MAX_SECONDS, check_clip

with needs_extra("video"):
    import av

    from sonoedge.inputs.video_frame import Display

DECODING = {"max_pixels": str(MAX_FRAME_PIXELS)}
# In these the clock may jump, as where two recordings were joined. Players go straight on.
BROADCAST, LONGEST_GAP = ("mpeg", "mpegts"), 10


def frames(file: BinaryIO, demuxer: str, name: str) -> Iterator[Frame]:
    with explained(name):
        if is_cut(file, demuxer):
            raise cut_short(name)
        size = size_of(file)
        # With its demuxer named, a file cannot pass for a playlist, which would have FFmpeg open other addresses.
        with av.open(file, "r", demuxer, DECODING) as container:
            stream = _video_in(container, size, name)
            if (container.duration or 0) <= MAX_SECONDS * av.time_base:
                yield from _frames(stream, name)
                return
            for _ in _packets(stream, name):  # the stated length may be wrong, and counting is quick
                pass
        file.seek(0)
        with av.open(file, "r", demuxer, DECODING) as container:
            yield from _frames(_video_in(container, size, name), name)


def _video_in(container: "av.container.InputContainer", size: int, name: str) -> Any:
    stream: Any = container.streams.best("video")
    if stream is None or stream.codec_context is None:
        raise InputError(f"{name} holds no video that can be decoded. Save it as H.264 in an MP4 file.")
    decoder = stream.codec_context
    check_clip(name, pixels=decoder.width * decoder.height)
    if container.format.name.startswith("mov") and any(each.pos + each.size > size for each in stream.index_entries):
        raise cut_short(name)
    if container.format.name == "mpegts":
        decoder.thread_count = 1  # with more, H.264's decoder does not say that it patched a frame
    # What is transparent in a GIF shows black.
    decoder.options = DECODING | ({"trans_color": "0"} if decoder.name == "gif" else {})
    return stream


def _packets(stream: Any, name: str) -> Iterator[Any]:
    jumps, seconds, previous = stream.container.format.name in BROADCAST, 0.0, None
    for count, packet in enumerate(stream.container.demux(stream)):
        if (ticks := packet.pts if packet.dts is None else packet.dts) is not None:
            gap = 0 if previous is None else (ticks - previous) * float(packet.time_base)
            seconds, previous = seconds + (0 if jumps and abs(gap) > LONGEST_GAP else gap), ticks
        check_clip(name, seconds, count)
        yield packet


def _decoded(stream: Any, name: str) -> Iterator["av.VideoFrame"]:
    """A stream that has no end marker shows a cut only in its last frame, which the decoder then has to patch."""
    last, is_broken, patched = None, False, set()
    for packet in _packets(stream, name):
        if packet.size:
            last, is_broken = packet.pts, packet.is_corrupt
        for frame in packet.decode():
            if frame.is_corrupt or frame.decode_error_flags:
                patched.add(frame.pts)
            yield frame
    if is_broken or last in patched:
        raise cut_short(name)


def _frames(stream: Any, name: str) -> Iterator[Frame]:
    display, across = None, float(stream.sample_aspect_ratio or 1)
    for stored in _decoded(stream, name):
        display = display or Display(stored, across, name)
        yield display.frame(stored)
