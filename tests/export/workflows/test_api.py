"""A notebook's own models and transforms go in, and the bundle must give that notebook's probabilities."""

from types import SimpleNamespace

import cv2
import numpy as np
import pytest
import torch
from PIL import Image, ImageOps
from torch import nn
from torchvision import transforms as T

import sonoedge
from sonoedge.spreadsheet import write_rows
from sonoedge_export import Member, check, evaluate, export, formats
from sonoedge_export.gate import repair
from sonoedge_export.workflows import reuse

pytestmark = [
    pytest.mark.usefixtures("perfect_camera", "no_wrong_input_check"),
    pytest.mark.filterwarnings("ignore::FutureWarning", "ignore::DeprecationWarning"),
]
CLASSES, MEAN, STD = ["dark", "bright"], [0.485, 0.456, 0.406], [0.229, 0.224, 0.225]
SETTINGS = {"classes": CLASSES, "positive": "bright", "formats": ["onnx"], "precision": "fp32", "held_out": True}
NORMALISE = [T.ToTensor(), T.Normalize(MEAN, STD)]
PILLOW = T.Compose([T.Resize((32, 32)), *NORMALISE])
CROPPED = T.Compose([T.Resize(28, T.InterpolationMode.BICUBIC), T.CenterCrop(24), *NORMALISE])


def opencv(image):
    return torch.from_numpy(cv2.resize(np.asarray(image)[..., ::-1], (40, 24))).permute(2, 0, 1) / 255


@pytest.fixture(scope="module")
def images():
    random = np.random.default_rng(0)
    levels = (random.normal(100 + 30 * (row % 2), 35, (*random.integers(50, 90, 2), 3)) for row in range(24))
    return [Image.fromarray((each * [1, 0.9, 0.7]).clip(0, 255).astype(np.uint8)) for each in levels]


@pytest.fixture
def cases(images, tmp_path):
    def write(**columns):
        rows = []
        for row, image in enumerate(images):
            image.save(tmp_path / f"{row}.png")
            cells = {"patient": f"p{row}", "image": f"{row}.png", "label": CLASSES[row % 2]}
            rows.append(cells | {name: str(values[row]) for name, values in columns.items()})
        write_rows(tmp_path / "cases.csv", rows)
        return tmp_path / "cases.csv"

    return write


def network(images, transform, strength=2.0):
    """Its head is set so that the two classes' mean log odds are -strength and +strength."""
    torch.manual_seed(0)
    body = nn.Sequential(nn.Conv2d(3, 6, 3, 2), nn.ReLU(), nn.Conv2d(6, 8, 3, 2), nn.ReLU())
    model = nn.Sequential(body, nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(8, 2)).requires_grad_(False)
    features = model[:3](torch.stack([transform(image) for image in images]))
    gap = features[1::2].mean(0) - features[::2].mean(0)
    model[3].weight[:] = torch.stack([-gap, gap]) * strength / (gap @ gap)
    model[3].bias[:] = -model[3].weight @ features.mean(0)
    return model


def own(model, transform, images):
    return model(torch.stack([transform(image) for image in images])).softmax(1)[:, 1].numpy()


def test_a_mixed_ensemble_gives_the_notebooks_probabilities(images, cases, tmp_path):
    transforms = [PILLOW, opencv, CROPPED]
    models = [network(images, each, strength) for each, strength in zip(transforms, (1, 2, 4), strict=True)]
    torch.onnx.export(models[1].eval(), (opencv(images[0])[None],), tmp_path / "second.onnx")
    torch.export.save(torch.export.export(models[2], (CROPPED(images[0])[None],)), tmp_path / "third.pt2")
    each = np.stack([own(*pair, images) for pair in zip(models, transforms, strict=True)], 1)
    wanted = each @ [0.6, 0.2, 0.2]
    members = [
        Member(models[0], transform=PILLOW, weight=3),
        Member(tmp_path / "second.onnx", mean=[0] * 3, std=[1] * 3, interpolation="opencv_linear", bgr=True),
        Member(tmp_path / "third.pt2", transform=CROPPED),
    ]
    table, path = cases(reference_bright=wanted), tmp_path / "model.sono"
    report = export(members, table, path, **SETTINGS, decision={"temperature": 1})

    results = [sonoedge.load(path).predict(image, "full") for image in images]
    assert np.array([result.members for result in results])[..., 1] == pytest.approx(each, abs=2e-3)
    assert [result.uncalibrated["bright"] for result in results] == pytest.approx(wanted, abs=1e-3)
    assert [result.probabilities["bright"] for result in results] == pytest.approx(wanted, abs=1e-3)
    assert results[0].images[0].evidence.shape == (7, 9)
    assert models[0].training
    report._repr_pretty_(SimpleNamespace(text=(saved := []).append), False)
    assert saved == [str(report)]
    assert "<td>pass</td>" in report._repr_html_()
    assert "proven against the reference" in report.bundle.card
    assert "member 3" in report.members.note  # it sees only the middle of the crop, so its map cannot be placed
    assert str(tmp_path) not in report.bundle.card
    assert "<table>" in evaluate(table, path)._repr_html_()


