import copy
import io
import threading
import time
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
from PIL import ImageFilter, ImageOps

import sonoedge
from sonoedge.inputs.raw import PIXEL_FORMATS, from_buffer
from sonoedge.manifest import Calibration
from sonoedge.preprocess import to_tensor

BLANK = np.zeros((60, 60), np.uint8)
COLOUR = np.random.default_rng(0).integers(0, 256, (5, 7, 3), np.uint8)


@pytest.fixture
def sweep(region):
    return [region.filter(ImageFilter.GaussianBlur(abs(index - 6) / 2 + index / 50)) for index in range(10)]


def feed(live, frames):
    for frame in frames:
        live.push(frame)
        result = live.result(wait=True)
    return result


def with_hook(model, hook):
    """A model that calls `hook` each time that it checks a frame."""
    ((view, extractor),), hooked = model.extractors.items(), copy.copy(model)
    hooked.extractors = {view: replace(extractor, check_organ=lambda crop: (hook(), extractor.check_organ(crop))[1])}
    return hooked


def held(model):
    """A model that stops inside its first frame until it is let go."""
    entered, release = threading.Event(), threading.Event()
    return with_hook(model, lambda: (entered.set(), release.wait(10))), entered, release


def test_a_stream_gives_what_its_clip_gives(model, sweep):
    delivered = []
    with sonoedge.Live(model, "full", delivered.append) as live:
        assert live.result() is None
        result = feed(live, sweep)
    whole = model.predict(sonoedge.Clip(sweep), "full")
    assert [image.frame for image in result.images] == [image.frame for image in whole.images] == [5, 6]
    assert result.probabilities == pytest.approx(whole.probabilities)
    assert (delivered[-1].label, delivered[-1].reasons) == (result.label, result.reasons)


def test_stale_frames_are_dropped_and_the_caller_never_waits(model, sweep):
    slow, entered, release = held(model)
    with sonoedge.Live(slow, "full") as live:
        live.push(sweep[0])
        assert entered.wait(10)
        for frame in sweep[1:7]:
            live.push(frame)
        assert live.result() is None
        release.set()
    assert (live.counts.pushed, live.counts.ranked, live.counts.dropped) == (7, 2, 5)
    assert live.result().images[0].frame == 6


def test_a_frame_in_flight_never_reaches_the_next_patient(model, sweep):
    (slow, entered, release), delivered = held(model), []
    with sonoedge.Live(slow, "full", delivered.append) as live:
        live.push(sweep[0])
        assert entered.wait(10)
        live.new_patient("full")
        release.set()
        assert (live.result(wait=True), delivered) == (None, [])
        assert feed(live, [ImageOps.mirror(sweep[1])])
        with pytest.raises(sonoedge.InputError, match="needs a box"):
            live.new_patient()
        assert live.result() is None


def test_a_probe_still_frozen_on_the_last_patient_gives_no_result(model, sweep):
    with sonoedge.Live(model, "full") as live:
        assert feed(live, sweep[:1])
        live.new_patient((4, 4, 380, 250))
        noisy = (sweep[0] + np.random.default_rng(0).normal(0, 2, np.shape(sweep[0]))).clip(0, 255).astype(np.uint8)
        assert feed(live, [sweep[0], noisy]) is None
        assert feed(live, [np.zeros_like(noisy), sweep[0]]).outcome == "unusable"
        assert feed(live, [ImageOps.mirror(sweep[6])]).images[0].frame == 4


def test_a_frame_that_is_being_copied_never_reaches_the_next_patient(model, region):
    with sonoedge.Live(model, "full") as live:
        region.copy = lambda: live.new_patient("full") or np.asarray(region)
        assert feed(live, [region]) is None


def test_waiting_ends_though_the_probe_outruns_the_model(model, sweep):
    frames = [np.roll(sweep[6], step, 1) for step in range(30)]

    def push_another():
        if frames:
            live.push(frames.pop())
        time.sleep(0.02)

    slow = with_hook(model, push_another)
    with sonoedge.Live(slow, "full") as live:
        assert feed(live, sweep[:1])
        assert frames
        frames.clear()


def test_a_frozen_probe_counts_once(model, region):
    with sonoedge.Live(model, "full") as live:
        assert len(feed(live, [region] * 20).images) == 1
    assert live.counts.repeated == 19


@pytest.fixture
def lenient(model):
    """It clears the phantom."""
    clearing = copy.copy(model)
    clearing.manifest = replace(model.manifest, calibration=Calibration(0.2, [0.0, 0.0], 1.0, 0.5))
    return clearing


@pytest.fixture
def clock(monkeypatch):
    """Frames arrive at its time, which stands still until a test moves it."""
    now = SimpleNamespace(time=0.0)
    monkeypatch.setattr(sonoedge.live, "time", SimpleNamespace(monotonic=lambda: now.time))
    return now


