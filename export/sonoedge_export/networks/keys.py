"""Matching a checkpoint's keys to a network's."""

import json
import re
from collections.abc import Mapping
from itertools import takewhile

from torch import Tensor

PREFIXES = ("module.", "_orig_mod.", "features.")
# What a training loop keeps beside a network. Any other spare key may be a layer that would be lost.
STRAY = re.compile(
    r"(^|\.)(n_averaged|total_ops|total_params|position_ids|class_weights?|pos_weight)$"
    r"|^(\w+_)?(criterion|loss|metrics?|acc|accuracy|auroc)(_\w+)?\."
)
Weights = Mapping[str, Tensor]


def renamed(weights: Weights, rename: Mapping[str, str]) -> dict[str, Tensor]:
    """`rename` gives the starts of keys, and what to put in their place. The longest that fits is used."""

    def new(key: str) -> str:
        start = max(filter(key.startswith, rename), key=len, default=None)
        return key if start is None else rename[start] + key.removeprefix(start)

    return {new(key): tensor for key, tensor in weights.items()}


def without_prefixes(weights: Weights) -> dict[str, Tensor]:
    """DataParallel, torch.compile and a wrapping module each put a prefix on every key."""
    for prefix in PREFIXES:
        if weights and all(key.startswith(prefix) for key in weights):
            return without_prefixes({key.removeprefix(prefix): tensor for key, tensor in weights.items()})
    return dict(weights)


def aligned(weights: Weights, own: Weights) -> dict[str, Tensor]:
    """Without stray keys, and without a start that all the others share, such as Lightning's `model.`, if that fits."""
    kept = {key: tensor for key, tensor in weights.items() if key in own or not STRAY.search(key)}
    shorter = kept
    while not shorter.keys() <= own.keys():
        if len({key.partition(".")[0] for key in shorter}) > 1 or not all("." in key for key in shorter):
            return kept
        shorter = {key.partition(".")[2]: tensor for key, tensor in shorter.items()}
    return shorter


def mismatches(weights: Weights, own: Weights) -> list[str]:
    lacking, spare = _only_in(own, weights), [key for key in weights if key not in own]
    shapes = [
        f"{key} is {tuple(tensor.shape)}, not {tuple(own[key].shape)}"
        for key, tensor in weights.items()
        if key in own and tensor.shape != own[key].shape
    ]
    sides = (("it lacks ", lacking), ("the network has no ", spare), ("", shapes))
    return [words + _some(keys) for words, keys in sides if keys]


def mending(weights: Weights, own: Weights) -> str | None:
    """A `rename` under which every key and shape fits, in TOML."""
    lacking, spare = _only_in(own, weights), _only_in(weights, own)
    for theirs, ours in ((spare, lacking), (sorted(spare), sorted(lacking))):  # safetensors sorts its keys
        rename = {}
        for old, new in zip(theirs, ours, strict=False):
            endings = zip(old.split(".")[:0:-1], new.split(".")[:0:-1], strict=False)
            shared = len(list(takewhile(lambda words: words[0] == words[1], endings)))
            rename[_start(old, shared)] = _start(new, shared)
        if rename and not mismatches(renamed(weights, rename), own):
            return "{ " + ", ".join(f"{json.dumps(old)} = {json.dumps(new)}" for old, new in rename.items()) + " }"
    return None


def _start(key: str, dropped: int) -> str:
    return key.rsplit(".", dropped)[0] + "." if dropped else key


def _only_in(these: Weights, those: Weights) -> list[str]:
    return [key for key in these if key not in those and not key.endswith("num_batches_tracked")]


def _some(items: list[str]) -> str:
    return ", ".join(items[:3]) + (f" and {len(items) - 3} more" if len(items) > 3 else "")
