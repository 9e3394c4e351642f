import argparse
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from torch import nn

from sonoedge_export.errors import RecipeError
from sonoedge_export.networks.checkpoint import load_weights, read_weights, save_weights


def network(outputs=2):
    return nn.Sequential(nn.Linear(3, 4), nn.BatchNorm1d(4), nn.Linear(4, outputs))


def loads_whole(source, path):
    target = network()
    load_weights(target, read_weights(path), path)
    return all(map(torch.equal, source.state_dict().values(), target.state_dict().values()))


@pytest.mark.parametrize(
    "wrap",
    [
        lambda weights: weights,
        lambda weights: {"state_dict": weights, "args": SimpleNamespace(output=Path("runs"))},
        lambda weights: {"state_dict": {f"module._orig_mod.{key}": value for key, value in weights.items()}},
        lambda weights: {"net": weights, "acc": np.float64(0.9), "epoch": 3, "history": np.arange(3.0)},
        lambda weights: {"model": weights, "optimizer": {"state": {}}, "args": argparse.Namespace(lr=0.1)},
    ],
)
def test_checkpoints_as_training_scripts_save_them(tmp_path, wrap):
    source = network()
    torch.save(wrap(source.state_dict()), tmp_path / "best")
    assert loads_whole(source, tmp_path / "best")


def test_safetensors(tmp_path):
    source = network()
    save_weights(source, tmp_path / "fold.safetensors")
    assert loads_whole(source, tmp_path / "fold.safetensors")


@pytest.mark.parametrize(
    ("contents", "cause"),
    [
        (network(), r"pickled module.*torch\.save\(model\.state_dict\(\)"),
        (network(3).state_dict(), r"2.weight is \(3, 4\), not \(2, 4\)"),
        (network()[:2].state_dict(), "lacks 2.weight"),
        ({"epoch": 3}, "holds epoch"),
    ],
)
def test_a_checkpoint_that_does_not_fit_is_refused(tmp_path, contents, cause):
    torch.save(contents, tmp_path / "best")
    with pytest.raises(RecipeError, match=cause):
        loads_whole(network(), tmp_path / "best")


def test_a_damaged_checkpoint_is_refused(tmp_path):
    (tmp_path / "best").write_text("not weights")
    with pytest.raises(RecipeError, match="damaged"):
        read_weights(tmp_path / "best")


def under(prefix, source):
    return {prefix + key: value for key, value in source.state_dict().items()}


@pytest.mark.parametrize(
    "wrap",
    [
        lambda source: {"state_dict": under("model.", source) | {"criterion.weight": torch.ones(2)}},
        lambda source: under("module.", source) | {"n_averaged": torch.tensor(3)},
        lambda source: {"ema": source.state_dict(), "epoch": 3},
    ],
)
def test_lightning_and_swa_checkpoints(tmp_path, wrap):
    torch.save(wrap(source := network()), tmp_path / "best")
    assert loads_whole(source, tmp_path / "best")


@pytest.mark.parametrize(
    "both",
    [
        lambda raw, ema: {"model": raw.state_dict(), "model_ema": ema.state_dict()},
        lambda raw, ema: {"state_dict": under("model.", raw) | under("model_ema.module.", ema)},
    ],
)
def test_the_owner_must_choose_between_raw_and_averaged_weights(tmp_path, both):
    sources = {"model": network(), "model_ema": network()}
    torch.save(both(*sources.values()), path := tmp_path / "best")
    with pytest.raises(RecipeError, match='entry = "model_ema"'):
        read_weights(path)
    for entry, source in sources.items():
        assert torch.equal(read_weights(path, entry=entry)["0.weight"], source[0].weight)


def test_keys_that_differ_are_shown_with_the_rename_that_mends_them(tmp_path):
    weights = {key.replace("2.", "head."): value for key, value in network().state_dict().items()}
    torch.save(weights, path := tmp_path / "best")
    with pytest.raises(RecipeError, match=r'lacks 2.weight.*has no head.weight.*rename = \{ "head." = "2." \}'):
        loads_whole(network(), path)
    load_weights(network(), read_weights(path, {"head.": "2."}), path)
