"""docs/bundle.md, implemented without sonoedge or Pillow, and held to the files that `sonoedge unpack` writes."""

import hashlib
import itertools
import json
import math
from pathlib import Path
from types import SimpleNamespace

import jsonschema
import numpy as np
import onnxruntime
import pytest
from ai_edge_litert.interpreter import Interpreter


def resample(image, count, span=None):
    """Along the rows."""
    start, end = map(np.float32, span or (0, image.shape[1]))
    scale = float(end - start) / count
    centres = float(start) + (np.arange(count)[:, None] + 0.5) * scale
    weights = np.maximum(1 - abs(np.arange(image.shape[1]) + 0.5 - centres) / max(scale, 1), 0)
    whole = np.floor(2**22 * weights / weights.sum(1, keepdims=True) + 0.5)
    return np.minimum((2**21 + whole @ image) // 2**22, 255)


def stretch(image, width, height, across=None, down=None):
    return resample(resample(image, width, across).swapaxes(0, 1), height, down).swapaxes(0, 1)


def cropped_box(box, shape, margin):
    for share in (0, margin):
        x, y, width, height = box
        left, top = round(max(x - share * width, 0)), round(max(y - share * height, 0))
        right, bottom = round(min(x + (1 + share) * width, shape[1])), round(min(y + (1 + share) * height, shape[0]))
        box = [left, top, right - left, bottom - top]
    return box


def to_tensor(crop, view):
    (h, w, channels), width, height = crop.shape, view["width"], view["height"]
    if channels > view["channels"]:
        crop = (crop @ [[19595], [38470], [7471]] + 32768) // 65536
    crop = np.broadcast_to(crop, (h, w, view["channels"]))
    if view["resize"].endswith("crop"):
        w2, h2 = (view["short_side"] * side // (min(w, h) if view["resize"] == "crop" else side) for side in (w, h))
        left, top = round((w2 - width) / 2), round((h2 - height) / 2)
        return stretch(
            crop, width, height, (left * w / w2, (left + width) * w / w2), (top * h / h2, (top + height) * h / h2)
        )
    if view["resize"] == "pad":
        n, m = max(round(h * width / height) - w, 0), max(round(w * height / width) - h, 0)
        crop = np.pad(crop, [(m // 2, m - m // 2), (n // 2, n - n // 2), (0, 0)], "edge")
    return stretch(crop, width, height)


def moves(tensor):
    height, width, _ = tensor.shape
    m, n = height // 8 + 1, width // 8 + 1
    padded = np.pad(tensor, [(m, m), (n, n), (0, 0)], "symmetric").astype(float)

    def moved(a, b):
        across, down = (
            (pad + round(a * side), pad + side + round(b * side)) for pad, side in ((n, width), (m, height))
        )
        return stretch(padded, width, height, across, down)

    return np.stack([moved(0.075, -0.075), moved(-0.09, 0.09), moved(0.08, 0.08), moved(-0.08, -0.08)])


def organ_box(organ, threshold, size):
    chance = 1 / (1 + np.exp(-organ))
    if chance.max() <= threshold:
        return None
    excess = chance - chance.max() / 2
    patches = np.where(excess > 0, np.arange(1, excess.size + 1).reshape(excess.shape), 0)
    for _ in range(excess.size):  # each patch takes the highest number in it
        rim = np.pad(patches, 1)
        patches = (excess > 0) * np.max([patches, rim[2:, 1:-1], rim[:-2, 1:-1], rim[1:-1, 2:], rim[1:-1, :-2]], 0)
    best = max(set(patches.ravel()) - {0}, key=lambda number: excess[patches == number].sum())
    kept, sides = np.where(patches == best, excess, -abs(excess)), []
    for line, pixels in zip((kept.max(0), kept.max(1)), size, strict=True):
        steps = [(i, a, b) for i, (a, b) in enumerate(itertools.pairwise(line)) if (a > 0) != (b > 0)]
        ends = [0] * bool(line[0] > 0) + [i + 0.5 + a / (a - b) for i, a, b in steps] + [len(line)] * bool(line[-1] > 0)
        sides.append([round(end * pixels / len(line)) for end in ends])
    (left, right), (top, bottom) = sides
    return [left, top, right - left, bottom - top]


def clinical_tensor(values, manifest):
    if None in values.values():
        return [0] * (len(values) + 1)
    tensor = []
    for name, rule in manifest["clinical"].items():
        value = rule["choices"][values[name]] if rule["choices"] else values[name]
        tensor.append(
            ((math.log(1 + value) if rule["log"] and not rule["choices"] else value) - rule["mean"]) / rule["std"]
        )
    return tensor + [1] * (manifest["image_only"] is not None)


def runs(counts):
    if math.prod(counts) <= 16:
        return [list(run) for run in itertools.product(*map(range, counts))]
    return [[run % count for count in counts] for run in range(max(counts))]


def softmax(logits):
    odds = np.exp(logits - logits.max(-1, keepdims=True))
    return odds / odds.sum(-1, keepdims=True)


def ln(shares):
    return np.log(np.maximum(shares, 1e-12))


def entropy(p):
    return -(p * ln(p)).sum() / math.log(len(p))


def mean_of_members(logits, weights):
    return np.average(softmax(logits), 1, weights or None)


def calibrate(each, numbers):
    return softmax(ln(each) / numbers["temperature_single"] + numbers["offsets"])


def decide(logits, moved, numbers, positive, share, from_photo, refused=(), weights=()):
    each, several = mean_of_members(logits, weights), len(logits) > 1
    p, alone = calibrate(each.mean(0), numbers), calibrate(each, numbers)
    vote = top = p.argmax()
    if several:
        votes = np.bincount(alone.argmax(1), minlength=len(p)).astype(float)
        if share is not None and positive is not None:
            votes[positive] = np.inf if votes[positive] >= round(share * len(logits), 6) else -1
        vote = top if votes[top] == votes.max() else votes.argmax()
    leans_negative, loosest = positive not in (None, top), numbers["max_uncertainty"]
    limit = min(numbers["clear_below"], numbers["clear_photos_below"] if from_photo else 1)
    inherited = numbers["inherited"]
    again = inherited and decide(logits, moved, inherited, positive, share, from_photo, refused, weights)
    with_refused = calibrate(mean_of_members(np.array([*logits, *refused]), weights).mean(0), numbers)
    doubted = again and (again.reasons or again.top == positive)
    alarms = [one for one in alone if one.argmax() == positive and entropy(one) <= loosest]
    holds = {
        "high_uncertainty": not entropy(p) <= loosest,
        "cannot_rule_out": leans_negative and (not max(p[positive], with_refused[positive]) < limit or doubted),
        "images_disagree": vote != top,
        "positive_image": leans_negative and several and alarms,
    }
    reasons = [reason for reason in holds if holds[reason]]
    if leans_negative and not reasons and several:
        singly = [
            decide(*run, numbers, positive, None, from_photo, (), weights)
            for run in zip(logits[:, None], moved[:, None], strict=True)
        ]
        if all(one.reasons or one.top == positive for one in singly):
            reasons = ["depends_on_box" if ["depends_on_box"] in [one.reasons for one in singly] else "cannot_rule_out"]
    elif leans_negative and not reasons and numbers["box_moves"]:
        risks = calibrate(mean_of_members(moved[0], weights), numbers)[:, positive]
        reasons = [] if risks.max() < limit else ["depends_on_box"]
    return SimpleNamespace(p=p, top=top, vote=vote, reasons=reasons)


@pytest.fixture(scope="module", params=["embedded", "every feature", "format 1"])
def unpacked(request, command, with_locator, tmp_path_factory):
    stored = Path(__file__).parents[1] / "sdk/stored/format-1.sono"
    folder = tmp_path_factory.mktemp("unpacked")
    command("unpack", *{"every feature": [with_locator], "format 1": [stored]}.get(request.param, []), "-o", folder)
    manifest, vectors = (json.loads((folder / name).read_bytes()) for name in ("manifest.json", "vectors.json"))
    return SimpleNamespace(folder=folder, manifest=manifest, vectors=vectors, full=request.param == "every feature")


def test_the_files_match_their_sums_and_the_manifest_its_schema(unpacked):
    folder, manifest = unpacked.folder, unpacked.manifest
    sums = dict(line.split()[::-1] for line in (folder / "SHA256SUMS").read_text().splitlines())
    assert sums == {name: hashlib.sha256((folder / name).read_bytes()).hexdigest() for name in sums}
    assert sums.keys() >= {graph["file"] for graph in manifest["graphs"].values()}
    assert (folder / "model.mlpackage/Manifest.json").exists() == ("coreml" in manifest["graphs"])
    assert unpacked.vectors["order"] == {key: list(manifest[key]) for key in ("views", "clinical")}
    jsonschema.validate(manifest, json.loads((folder / "manifest.schema.json").read_text()))


def test_the_graphs_give_the_known_logits(unpacked):
    folder, manifest, feeds = unpacked.folder, unpacked.manifest, {}
    for number, view in enumerate(manifest["views"].values(), 1):
        ending, shape = "" if number == 1 else number, (-1, 1, view["height"], view["width"], view["channels"])
        feeds[f"image{ending}"] = np.fromfile(folder / f"known_images{ending}.bin", np.uint8).reshape(shape)
    if manifest["clinical"]:
        feeds["clinical"] = np.fromfile(folder / "known_clinical.bin", "<f4").reshape(len(feeds["image"]), 1, -1)
    for backend in manifest["graphs"].keys() - {"coreml"}:
        graph = manifest["graphs"][backend]
        if backend == "onnx":
            options = onnxruntime.SessionOptions()
            options.add_session_config_entry("session.x64quantprecision", "1")
            session = onnxruntime.InferenceSession(folder / graph["file"], options)
        else:
            signature = Interpreter(str(folder / graph["file"])).get_signature_runner()
        for case, known in enumerate(graph["known_logits"]):
            given = {name: feed[case] for name, feed in feeds.items()}
            logits = session.run(["logits"], given)[0] if backend == "onnx" else signature(**given)["logits"]
            assert logits[0] == pytest.approx(np.array(known), abs=graph["tolerance"])


def test_the_resize(unpacked):
    assert len(unpacked.vectors["resize"]) == 3 * len(unpacked.manifest["views"])
    for vector in unpacked.vectors["resize"]:
        view = unpacked.manifest["views"][vector["view"]]
        image = np.fromfile(unpacked.folder / vector["image"], np.uint8).reshape(vector["shape"]).astype(float)
        x, y, width, height = box = cropped_box(vector["box"], image.shape, view["margin"])
        assert box == vector["cropped"]
        tensor = to_tensor(image[y : y + height, x : x + width], view)
        given = np.fromfile(unpacked.folder / vector["tensor"], np.uint8).reshape(tensor.shape)
        assert abs(tensor - given).max() <= 1
        assert abs(moves(given).ravel() - np.fromfile(unpacked.folder / vector["moved"], np.uint8)).max() <= 1


def test_locators_clinical_values_and_runs(unpacked):
    manifest, vectors = unpacked.manifest, unpacked.vectors
    assert {vector["box"] is None for vector in vectors["locator"]} == ({True, False} if unpacked.full else set())
    assert len(vectors["clinical"]) == 4 * unpacked.full
    for vector in vectors["locator"]:
        threshold = manifest["views"][vector["view"]]["locator"]["threshold"]
        assert organ_box(np.array(vector["organ"]), threshold, vector["size"]) == vector["box"]
    for vector in vectors["clinical"]:
        assert clinical_tensor(vector["values"], manifest) == pytest.approx(vector["tensor"], abs=1e-5)
    assert [runs(vector["counts"]) for vector in vectors["runs"]] == [vector["runs"] for vector in vectors["runs"]]


def test_the_decision(unpacked):
    manifest, vectors = unpacked.manifest, unpacked.vectors["decision"]
    classes, vote = manifest["classes"], manifest["vote"]
    positive = manifest["positive"] and classes.index(manifest["positive"])
    assert (
        len({reason for vector in vectors for reason in vector["reasons"]}) == 4 + manifest["calibration"]["box_moves"]
    )
    assert len({vector["label"] for vector in vectors}) == 3
    for vector in vectors:
        share = vote["clips"] if vector["from_clip"] and vote["clips"] is not None else vote["stills"]
        numbers = manifest["image_only" if vector["image_only"] else "calibration"]
        got = decide(
            np.array(vector["logits"]),
            np.array(vector["moved"]),
            numbers,
            positive,
            share,
            vector["from_photo"],
            vector["refused"],
            manifest["weights"],
        )
        assert [*got.p, entropy(got.p)] == pytest.approx([*vector["probabilities"], vector["uncertainty"]], abs=1e-6)
        assert got.reasons == vector["reasons"]
        assert (None if share is None else classes[got.vote]) == vector["vote"]
        assert (None if got.reasons else classes[got.top]) == vector["label"]
