"""What `sonoedge unpack` writes is enough to run a model, and its vectors catch a port that drops any safety rule.

The Kotlin library is the second reading of docs/bundle.md: `make test-kotlin` holds it to every vector.
"""

import hashlib
import inspect
import json
import sys
import textwrap
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import jsonschema
import numpy as np
import onnxruntime
import pytest
from ai_edge_litert.interpreter import Interpreter

import sonoedge
from sonoedge import clinical, decision, preprocess, scoring
from sonoedge.cli.unpack import unpack
from sonoedge.cli.vectors import make_vectors
from sonoedge.cli.vectors.screens import made_up_maps
from sonoedge.cli.vectors.script import judge
from sonoedge.manifest import Calibration, View, Vote
from sonoedge.manifest.inputs import INTERPOLATIONS, RESIZES
from sonoedge.regions import quality
from sonoedge.regions.cropper import Cropper
from sonoedge.result import ADVICE
from sonoedge.scoring import moves
from sonoedge.screen import scan, source
from sonoedge.screen.locator import Maps

STORED = Path(__file__).parents[1] / "sdk/stored"
UNUSABLE = {"too_small", "blank", "whole_screen", "invalid_output", *quality.WRONG_INPUTS}
UNCERTAIN = {"high_uncertainty", "cannot_rule_out", "images_disagree", "positive_image", "depends_on_box"}


@pytest.fixture(scope="module", params=["embedded", "every feature", "format 1"])
def unpacked(request, with_locator, tmp_path_factory):
    path = {"embedded": sonoedge.EMBEDDED, "every feature": with_locator, "format 1": STORED / "format-1.sono"}
    unpack(sonoedge.Bundle.read(path[request.param]), folder := tmp_path_factory.mktemp("unpacked"))
    manifest, vectors = (json.loads((folder / name).read_bytes()) for name in ("manifest.json", "vectors.json"))
    return SimpleNamespace(folder=folder, manifest=manifest, vectors=vectors)


def test_the_files_match_their_sums_and_the_manifest_its_schema(unpacked):
    folder, manifest = unpacked.folder, unpacked.manifest
    sums = dict(line.split()[::-1] for line in (folder / "SHA256SUMS").read_text().splitlines())
    assert sums == {name: hashlib.sha256((folder / name).read_bytes()).hexdigest() for name in sums}
    assert sums.keys() >= {graph["file"] for graph in manifest["graphs"].values()}
    assert (folder / "model.mlpackage/Manifest.json").exists() == ("coreml" in manifest["graphs"])
    assert (folder / "scan-locator/model.tflite").exists()
    assert json.loads((folder / "reasons.json").read_bytes()) == ADVICE
    assert unpacked.vectors["order"] == {key: list(manifest[key]) for key in ("views", "clinical")}
    jsonschema.validate(manifest, json.loads((folder / "manifest.schema.json").read_text()))


def test_the_graphs_give_the_known_answers_with_the_stated_settings(unpacked):
    folder, manifest, feeds = unpacked.folder, unpacked.manifest, {}
    for number, view in enumerate(manifest["views"].values(), 1):
        ending, shape = "" if number == 1 else number, (-1, 1, view["height"], view["width"], view["channels"])
        feeds[f"image{ending}"] = np.fromfile(folder / f"known_images{ending}.bin", np.uint8).reshape(shape)
    if manifest["clinical"]:
        feeds["clinical"] = np.fromfile(folder / "known_clinical.bin", "<f4").reshape(len(feeds["image"]), 1, -1)
    for backend in manifest["graphs"].keys() - {"coreml"}:
        graph = manifest["graphs"][backend]
        run = (start_onnx if backend == "onnx" else start_tflite)(str(folder / graph["file"]))
        for case, logits in enumerate(graph["known_logits"]):
            outputs = run(**{name: feed[case] for name, feed in feeds.items()})
            assert outputs["logits"][0] == pytest.approx(np.array(logits), abs=graph["tolerance"])
            for name, known in graph["known_outputs"].items():
                sample = outputs[name].ravel()[:: known["step"]]
                assert sample == pytest.approx(known["values"][case], abs=known["tolerance"])


def start_onnx(path):
    options = onnxruntime.SessionOptions()
    options.add_session_config_entry("session.x64quantprecision", "1")
    session = onnxruntime.InferenceSession(path, options, disabled_optimizers=["WeightBiasQuantization"])
    names = [output.name for output in session.get_outputs()]
    return lambda **feeds: dict(zip(names, session.run(names, feeds), strict=True))


def start_tflite(path):
    return Interpreter(path).get_signature_runner()


