import gzip
import re
import zipfile

import numpy as np
import pytest
import safetensors.torch
import timm
import torch
import torchvision
import transformers
from PIL import Image
from torch import nn

from sonoedge_export import Member
from sonoedge_export.errors import RecipeError
from sonoedge_export.networks.member import MemberNetwork
from sonoedge_export.networks.sources import from_member

pytestmark = pytest.mark.filterwarnings("ignore::FutureWarning", "ignore::DeprecationWarning")
CROPS = [Image.fromarray(np.random.default_rng(0).integers(0, 255, (50, 60), np.uint8))]
PLAIN = {"size": 32, "mean": [0.5] * 3, "std": [0.5] * 3}
IMAGES = torch.randn(2, 3, 32, 32, generator=torch.Generator().manual_seed(0))


def read(model, **settings):
    network, source = from_member(Member(model, **settings), ["well", "ill"], CROPS)
    return MemberNetwork(network, [IMAGES], 2, output=source.output).requires_grad_(False), source


def gives(member, wanted):
    return torch.allclose(member.logits([IMAGES])[:, 0], wanted, atol=1e-4)


def vit():
    return timm.models.VisionTransformer(32, 8, num_classes=2, embed_dim=16, depth=2, num_heads=2).eval()


def swin():
    settings = {"embed_dim": 8, "depths": (1, 1), "num_heads": (1, 2), "window_size": 4}
    return timm.models.SwinTransformer(32, 4, num_classes=2, **settings).eval()


@pytest.mark.parametrize("build", [vit, lambda: timm.create_model("test_efficientnet", num_classes=2).eval()])
def test_an_onnx_file_with_a_free_batch_size(build, tmp_path):
    model = build()
    options = {"dynamo": False, "input_names": ["x"], "dynamic_axes": {"x": {0: "batch"}}}
    torch.onnx.export(model, (IMAGES,), tmp_path / "model", **options)
    assert gives(read(tmp_path / "model", **PLAIN)[0], model(IMAGES))


def test_a_hugging_face_folder_brings_its_own_preprocessing_and_class_order(tmp_path):
    config = transformers.ResNetConfig(embedding_size=8, hidden_sizes=[8], depths=[1], id2label={0: "well", 1: "ill"})
    model = transformers.ResNetForImageClassification(config).eval()
    model.save_pretrained(tmp_path)
    transformers.ViTImageProcessor(size={"height": 32, "width": 32}).save_pretrained(tmp_path)
    member, source = read(tmp_path)
    assert gives(member, model(IMAGES).logits)
    assert source.views[0].summary == "32x32, stretch, bilinear, RGB, mean 0.5 0.5 0.5, std 0.5 0.5 0.5"
    with pytest.raises(RecipeError, match="order well, ill"):
        from_member(Member(tmp_path), ["ill", "well"], CROPS)


def test_a_torchvision_name_with_a_checkpoint(tmp_path):
    model = torchvision.models.shufflenet_v2_x0_5(num_classes=2).eval()
    torch.save(model.state_dict(), tmp_path / "best.pt")
    assert gives(read("torchvision:shufflenet_v2_x0_5", checkpoint=tmp_path / "best.pt", **PLAIN)[0], model(IMAGES))


def test_the_logits_are_found_among_several_outputs():
    class Both(nn.Conv2d):
        def forward(self, images):
            return images.mean((2, 3)), super().forward(images).mean((2, 3))

    model = Both(3, 2, 3)
    assert gives(read(model, **PLAIN)[0], model(IMAGES)[1])


@pytest.mark.parametrize(
    ("save", "cause"),
    [
        (lambda path: torch.jit.script(nn.ReLU()).save(path), "TorchScript.*torch.jit.load"),
        (lambda path: path.write_bytes(b"\x1c\0\0\0TFL3\0\0"), "TFLite.*tf2onnx"),
        (lambda path: path.write_bytes(b"\x89HDF\r\n\x1a\n\0"), "HDF5.*model.keras"),
        (lambda path: torch.save({"a": IMAGES}, path, pickle_protocol=4), "protocol 4.*torch.save"),
        (lambda path: torch.save({"a": IMAGES}, path), "weights alone"),
        (lambda path: path.write_bytes(gzip.compress(b"weights")), "archive.*Unpack"),
        (lambda path: zipfile.ZipFile(path, "w").writestr("best.pt", ""), "archive.*Unpack"),
        (lambda path: path.write_text("version https://git-lfs.github.com/spec/v1"), "git lfs pull"),
        (lambda path: safetensors.torch.save_file({"a": IMAGES}, path), "weights alone"),
        (lambda path: (path / "model.weights.h5").mkdir(parents=True), "Keras.*folder.*model.keras"),
        (lambda path: (path / "saved_model.pb").mkdir(parents=True), "SavedModel.*tf2onnx"),
        (lambda path: path.write_bytes(b"\x08\x09\xff"), "Cannot read"),
    ],
)
def test_a_file_that_cannot_be_taken_is_named(save, cause, tmp_path):
    save(tmp_path / "model")
    with pytest.raises(RecipeError, match=cause):
        read(tmp_path / "model", **PLAIN)


