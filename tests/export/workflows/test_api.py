"""A notebook's own models and transforms go in, and the bundle must give that notebook's probabilities."""

import cv2
import numpy as np
import pytest
import torch
from PIL import Image, ImageOps
from torch import nn
from torchvision import transforms as T

import sonoedge
from sonoedge.spreadsheet import write_rows
from sonoedge_export import Member, check, evaluate, export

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


def test_a_bundle_that_could_never_be_confident_is_refused(images, cases, tmp_path):
    with pytest.raises(sonoedge.Error, match="never be confident"):
        export([Member(network(images, PILLOW, 0), PILLOW)], cases(), tmp_path / "model.sono", **SETTINGS)