def test_the_vectors_have_every_reason_rule_and_filter(unpacked):
    results = [exam["result"] for exam in unpacked.vectors["exam"] if exam["result"]]
    absent = set() if unpacked.manifest["calibration"]["box_moves"] else {"depends_on_box"}
    assert {reason["code"] for each in results for reason in each["reasons"]} == (UNUSABLE | UNCERTAIN) - absent
    assert {each["label"] for each in results} == {None, *unpacked.manifest["classes"]}
    ways = {(each["settings"]["resize"], each["settings"]["interpolation"]) for each in unpacked.vectors["resize"]}
    assert len(ways) == len(RESIZES) * len(INTERPOLATIONS)


@pytest.mark.parametrize(
    "changes",
    [
        {"positive": None},
        {"classes": ["a", "ba", "c", "d"], "calibration": Calibration(0.001, [0, 3, -2, 1], 1, 0), "image_only": None},
        {"members": 1, "calibration": Calibration(40, [0, 0], 0, 1), "clinical": {}, "image_only": None},
        {"views": {f"view {turn}": View(3 + turn, 4, 1, region="colour") for turn in range(9)}},
    ],
    ids=["no positive", "four sharp classes", "never sure", "nine tiny views"],
)
def test_any_bundle_gets_vectors(changes, model, monkeypatch):
    monkeypatch.setattr("sonoedge.cli.vectors.steps.EXAMS_TRIED", 20)
    exams = json.loads(make_vectors(replace(model.manifest, **changes))["vectors.json"])["exam"]
    assert {"unusable", "uncertain"} <= {exam["result"]["outcome"] for exam in exams if exam["result"]}


def vectors_of(manifest):
    files = make_vectors(manifest)
    return SimpleNamespace(manifest=manifest, files=files, exams=json.loads(files["vectors.json"])["exam"])


@pytest.fixture(scope="module")
def embedded():
    return vectors_of(sonoedge.Bundle.read(sonoedge.EMBEDDED).manifest)


@pytest.fixture(scope="module")
def featured(model):
    first, second = model.manifest.views.values()
    views = {"gallbladder": replace(first, others=[View(20, 24, 1, "stretch_crop", 30)]), "cord": second}
    return vectors_of(replace(model.manifest, weights=[3, 1], views=views))


def fails(vectors, manifest=None):
    """Whether the SDK, as it now is, gets an exam wrong. A crash counts for nothing, so that it cannot hide a gap."""
    for exam in vectors.exams:
        try:
            answer = judge(manifest or vectors.manifest, exam, vectors.files)
        except LookupError as error:
            assert "does not list" in str(error)  # noqa: PT017
            return True
        if rounded(answer) != rounded({key: exam[key] for key in answer}):
            return True
    return False


def rounded(answer):
    return json.loads(json.dumps(answer), parse_float=lambda number: round(float(number), 4))


def test_the_sdk_passes_its_own_exams(embedded, featured):
    assert not fails(embedded)
    assert not fails(featured)


# Each rule, with the function that holds it and the edit that takes it out.
RULES = {
    "the wrong-input check": (quality.output_codes, "max(scores) > 0", "False"),
    "the later wrong-input scores": (quality.output_codes, "max(scores) > 0", "scores[0] > 0"),
    "a score of 0 passes": (quality.output_codes, "max(scores) > 0", "max(scores) >= 0"),
    "the highest score names it": (
        quality.output_codes,
        "scores.index(max(scores))",
        "np.argmax(np.array(scores) > 0)",
    ),
    "finite scores": (quality.output_codes, "isfinite, scores +", "isfinite,"),
    "finite logits": (quality.output_codes, "+ outputs[LOGITS].ravel().tolist()", ""),
    "too small": (quality.crop_codes, "< MIN_SIDE", "< MIN_SIDE - 1"),
    "blank": (quality.crop_codes, 'return ["blank"]', "pass"),
    "a whole screen": (Cropper.refuse_whole_screen, "if whole else", "if False else"),
    "a screen beside black bars": (Cropper.refuse_whole_screen, "< MOST_OF_PICTURE *", "< 0.5 *"),
    "a small screen": (scan.is_whole_screen, "oblong or ", ""),
    "a box outside the picture": (preprocess.locate, "< MIN_SHARE_INSIDE *", "< 0 *"),
    "the limit on entropy": (decision._decide, "if not entropy <= calibration.max_uncertainty", "if False"),
    "the limit on risk": (decision._decide, "not risk(evidence, calibration, positive) < limit", "False"),
    "the vote": (decision._decide, "if vote != top", "if False"),
    "a tie goes to the top class": (decision._vote, "top if votes[top] == votes.max() else", ""),
    "a positive image": (decision._decide, 'codes.append("positive_image")', "pass"),
    "repeated pictures": (decision._decide, "  if negative and not codes:", "  if False:"),
    "the moves": (decision._decide, "and calibration.box_moves", "and False"),
    "the worst move counts": (decision._decide, "all(moved_risk", "any(moved_risk"),
    "the first move": (moves.moved_logits, "MOVES)", "MOVES[1:])"),
    "the last move": (moves.moved_logits, "MOVES)", "MOVES[:-1])"),
    "a moved box is mirrored": (moves.move, "tensor[:down][::-1]", "tensor[:down] * 0"),
    "a moved box is checked": (moves.moved_logits, "np.nan if is_refused", "1 if is_refused"),
    "NaN under a move": (decision.highest_risk, "1.0 if", "0.0 if"),
    "refused pictures count": (scoring.score, "if run.is_wrong_input", "if False"),
    "refused pictures never help": (decision.risk, "for logits in pools", "for logits in pools[-1:]"),
    "invalid runs do not count": (scoring.score, "if run.is_wrong_input", "if any(run.codes)"),
    "refused pictures are left out": (scoring.score, "if not any(scored.codes for scored in chosen)", "if True"),
}
FEATURE_RULES = {
    "each view's own check": (scoring.run_graph, "output_codes(outputs, view)", "output_codes(outputs, 0)"),
    "only boxes move": (moves.moved_logits, 'if view.region == "box"', ""),
    "each picture moves by itself": (moves.move_view, "in view.windows", "in [slice(None)]"),
    "every combination": (scoring.combine, "<= MAX_COMBINATIONS", "<= 1"),
    "not too many combinations": (scoring.combine, "<= MAX_COMBINATIONS", "<= 99"),
    "blank in every channel": (quality.crop_codes, "if all(", "if any("),
    "a value's range": (clinical.read_value, "not wanted.low <= number <= wanted.high", "False"),
    "a value's logarithm": (clinical.read_value, "if wanted.log", "if False"),
    "the flag": (clinical.encode, "[1.0] * optional", "[0.0] * optional"),
    "the calibration without values": (decision.decide, "evidence.image_only and", "False and"),
    "the inherited calibration": (decision._decide, "if withheld or", "if"),
    "the members' weights": (decision.decide, "if manifest.weights", "if False"),
}


