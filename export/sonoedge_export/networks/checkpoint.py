"""Loading weights without running any code from the file, and never in part."""

import argparse
import re
from collections.abc import Mapping
from pathlib import Path, PurePosixPath, PureWindowsPath
from types import SimpleNamespace
from typing import Any

import numpy as np
import safetensors.torch
import torch
from torch import Tensor, nn

from sonoedge.files import write_whole
from sonoedge_export.errors import RecipeError
from sonoedge_export.networks import file_kinds, keys

WRAPPERS = ("state_dict", "model_state_dict", "model", "net")
AVERAGED = re.compile(r"(?i:(^|_)(ema|swa|averaged?)($|_))|^current_model_state$")  # the last is Lightning's raw copy

_scalar, _array = np.float64().__reduce__()[0], np.empty(0).__reduce__()[0]
# What training scripts save beside the weights: an accuracy, a history, the command's arguments.
HARMLESS: list[Any] = [
    argparse.Namespace,
    SimpleNamespace,
    (PurePosixPath, "pathlib.PosixPath"),
    (PureWindowsPath, "pathlib.WindowsPath"),
    np.ndarray,
    np.dtype,
    _scalar,
    _array,
    (_scalar, "numpy.core.multiarray.scalar"),  # their names before NumPy 2
    (_array, "numpy.core.multiarray._reconstruct"),
    *{type(np.dtype(code)) for code in "?bhilqBHILQefd"},
]


def save_weights(network: nn.Module, path: Path, preprocessing: str = "") -> None:
    # Copies, since safetensors refuses a tensor that has two names, as an encoder shared by two views does.
    weights = {name: tensor.cpu().contiguous().clone() for name, tensor in network.state_dict().items()}
    with write_whole(path) as file:
        file.write(safetensors.torch.save(weights, {"preprocessing": preprocessing} if preprocessing else None))


def saved_preprocessing(path: Path) -> str | None:
    """What `train` noted in a checkpoint."""
    if not file_kinds.is_safetensors(path):
        return None
    with safetensors.safe_open(path, "pt") as file:
        return (file.metadata() or {}).get("preprocessing")


def read_weights(path: Path, rename: Mapping[str, str] | None = None, entry: str | None = None) -> dict[str, Tensor]:
    """`entry` picks one of several sets of weights, by its key or by the start of its keys."""
    contents, wanted = _read(path), entry
    while isinstance(contents, Mapping):
        sets = _sets_in(contents)
        averaged, usual = [name for name in sets if AVERAGED.search(name)], [name for name in WRAPPERS if name in sets]
        if wanted in sets:
            contents, wanted = sets[wanted], None
        elif averaged and len(sets) > 1:
            raise RecipeError(
                f"{path} holds both raw and averaged (EMA or SWA) weights, under {' and '.join(sets)}. "
                f'Say which you validated, as in entry = "{averaged[0]}".'
            )
        elif usual or averaged:
            contents = sets[(usual or averaged)[0]]
        else:
            break
    if not (isinstance(contents, Mapping) and contents and all(map(torch.is_tensor, contents.values()))):
        found = ", ".join(map(str, list(contents)[:6])) if isinstance(contents, Mapping) else type(contents).__name__
        raise RecipeError(
            f"{path} holds {found}. Expected weights, alone or under one of: {', '.join(WRAPPERS)}. "
            "Name another key with entry."
        )
    if wanted:
        raise RecipeError(f"{path} has no weights under {wanted!r}. Check entry.")
    return keys.renamed(keys.without_prefixes(contents), rename or {})


def load_weights(network: nn.Module, weights: Mapping[str, Tensor], path: Path) -> None:
    own = keys.without_prefixes(state := network.state_dict())
    names, weights = dict(zip(own, state, strict=True)), keys.aligned(weights, own)
    if problems := keys.mismatches(weights, own):
        rename = keys.mending(weights, own)
        remedy = f"If they are the same layers, add rename = {rename}" if rename else "Check which network it is for"
        raise RecipeError(f"{path} does not fit the network: {'; '.join(problems)}. {remedy}.")
    network.load_state_dict({names[key]: tensor for key, tensor in weights.items()}, strict=False)


def _sets_in(contents: Mapping[Any, Any]) -> dict[str, Mapping[Any, Any]]:
    """Each set of weights that it holds: under a key, or under a first word where an averaged twin lies beside it."""
    if not all(map(torch.is_tensor, contents.values())):
        return {str(name): value for name, value in contents.items() if _holds_weights(value)}
    groups: dict[str, dict[str, Tensor]] = {}
    for key, tensor in contents.items():
        first, _, rest = str(key).partition(".")
        groups.setdefault(first, {})[rest] = tensor

    def shapes(group: Mapping[str, Tensor]) -> set[object]:
        return {tensor.shape for tensor in group.values() if tensor.ndim > 1}

    twins = [shapes(group) for name, group in groups.items() if AVERAGED.search(name) and shapes(group)]
    sets: dict[str, Mapping[Any, Any]] = {name: group for name, group in groups.items() if shapes(group) in twins}
    return sets if len(sets) > 1 else {}


def _holds_weights(value: Any) -> bool:
    """An optimiser's tensors lie under numbers, so they do not count."""
    if not isinstance(value, Mapping):
        return False
    parts = (part for name, part in value.items() if isinstance(name, str))
    return any(torch.is_tensor(part) or _holds_weights(part) or _is_tensor_list(part) for part in parts)


def _is_tensor_list(value: Any) -> bool:
    return isinstance(value, list) and any(map(torch.is_tensor, value))


def _read(path: Path) -> Any:
    if not path.is_file():
        raise RecipeError(f"The checkpoint {path} does not exist. Paths are relative to the recipe.")
    if kind := file_kinds.kind_of(path):
        raise RecipeError(file_kinds.advice(path, kind))
    try:
        if file_kinds.is_safetensors(path):
            return safetensors.torch.load_file(path)
        with torch.serialization.safe_globals(HARMLESS), path.open("rb") as file:  # a path would go by its suffix
            return torch.load(file, map_location="cpu", weights_only=True)
    except Exception as error:  # a damaged pickle can fail in any way
        if refused := re.search(r"GLOBAL (\S+)", str(error)):
            raise RecipeError(
                f"{path} holds a pickled module or other object ({refused[1]}), which is unsafe to load. If you trust "
                f'it, save its weights alone: model = torch.load("{path.name}", weights_only=False); '
                'torch.save(model.state_dict(), "weights.pt") (from a dictionary, save the entry with the weights). '
                "If pickle.dump wrote it, read it with pickle.load."
            ) from error
        raise RecipeError(f"{path} is damaged, or is not a PyTorch or safetensors checkpoint.") from error
