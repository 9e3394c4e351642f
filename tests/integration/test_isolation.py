"""A loaded model keeps to itself: no socket, no CPU while idle, and no state shared between calls."""

import platform
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import sonoedge
from sonoedge import SAMPLE
from sonoedge.cli.commands import SAMPLE_BOX

SOCKET_CALLS = {"x86_64": (41, 53), "aarch64": (198, 199)}  # socket and socketpair
# The kernel then kills the process at its first such call, from whichever thread or library.
FORBID_SOCKETS = """
import ctypes, resource, struct
resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
LOAD_NUMBER, JUMP_IF, RETURN, ALLOW, KILL = 0x20, 0x15, 0x06, 0x7FFF0000, 0x80000000
NO_NEW_PRIVILEGES, SECCOMP, FILTER = 38, 22, 2
steps = [(LOAD_NUMBER, 0, 0, 0), (JUMP_IF, 2, 0, {}), (JUMP_IF, 1, 0, {}), (RETURN, 0, 0, ALLOW), (RETURN, 0, 0, KILL)]
code = b"".join(struct.pack("HBBI", *step) for step in steps)
program = struct.pack("HP", len(steps), ctypes.cast(code, ctypes.c_void_p).value)
libc = ctypes.CDLL(None)
assert libc.prctl(NO_NEW_PRIVILEGES, 1, 0, 0, 0) == libc.prctl(SECCOMP, FILTER, program, 0, 0) == 0
"""
USE = f"""
import time, sonoedge
for backend in ("onnx", "tflite"):
    model = sonoedge.load(backend=backend, threads=2)
    print(model.predict({str(SAMPLE)!r}, {SAMPLE_BOX}).outcome)
    before = time.process_time()
    time.sleep(0.3)
    print(time.process_time() - before)
"""


def without_sockets(script):
    if sys.platform != "linux" or platform.machine() not in SOCKET_CALLS:
        pytest.skip("The guard is Linux's seccomp.")
    guard = FORBID_SOCKETS.format(*SOCKET_CALLS[platform.machine()])
    return subprocess.run([sys.executable, "-c", guard + script], capture_output=True, text=True)


def test_the_guard_catches_native_code():
    assert without_sockets("libc.socket(1, 1, 0)").returncode == -signal.SIGSYS


def test_loading_and_predicting_open_no_socket_and_an_idle_model_uses_no_cpu():
    run = without_sockets(USE)
    assert run.returncode == 0, run.stderr
    lines = run.stdout.split()
    assert [outcome in ("confident", "uncertain") for outcome in lines[::2]] == [True, True]
    assert max(map(float, lines[1::2])) < 0.03


def test_nor_do_video_and_dicom(tmp_path):
    """As the dicom extra installs it. Where it can, pydicom imports requests, whose urllib3 probes for IPv6 on ::1."""
    run = without_sockets(f"""
import sys
sys.modules["requests"] = None
import av, numpy as np, pydicom.examples, sonoedge
with av.open({str(tmp_path / "clip.mp4")!r}, "w") as clip:
    stream = clip.add_stream("mpeg4", 10, width=64, height=64)
    frame = av.VideoFrame.from_ndarray(np.random.default_rng(0).integers(0, 256, (64, 64, 3), np.uint8))
    clip.mux(stream.encode(frame) + stream.encode(frame) + stream.encode())
files = [{str(tmp_path / "clip.mp4")!r}, pydicom.examples.get_path("palette_color")]
print(*(image.frame is None for image in sonoedge.load().predict(files, "full").images))
""")
    assert (run.returncode, set(run.stdout.split())) == (0, {"False", "True"}), run.stderr


@pytest.mark.parametrize("backend", ["onnx", "tflite"])
def test_threads_that_share_a_model_get_their_own_answers_from_photos(backend):
    model, (x, y, width, height) = sonoedge.load(backend=backend, threads=1), SAMPLE_BOX
    scan = sonoedge.find_scan(SAMPLE, backend=backend)
    photos = [(SAMPLE, (x + 4 * step, y, width, height)) for step in range(4)]
    calls = photos + [(scan, (40 + 5 * step, 60, 300, 220)) for step in range(12)]

    def predict(call):
        result = model.predict(*call)
        return result.to_dict(), result.images[0].crop.tobytes(), np.asarray(result.images[0].heatmap).tolist()

    usual = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)  # so that the threads really interleave
    try:
        with ThreadPoolExecutor(8) as pool:
            together = list(pool.map(predict, calls))
    finally:
        sys.setswitchinterval(usual)
    assert together == list(map(predict, calls))
    assert len({str(answer["members"]) for answer, _, _ in together}) > 4