def test_with_nothing_to_compare_with_preprocessing_is_unproven(images, cases, tmp_path):
    model = network(images, PILLOW)
    member = Member(model, size=32, mean=MEAN, std=STD)
    report = export([member], cases(), tmp_path / "model.sono", **SETTINGS, decision={"cutoff": 0.2})
    for text in (str(report), report.bundle.card):
        assert "unproven" in text
        assert "pass" not in text
    odds = (1 / own(model, PILLOW, images[:1])[0] - 1) * 0.2 / 0.8
    given = sonoedge.load(tmp_path / "model.sono").predict(images[0], "full").probabilities["bright"]
    assert given == pytest.approx(1 / (1 + odds), abs=1e-4)


def test_a_recipes_members_may_differ(images, cases, tmp_path):
    models = [network(images, PILLOW), network(images, opencv, 4)]
    for name, model, transform in zip("ab", models, (PILLOW, opencv), strict=True):
        torch.export.save(torch.export.export(model, (transform(images[0])[None],)), tmp_path / f"{name}.pt2")
    wanted = (own(models[0], PILLOW, images) + 3 * own(models[1], opencv, images)) / 4
    cases(reference_dark=1 - wanted)
    (tmp_path / "recipe.toml").write_text(f"""
        name = "mixed"
        classes = {CLASSES}
        data = {{ cases = "cases.csv", held_out = true }}
        views.organ = {{ size = [32, 32], mean = {MEAN}, std = {STD} }}
        [[members]]
        file = "a.pt2"
        [[members]]
        file = "b.pt2"
        weight = 3
        size = [24, 40]
        interpolation = "opencv_linear"
        bgr = true
        mean = [0, 0, 0]
        std = [1, 1, 1]
    """)
    report = export(tmp_path / "recipe.toml", output=tmp_path / "model.sono", formats="onnx", precision="fp32")
    given = sonoedge.Model(report.bundle).predict(images[0], "full").uncalibrated["bright"]
    assert given == pytest.approx(wanted[0], abs=1e-3)


def test_a_check_refuses_what_an_export_would(images, cases):
    model = network(images, PILLOW)
    table = cases(reference_bright=own(model, PILLOW, images))
    assert "proven against" in str(check(Member(model, PILLOW), table, **SETTINGS))
    with pytest.raises(sonoedge.Error, match="does not match"):
        check(Member(model, CROPPED), table, **SETTINGS)


class Then(nn.Module):
    def __init__(self, inner, step):
        super().__init__()
        self.inner, self.step = inner, step

    def forward(self, images):
        return self.step(self.inner(images))


def branch(logits):
    return logits if logits.sum() > -99 else -logits


REFUSED = {
    "reference probabilities.*calls flip.*mean": lambda model: Member(model, size=32, mean=[0.3] * 3, std=STD),
    "mean is given as": lambda model: Member(model, PILLOW, mean=[0.5] * 3),
    "transform is random": lambda model: Member(model, lambda image: PILLOW(image) + torch.rand(1)),
    r"differs from it by \d": lambda model: Member(model, lambda image: PILLOW(ImageOps.equalize(image))),
    "multi-label": lambda model: Member(Then(model, torch.sigmoid), PILLOW),
    "segmentation does": lambda model: Member(model[0], PILLOW),
    "dropout": lambda model: Member(
        Then(model, lambda logits: nn.functional.dropout(logits.repeat(9, 1, 1)).mean(0)), PILLOW
    ),
    r"test_api.py, line \d+: return logits if": lambda model: Member(Then(model, branch), PILLOW),
    "no output 'main'. It has: 0": lambda model: Member(model, PILLOW, output="main"),
    "first was tried": lambda model: Member(Then(model, lambda logits: (logits / 3, logits)), PILLOW),
    "no transform and no size": Member,
    "weight is 0": lambda model: Member(model, PILLOW, weight=0),
}