def play(live, clock, frames, step=1 / 16):
    results = []
    for frame in frames:
        clock.time += step
        results.append(feed(live, [frame]))
    return results


def test_a_negative_needs_half_a_second_of_usable_frames(lenient, region, clock):
    with sonoedge.Live(lenient, "full") as live:
        glimpses = play(live, clock, [region, BLANK] * 12, step=0.5)
        assert {result.reasons[0].code for result in glimpses} == {"too_brief"}
        assert [result.label for result in play(live, clock, [region] * 9)] == [None] * 8 + ["non_ba"]


@pytest.mark.parametrize(("soft", "code"), [([0.5, 0], "too_brief"), ([0, 9], "positive_image")])
def test_one_sharp_frame_does_not_clear_what_the_other_frames_doubt(scripted, sweep, clock, soft, code):
    model = scripted()
    run, sharp = scripted(*[[9, 0]] * 99).run, to_tensor(sweep[6], model.manifest.views["gallbladder"])
    other = scripted(*[soft] * 99).run
    model.run = lambda tensor: (run if np.array_equal(tensor[0], sharp) else other)(tensor)
    model.extractors = {name: replace(each, check_organ=None) for name, each in model.extractors.items()}
    with sonoedge.Live(model, "full") as live:
        result = play(live, clock, [sweep[0]] * 16 + [sweep[6]] + [sweep[0]] * 2)[-1]
    assert (result.probabilities["ba"] < 0.01, [reason.code for reason in result.reasons]) == (True, [code])


def test_a_probe_that_shows_nothing_announces_nothing_and_its_result_goes_stale(lenient, sweep, clock):
    results, statuses = [], []
    with sonoedge.Live(lenient, "full", results.append, statuses.append) as live:
        play(live, clock, sweep[4:9] * 3)
        assert ([result.label for result in results], statuses) == ([None, "non_ba"], [sonoedge.Status(usable=True)])
        noise = np.random.default_rng(0).integers(0, 256, (40, 60, 60), np.uint8)
        assert [result.stale for result in play(live, clock, noise)] == [False] * 31 + [True] * 9
        assert (len(results), live.status.usable, live.status.stale) == (2, False, True)
        play(live, clock, [BLANK])
        assert [reason.code for reason in statuses[-1].reasons] == ["blank"]
        assert not play(live, clock, sweep[5:6])[0].stale


def test_a_result_goes_stale_when_the_frames_stop(model, region, monkeypatch):
    monkeypatch.setattr(sonoedge.live, "STALE_AFTER", 0.05)
    gone = threading.Event()
    with sonoedge.Live(model, "full", on_status=lambda status: status.stale and gone.set()) as live:
        live.push(region)
        assert gone.wait(10)
        assert live.result().stale


def test_a_bad_frame_costs_only_itself(model, region):
    region.save(file := io.BytesIO(), "PNG")
    with sonoedge.Live(model, "full") as live:
        with pytest.raises(sonoedge.InputError, match="frame 0"):
            feed(live, [b"noise"])
        assert feed(live, [bytearray(file.getvalue())]).images[0].frame == 1


def test_a_failure_on_the_worker_reaches_the_caller(model, region):
    live = sonoedge.Live(model, "full", lambda _: 1 / 0)
    for call in (lambda: feed(live, [region]), live.close):
        with pytest.raises(sonoedge.Error, match="ZeroDivisionError"):
            call()


def test_an_idle_model_and_stream_use_no_cpu(region):
    model = sonoedge.load(threads=2)
    with sonoedge.Live(model, "full") as live:
        feed(live, [region])
        time.sleep(0.1)
        start = time.process_time()
        time.sleep(0.4)
        assert time.process_time() - start < 0.04


@pytest.mark.parametrize("name", PIXEL_FORMATS)
def test_raw_buffers_with_padded_rows(name):
    planes = {**dict(zip("rgb", np.moveaxis(COLOUR, 2, 0), strict=True)), "a": np.zeros((5, 7), np.uint8)}
    rows = np.dstack([planes[band] for band in ("r" if name == "gray8" else name)]).reshape(5, -1)
    buffer = bytearray(np.pad(rows, ((0, 0), (0, 3))).tobytes())
    for given in (buffer, buffer[:-3]):
        image = from_buffer(given, 7, 5, name, rows.shape[1] + 3)
        given[0] ^= 255
        assert np.array_equal(image, planes["r"] if name == "gray8" else COLOUR)
        given[0] ^= 255


@pytest.mark.parametrize("arguments", [(7, 5, "gray8"), (7, 6, "rgb"), (7, 5, "rgb", 20), (7, 5, "yuv")])
def test_a_buffer_that_does_not_fit_is_refused(arguments):
    with pytest.raises(sonoedge.InputError, match="format"):
        from_buffer(COLOUR.tobytes(), *arguments)