@pytest.mark.parametrize("rule", [*RULES, *FEATURE_RULES])
def test_a_port_that_drops_a_rule_fails_an_exam(rule, request, monkeypatch):
    vectors = request.getfixturevalue("embedded" if rule in RULES else "featured")
    edit(monkeypatch, *(RULES | FEATURE_RULES)[rule])
    assert fails(vectors)


def edit(monkeypatch, function, right, wrong):
    text, made = textwrap.dedent(inspect.getsource(function)), {}
    assert text.count(right) == 1
    exec(text.replace(right, wrong), vars(sys.modules[function.__module__]), made)
    monkeypatch.setattr(function, "__code__", made[function.__name__].__code__)


@pytest.mark.parametrize(
    ("right", "wrong"),
    [
        ("scan.mean() >= ALL_SCAN", "False"),
        ("maps.photo.mean() > CLEARLY_PHOTO", "False"),
        ("not _shows_display(maps)", "True"),
        ("not _shows_display(maps)", "False"),
        ("scan.mean() < MOSTLY_SCAN", "False"),
        ("> MIN_STROKE", ">= MIN_STROKE"),
        (" & ~scan", ""),
        (">= MIN_LETTERED_CELLS", "> MIN_LETTERED_CELLS"),
    ],
)
def test_a_port_that_drops_a_line_of_the_rule_for_a_whole_screen_fails_a_vector(embedded, monkeypatch, right, wrong):
    def verdict(vector):
        thumbnail = np.frombuffer(embedded.files[vector["thumbnail"]], np.uint8).reshape(256, 256, 3)
        return source.is_screen(thumbnail, Maps(*made_up_maps(vector)))

    vectors = json.loads(embedded.files["vectors.json"])["screen"]
    assert all(verdict(vector) == vector["whole_screen"] for vector in vectors)
    edit(monkeypatch, source.is_screen, right, wrong)
    assert any(verdict(vector) != vector["whole_screen"] for vector in vectors)


@pytest.mark.parametrize("setting", [{"margin": 0}, {"resize": "stretch"}, {"interpolation": "bicubic"}])
def test_a_port_that_ignores_a_views_setting_fails_an_exam(setting, featured):
    views = featured.manifest.views
    changed = {**views, "gallbladder": replace(views["gallbladder"], **setting)}
    assert fails(featured, replace(featured.manifest, views=changed))


def test_a_port_that_ignores_the_rules_for_photos_or_clips_fails_a_decision(embedded):
    def wrong(manifest):
        for vector in json.loads(embedded.files["vectors.json"])["decision"]:
            moved, flags = np.array(vector["moved"]), (vector[key] for key in ("image_only", "from_clip", "from_photo"))
            evidence = decision.Evidence(np.array(vector["logits"]), [m.copy for m in moved], *flags, vector["refused"])
            yield list(decision.decide(manifest, evidence).codes) != vector["reasons"]

    manifest = embedded.manifest
    assert not any(wrong(manifest))
    assert any(wrong(replace(manifest, vote=Vote())))
    assert any(wrong(replace(manifest, calibration=replace(manifest.calibration, clear_photos_below=1))))