@pytest.mark.parametrize("cause", REFUSED)
def test_a_refusal_names_its_cause_and_writes_nothing(images, cases, tmp_path, cause):
    model = network(images, PILLOW)
    table = cases(reference_bright=own(model, PILLOW, images))
    with pytest.raises(sonoedge.Error, match=cause):
        export([REFUSED[cause](model)], table, tmp_path / "model.sono", **SETTINGS)
    assert not (tmp_path / "model.sono").exists()


def test_a_notebook_with_gradients_off_still_gets_a_heatmap(images, cases, tmp_path):
    member = Member(network(images, PILLOW), PILLOW)
    with torch.inference_mode():
        report = export(member, cases(), tmp_path / "model.sono", **SETTINGS)
    assert sonoedge.Model(report.bundle).predict(images[0], "full").images[0].evidence.shape == (7, 7)


def test_numpy_numbers_are_numbers(images, cases):
    model = network(images, PILLOW)
    member = Member(model, size=np.int64(32), mean=np.array(MEAN), std=np.array(STD), weight=np.float32(0.3))
    assert "proven against" in str(check(member, cases(reference_bright=own(model, PILLOW, images)), **SETTINGS))


def test_cases_in_memory_and_classes_without_an_order_are_refused():
    member = Member(nn.Identity(), PILLOW)
    with pytest.raises(sonoedge.Error, match="path of a table"):
        check(member, np.array([["0.png", "dark"]]), **SETTINGS)
    with pytest.raises(sonoedge.Error, match="no order"):
        check(member, "cases.csv", classes=set(CLASSES))


def test_a_multi_label_network_of_raw_logits_is_caught_by_its_reference(images, cases, tmp_path):
    model = network(images, PILLOW)
    table = cases(reference_bright=model(torch.stack([*map(PILLOW, images)])).sigmoid()[:, 1].numpy())
    with pytest.raises(sonoedge.Error, match="multi-label"):
        export([Member(model, PILLOW)], table, tmp_path / "model.sono", **SETTINGS)


@pytest.mark.parametrize("problem", ["multi_label_classification", "regression"])
def test_a_model_that_says_it_is_no_classifier_needs_a_reference(images, cases, problem):
    model, settings = network(images, PILLOW), SETTINGS | {"compact": True}
    model.config = SimpleNamespace(problem_type=problem)  # as Hugging Face notes it in training
    with pytest.raises(sonoedge.Error, match="says that it was trained for"):
        check(Member(model, PILLOW), cases(), **settings)
    check(Member(model, PILLOW), cases(reference_bright=own(model, PILLOW, images)), **settings)


def test_arguments_of_the_wrong_kind_are_named(images, cases):
    member, table = Member(network(images, PILLOW), PILLOW, features="0.2"), cases()
    for mistake in ({"formats": None}, {"data": "cases.csv"}, {"work": table}, {"output": 1}):
        with pytest.raises(sonoedge.Error, match=r"format 'none'|data holds|is a file|must be a path"):
            export(member, table, **SETTINGS | mistake)
    with pytest.raises(sonoedge.Error, match="must be a path, not dict"):
        evaluate(table, [{}])
    check(member, table, **SETTINGS | {"compact": True})


def test_a_bundle_that_could_never_be_confident_is_refused(images, cases, tmp_path):
    with pytest.raises(sonoedge.Error, match="never be confident"):
        export([Member(network(images, PILLOW, 0), PILLOW)], cases(), tmp_path / "model.sono", **SETTINGS)


def test_a_plain_table_gives_a_bundle_that_clears_nobody_until_the_owner_vouches_for_it(images, cases, tmp_path):
    member, table, path = Member(network(images, PILLOW), PILLOW), cases(), tmp_path / "model.sono"
    plain = {name: value for name, value in SETTINGS.items() if name != "held_out"} | {"decision": {"sensitivity": 0.8}}

    def cleared():
        results = [sonoedge.load(path).predict(image, "full") for image in images]
        return sum(result.label == "dark" for result in results)

    report = export([member], table, path, **plain)
    assert cleared() == 0
    assert "held_out=True" in str(report)
    assert "Nobody stated" in report.bundle.card
    assert "no member trained" not in report.bundle.card
    export([member], table, path, **plain, held_out=True)
    assert cleared() > 0
    for unsafe in ({"positive": None}, {"held_out": False}):
        with pytest.raises(sonoedge.Error, match="held_out=True"):
            export([member], table, path, **plain | unsafe)