@pytest.mark.parametrize(
    "save",
    [
        lambda model, path: torch.jit.script(model).save(path),
        lambda model, path: torch.save(model.state_dict(), path, pickle_protocol=4),
    ],
)
def test_the_lines_that_convert_a_file_work(save, tmp_path, monkeypatch):
    def build():
        return nn.Sequential(nn.Conv2d(3, 2, 3), nn.AdaptiveAvgPool2d(1), nn.Flatten())

    monkeypatch.chdir(tmp_path)
    save(model := build(), "best.pt")
    with pytest.raises(RecipeError) as refusal:
        read(build(), checkpoint="best.pt", **PLAIN)
    exec(re.search(r'torch\.save\(.*"weights.pt"\)', str(refusal.value))[0], {"torch": torch})
    assert gives(read(build(), checkpoint="weights.pt", **PLAIN)[0], model(IMAGES))


@pytest.mark.parametrize("channels", [1, 3])
def test_one_mean_and_std_serve_every_channel(channels):
    _, source = from_member(Member(nn.Conv2d(channels, 2, 3), size=32, mean=0.5, std=0.2), ["well", "ill"], CROPS)
    assert (source.views[0].mean, source.views[0].std) == ([0.5] * channels, [0.2] * channels)


@pytest.mark.parametrize("output", [1, "main"])
def test_the_owner_may_choose_among_a_files_outputs(output, tmp_path):
    class Both(nn.Conv2d):
        def forward(self, images):
            logits = super().forward(images).mean((2, 3))
            return {"aux": -logits, "main": logits}

    model = Both(3, 2, 3).eval()
    torch.onnx.export(model, (IMAGES[:1],), tmp_path / "a.onnx", output_names=["aux", "main"], dynamo=False)
    torch.export.save(torch.export.export(model, (IMAGES[:1],)), tmp_path / "a.pt2")
    for given in (model, tmp_path / "a.onnx", tmp_path / "a.pt2"):
        assert gives(read(given, output=output, **PLAIN)[0], model(IMAGES)["main"])


def test_the_hash_of_an_onnx_file_covers_the_weights_beside_it(tmp_path):
    model, digests = nn.Sequential(nn.Conv2d(3, 2, 9), nn.AdaptiveAvgPool2d(1), nn.Flatten()).eval(), set()
    for _ in range(2):
        nn.init.normal_(model[0].weight)
        torch.onnx.export(model, (IMAGES[:1],), tmp_path / "a.onnx", external_data=True)
        digests.add(read(tmp_path / "a.onnx", **PLAIN)[1].sha256)
    assert len(digests) == 2


def test_a_module_that_holds_its_last_map_is_copied():
    class Keeping(nn.Conv2d):
        def forward(self, images):
            self.maps = [super().forward(images)]
            return self.maps[0].mean((2, 3))

    wanted = (model := Keeping(3, 2, 3))(IMAGES)
    assert gives(read(model, **PLAIN)[0], wanted)


def test_a_name_that_does_not_settle_the_network_is_refused(tmp_path):
    torch.save(nn.Conv2d(3, 2, 3).state_dict(), tmp_path / "best.pt")
    with pytest.raises(RecipeError, match="transform_input"):
        read("torchvision:inception_v3", checkpoint=tmp_path / "best.pt", **PLAIN)


def heatmap(model):
    member, _ = read(model, **PLAIN)
    member.fit_heatmaps([IMAGES], [])
    return member([IMAGES])[1][0]


def test_a_vision_transformer_has_no_heatmap():
    assert heatmap(vit()).shape == (2, 2, 1, 1)


def test_swins_heatmap_is_its_class_activation_map():
    model = swin()
    wanted = torch.einsum("bhwc,kc->bkhw", model.forward_features(IMAGES), model.head.fc.weight)
    assert torch.allclose(heatmap(model), wanted, atol=1e-5)