def test_outputs_that_disagree_need_the_owners_choice_or_a_reference(images, cases):
    model = network(images, PILLOW)
    wanted, both = own(model, PILLOW, images), Then(model, lambda logits: (logits, logits / 3))
    settings = SETTINGS | {"compact": True}  # which tries no converter
    with pytest.raises(sonoedge.Error, match="output = 0"):
        check(Member(both, PILLOW), cases(), **settings)
    check(Member(both, PILLOW, output=1), cases(), **settings)
    check(Member(Then(model, lambda logits: (logits, logits.softmax(1))), PILLOW), cases(), **settings)
    check(Member(Then(model, lambda logits: (logits, logits.repeat(1, 4))), PILLOW), cases(), **settings)
    check(Member(both, PILLOW), cases(reference_bright=wanted), **settings)
    only_on_test = cases(split=["calibration"] * 12 + ["test"] * 12, reference_bright=[""] * 12 + [*wanted[12:]])
    assert "proven against the reference" in str(check(Member(both, PILLOW), only_on_test, **settings))


def test_a_reference_column_for_no_class_is_refused_by_name(images, cases):
    member, settings = Member(network(images, PILLOW), PILLOW), SETTINGS | {"compact": True}
    with pytest.raises(sonoedge.Error, match=r"reference_brigth.*reference_dark or reference_bright"):
        check(member, cases(reference_brigth=[0.5] * 24), **settings)
    check(member, cases(reference_standard=["biopsy"] * 24), **settings)


def test_a_view_may_be_given_by_its_name(images, cases):
    member, settings = Member(network(images, PILLOW), PILLOW), SETTINGS | {"compact": True}
    check(member, cases(view=["liver"] * 24), views=["liver"], **settings)
    for views, cause in ((["a", "b"], "one view"), ({"a": 1}, "Give views as a name"), (3, "Give views as a name")):
        with pytest.raises(sonoedge.Error, match=cause):
            check(member, cases(), views=views, **settings)


def test_a_check_with_little_time_still_finds_a_missing_file_and_a_wrong_reference(images, cases, monkeypatch):
    for limit in ("SCORING_SECONDS", "READING_SECONDS"):
        monkeypatch.setattr(f"sonoedge_export.workflows.check.{limit}", 1e-9)
    model, settings = network(images, PILLOW), SETTINGS | {"compact": True}
    split = ["train"] * 2 + ["calibration"] * 22
    table = cases(split=split, reference_bright=[""] * 14 + [*own(model, PILLOW, images)[14:]])
    report = str(check(Member(model, size=32, mean=MEAN, std=STD), table, **settings))
    assert "proven against the reference" in report
    assert "ran on 10 of the 22" in report
    with pytest.raises(sonoedge.Error, match="does not match"):
        check(Member(model, size=32, mean=0.3, std=STD), table, **settings)
    table.with_name("1.png").unlink()
    with pytest.raises(sonoedge.Error, match=r"1\.png"):
        check(Member(model, PILLOW), table, **settings)


class Residual(nn.Sequential):
    def forward(self, maps):
        return maps + 1e-4 * super().forward(maps)


def test_a_check_shows_the_converter_each_kind_of_step_but_not_each_layer(images, cases, monkeypatch):
    shown, convert = [], formats.convert
    monkeypatch.setattr(formats, "convert", lambda *given: shown.append(given[1].code) or convert(*given))
    model = network(images, PILLOW)
    for last in (nn.ReLU(inplace=True), nn.Hardswish(), *[nn.ReLU(inplace=True)] * 10):
        model[0].append(Residual(nn.Conv2d(8, 8, 1), last))
    check([Member(model, PILLOW)] * 3, cases(), **SETTINGS)
    assert "hardswish" in shown[0]
    assert shown[0].count("aten.conv2d") <= 4


def test_the_check_command_writes_nothing(images, cases, command, tmp_path):
    model = network(images, PILLOW)
    torch.export.save(torch.export.export(model, (PILLOW(images[0])[None],)), tmp_path / "a.pt2")
    cases(reference_bright=own(model, PILLOW, images))
    (tmp_path / "recipe.toml").write_text(f"""
        name = "checked"
        classes = {CLASSES}
        data = {{ cases = "cases.csv", held_out = true }}
        views.organ = {{ size = [32, 32], mean = {MEAN}, std = {STD} }}
        members = [{{ file = "a.pt2" }}]
    """)
    before = set(tmp_path.iterdir())
    done = command("export", "recipe.toml", "--check", "--formats", "onnx", "-o", "model.sono", cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    assert "proven against" in done.stdout
    assert "found nothing" in done.stdout
    assert set(tmp_path.iterdir()) == before


@pytest.mark.parametrize("ceil_mode", [True, False])
def test_a_converter_that_fails_names_any_ceil_mode_pooling(images, cases, monkeypatch, ceil_mode):
    monkeypatch.setattr("sonoedge_export.formats.onnx.convert", lambda *_: 1 / 0)
    model = network(images, PILLOW)
    model[0].append(nn.AvgPool2d(2, ceil_mode=ceil_mode))
    with pytest.raises(sonoedge.Error, match="cannot be converted to onnx") as refusal:
        check(Member(model, PILLOW), cases(), **SETTINGS)
    assert ("ceil_mode=True" in str(refusal.value)) == ceil_mode


def test_a_rerun_reuses_finished_work_but_never_stale_work(images, cases, tmp_path, monkeypatch):
    done, convert, quantization = [], formats.convert, repair.Quantization
    monkeypatch.setattr(formats, "convert", lambda *given: done.append(given[0]) or convert(*given))
    monkeypatch.setattr(repair, "Quantization", lambda *given: done.append("int8") or quantization(*given))
    model, table = Then(network(images, PILLOW), lambda logits: logits * 1.0), cases()

    def run(**changes):
        done.clear()
        settings = SETTINGS | {"precision": "int8", "gate": {"outcomes_changed": 0.2, "drift": 0.05}} | changes
        return export(Member(model, PILLOW), table, tmp_path / "a.sono", work=tmp_path / "work", **settings)

    first = run()
    assert done == ["int8", "onnx"]
    again = run(formats="onnx,tflite,coreml", version="2")
    assert done == ["tflite", "coreml"]
    assert again.bundle.graphs["onnx"] == first.bundle.graphs["onnx"]
    assert again.gate.int8_share == first.gate.int8_share > 0
    for name, redone in (("onnx-*", ["onnx"]), (reuse.GRAPH, ["int8", "onnx"])):
        (path,) = tmp_path.glob(f"work/*/{name}")
        path.write_bytes(path.read_bytes()[:999])
        run()
        assert done == redone
    model.step = lambda logits: logits * 1.5  # the same weights
    run()
    assert done == ["int8", "onnx"]


def test_a_kept_wrong_input_check_is_the_one_that_was_fitted(images, tmp_path, monkeypatch):
    for copies in ("RIGHT_COPIES", "MISFRAMED_COPIES"):
        monkeypatch.setattr(f"sonoedge_export.wrong_input.check.{copies}", (48, 4))
    crops = np.stack([image.resize((32, 24)) for image in images])
    fitted = reuse.kept_check(tmp_path, crops[:12], crops[12:], 0, True)
    monkeypatch.setattr(reuse, "fit_check", lambda *_: 1 / 0)
    levels = torch.rand(4, 3, 24, 32)
    assert torch.equal(reuse.kept_check(tmp_path, crops[:12], crops[12:], 0, True)(levels), fitted(levels))
    with pytest.raises(ZeroDivisionError):
        reuse.kept_check(tmp_path, crops[:12], crops[13:], 0, True)


@pytest.fixture
def unlabelled(tmp_path):
    """A folder of more images like the cases."""
    (folder := tmp_path / "more" / "any").mkdir(parents=True)
    random = np.random.default_rng(1)
    for row in range(20):
        levels = random.normal(100 + 30 * (row % 2), 35, (60, 70, 3)) * [1, 0.9, 0.7]
        Image.fromarray(levels.clip(0, 255).astype(np.uint8)).save(folder / f"{row}.png")
    return folder.parent


def test_unlabelled_images_set_the_int8_ranges_so_every_patient_calibrates(images, cases, unlabelled, capsys):
    settings = SETTINGS | {"precision": "int8", "unlabelled": unlabelled, "gate": {"outcomes_changed": 0.2}}
    report = export(Member(network(images, PILLOW), PILLOW), cases(), unlabelled.with_name("a.sono"), **settings)
    assert "Quantizing on 20 images" in capsys.readouterr().err
    assert report.gate.images == len(images)
    assert "20 unlabelled images" in report.bundle.card


@pytest.mark.parametrize("leak", ["file", "resaved", "mirrored", "folder", "patient"])
def test_unlabelled_images_may_not_be_held_out_ones(images, cases, unlabelled, leak):
    table = cases(split=["calibration"] * 20 + ["test"] * 4)
    if leak == "file":
        images[3].save(unlabelled / "other.png")
    elif leak == "resaved":
        images[22].save(unlabelled / "other.jpg", quality=95)
    elif leak == "mirrored":
        ImageOps.mirror(images[3]).save(unlabelled / "other.png")
    elif leak == "folder":
        (unlabelled / "any").rename(unlabelled / "p3")
    else:
        write_rows(unlabelled := unlabelled / "more.csv", [{"patient": "P3", "image": "any/0.png"}])
    settings = SETTINGS | {"precision": "int8", "unlabelled": unlabelled}
    with pytest.raises(sonoedge.Error, match=r"patient '[pP](3|22)'.* in (calibration|test)"):
        export(Member(network(images, PILLOW), PILLOW), table, table.with_name("a.sono"), **settings)
    if leak != "resaved":  # a check does not read the test split's crops
        with pytest.raises(sonoedge.Error, match=r"patient '[pP]3'"):
            check(Member(network(images, PILLOW), PILLOW), table, **settings)


@pytest.fixture
def student(tmp_path):
    (tmp_path / "net.py").write_text(
        "from torch import nn\n"
        "def build(outputs=2):\n"
        "    return nn.Sequential(nn.Conv2d(3, 4, 3), nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(4, outputs))"
    )
    return {"factory": tmp_path / "net.py:build", "learning_rate": 0.05, "augmentation": 0.2}


def test_a_check_tries_the_owners_student(images, cases, student):
    members = [Member(network(images, each), each) for each in (PILLOW, opencv)]
    with pytest.raises(sonoedge.Error, match="outputs"):
        check(members, cases(), **SETTINGS, compact=student | {"options": {"outputs": 6}})
    check(members, cases(), **SETTINGS, compact=student | {"options": {"outputs": 4}})


def test_a_student_is_reused_only_for_teachers_that_answer_alike(images, cases, student, tmp_path, capsys, monkeypatch):
    monkeypatch.setattr("sonoedge_export.workflows.export.Distillation.of", lambda *_: 1 / 0)  # to stop there
    model, table = Then(network(images, PILLOW), lambda logits: logits), cases()

    def resumes(transform=PILLOW):
        with pytest.raises(ZeroDivisionError):
            export(Member(model, transform), table, **SETTINGS, compact=student | {"epochs": 1}, work=tmp_path / "w")
        return "resuming" in capsys.readouterr().err

    assert [resumes(), resumes(), resumes(lambda image: PILLOW(image) * 2), resumes()] == [False, True, False, True]
    next(tmp_path.glob("w/*.progress")).write_bytes(b"PK")
    assert not resumes()
    model.step = lambda logits: logits * 3  # the same weights
    assert [resumes(), resumes()] == [False, True]


def test_a_student_learns_from_unlabelled_images_alone_and_from_teachers_that_resize_differently(
    images, cases, unlabelled, student, tmp_path
):
    transforms = [PILLOW, opencv, CROPPED]
    members = [Member(network(images, each), each) for each in transforms]
    student |= {"options": {"outputs": 6}, "epochs": 120}
    bundle = export(members, cases(), tmp_path / "a.sono", **SETTINGS, unlabelled=unlabelled, compact=student).bundle

    given = [sonoedge.Model(bundle).predict(image, "full").uncalibrated["bright"] for image in images]
    wanted = np.mean([own(member.model, member.transform, images) for member in members], 0)
    by_class = np.reshape(given - wanted, (-1, 2)).mean(0)  # it is too small to follow each image's noise
    assert np.abs(by_class).max() < 0.1
    assert not bundle.manifest.views["organ"].others
