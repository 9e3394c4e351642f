"""Anyone's network, made to give logits and a class activation map."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

import torch
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

from sonoedge_export.errors import RecipeError
from sonoedge_export.networks.heatmaps import Layouts, last_map, watching
from sonoedge_export.networks.outputs import Output, chosen, name_one

ONLY_CLASSIFIERS = "sonoedge exports classifiers that pick one class: not multi-label, segmentation or regression."
LOG_FLOOR = 1e-7  # about the least that FP16 holds
# What a network may still do to a probability: copy, reshape or pick it, pool several, or take it from 1.
COPYING = (
    "Clone|ToCopy|Alias|View|UnsafeView|ReshapeAlias|Squeeze|Unsqueeze|T|Transpose|Permute|Expand|Repeat"
    "|Select|Slice|Index|IndexSelect|Gather|Split|SplitWithSizes|Unbind|Stack|Cat|Flip|NanToNum|Where"
)
PASSING = f"{COPYING}|Mean|Sum|Max|Maximum|Amax|Min|Minimum|Amin|Median|Add|Sub|Rsub|Neg|Mul|Div|Reciprocal|Clamp"
SQUASHING = "Sigmoid|Hardsigmoid|Softmax|Exp"  # Exp is in those written by hand
NOT_A_LAYER = r"(?!Addmm|Mm|Bmm|Mv|Dot|Linear|Convolution|Logit)\w+?"


class _AnyLayout(TorchFunctionMode):
    """Maps run channels last here, which is faster. `view` cannot flatten those, and `reshape` gives the same."""

    def __torch_function__(self, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        return (Tensor.reshape if function is Tensor.view else function)(*args, **(kwargs or {}))


class _Inference(_AnyLayout):
    """`eval` reaches neither into a saved graph nor to a module that the network does not own."""

    def __torch_function__(self, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        training = (kwargs or {}).get("training", args[5] if len(args) > 5 else False)
        # Without a running variance it standardises a kernel, as in NFNet.
        if training is True and "batch_norm" in getattr(function, "__name__", "") and args[:5][-1] is not None:
            raise RecipeError(
                "The network's batch normalisation is in training mode, so it would go by each image's own "
                "statistics. Call eval() before saving a graph, and on any module that the network calls."
            )
        return super().__torch_function__(function, types, args, kwargs)


class MemberNetwork(nn.Module):
    """Wraps one network. A compact student is a single one with a head for each teacher.

    `inputs` are the normalised images, one for each view, and then any clinical values.
    """

    def __init__(
        self, network: nn.Module, probe: Sequence[Tensor], classes: int, heads: int = 1, output: Output = None
    ) -> None:
        """The network's last step is told from what it makes of `probe`."""
        super().__init__()
        self.network = network
        self.classes, self.heads, self.output = classes, heads, output
        self.guessed = False  # several outputs that disagree could be the scores, and it gives the first
        self.watched: list[str] = []
        self.picks: list[int | None] = [None for given in probe if given.ndim == 4]  # each view's place in those maps
        self.channels_last: set[int] = set()  # the views whose map is [batch, row, column, channel]
        self.channel_weights = nn.ParameterDict()
        scores = self._try(probe)
        self.ending = _find_ending(scores)
        self.width = scores.numel() // (len(probe[0]) * heads)
        # Saturated sigmoids may add up to 1, as a softmax does.
        if self.width > 1 and (self.ending == "sigmoid" or _comes_from(scores.grad_fn, "Sigmoid", COPYING)):
            raise RecipeError(
                f"The network ends in several sigmoid outputs, so it is multi-label. {ONLY_CLASSIFIERS} "
                "To ship one of its labels, make it return that output alone."
            )

    def logits(self, inputs: Sequence[Tensor]) -> Tensor:
        """[batch, head, class], whatever the network ends in."""
        with _AnyLayout():
            output = self._scores(self.network(*inputs), len(inputs[0]))[0].reshape(len(inputs[0]), self.heads, -1)
        if self.ending == "softmax":
            output = output.clamp(min=LOG_FLOOR).log()
        elif self.ending == "sigmoid":
            output = output.clamp(min=LOG_FLOOR).log() - (1 - output).clamp(min=LOG_FLOOR).log()
        logits: Tensor = torch.cat([output * -0.5, output * 0.5], 2) if output.shape[2] == 1 else output
        return logits

    def forward(self, inputs: Sequence[Tensor]) -> tuple[Tensor, list[Tensor]]:
        """Logits, and for each view a [batch, class, rows, columns] map, which is 1x1 if it has no feature map."""
        with watching(self.network, self.watched) as maps:
            logits = self.logits(inputs)
        return logits, [
            logits.mean(1)[:, :, None, None]
            if pick is None
            else nn.functional.conv2d(
                maps[pick].arranged(view in self.channels_last), self.channel_weights[f"view{view}"]
            )
            for view, pick in enumerate(self.picks)
        ]

    def fit_heatmaps(self, inputs: Sequence[Tensor], features: Sequence[str]) -> None:
        """Fix Grad-CAM's channel weights at their mean over `inputs`, so that no gradient runs on the device.

        Where the network ends in average pooling and a linear layer they never vary, and this is exact.
        """
        names = [name for name, _ in self.network.named_modules()]
        if unknown := [name for name in features if name not in names]:
            children = ", ".join(name for name, _ in self.network.named_children())
            raise RecipeError(f"network.features names {unknown[0]!r}, which is no module. Some are: {children}.")
        fits = []
        for row in range(len(inputs[0])):  # one at a time, as on the device
            given = [each[row : row + 1] for each in inputs]
            images = [image.clone().requires_grad_() for image in given[: len(self.picks)]]
            with torch.enable_grad(), watching(self.network, features or names) as maps:
                with Layouts(images, maps) as layouts:
                    logits = self.logits([*images, *given[len(images) :]]).mean(1)
                fits.append({view: last_map(layouts, logits, images, view) for view in range(len(images))})
        found = {view: last for view, last in fits[0].items() if last}
        if features and not found:
            raise RecipeError(f"network.features: {features[0]} gives no map of rows and columns that is of use.")
        self.watched = list(dict.fromkeys(maps[last.place].module for last in found.values()))
        self.channels_last = {view for view, last in found.items() if last.channels_last}
        for view, last in found.items():
            self.picks[view] = sum(earlier.module in self.watched for earlier in maps[: last.place])
            weights = torch.stack([each.weights for fit in fits if (each := fit[view])]).mean(0)
            self.channel_weights[f"view{view}"] = nn.Parameter(weights, requires_grad=False)

    def _scores(self, output: Any, batch: int) -> list[Tensor]:
        """The outputs that have a score for each class. Only a sequence has a first, so a dictionary may have one."""
        output = chosen(output, self.output)
        parts = output.values() if isinstance(output, Mapping) else output if isinstance(output, Sequence) else [output]
        tensors = [part for part in parts if isinstance(part, Tensor) and part.is_floating_point()]
        if not tensors:
            raise RecipeError(f"The network returns a {type(output).__name__}. Make it return the logits.")
        for width in (self.classes, 1) if self.classes == 2 else (self.classes,):
            fitting = [tensor for tensor in tensors if tensor.numel() == batch * self.heads * width]
            if len(fitting) > 1 and isinstance(output, Mapping):
                raise RecipeError(name_one(output))
            if fitting:
                return fitting
        shape = tuple(tensors[0].shape[1:])
        if len(shape) > 1 and min(shape[-2:]) > 1:
            raise RecipeError(f"The network gives a map of {shape}, as segmentation does. {ONLY_CLASSIFIERS}")
        width = tensors[0].numel() // (batch * self.heads)
        raise RecipeError(f"The network has {width} outputs, but there are {self.classes} classes. {ONLY_CLASSIFIERS}")

    def _try(self, probe: Sequence[Tensor]) -> Tensor:
        try:
            with torch.enable_grad(), _Inference():
                outputs = [self.network.eval()(*(each.clone().requires_grad_() for each in probe)) for _ in range(2)]
        except RecipeError:
            raise
        except Exception as error:  # the user's own code can fail in any way
            raise RecipeError(
                f"The network cannot take {', '.join(str(tuple(given.shape[1:])) for given in probe)}: {error}. "
                "It gets an image for each view, then any clinical values. Check each view's size, and that mean "
                "and std have a number for each channel."
            ) from error
        (output, *others), (again, *_) = (self._scores(each, len(probe[0])) for each in outputs)
        self.guessed = not all(_agree(output, other) for other in others)
        if not torch.allclose(output, again, atol=1e-5, equal_nan=True):
            raise RecipeError(
                "The network gives two answers for one image, so dropout or other noise is left on. Give F.dropout "
                "training=self.training, and call eval() before saving a graph."
            )
        return output


def _agree(first: Tensor, second: Tensor) -> bool:
    """As logits and their own probabilities do."""
    first, second = (each.detach().reshape(len(first), -1) for each in (first, second))
    return any(
        torch.allclose(form, other, atol=1e-5)
        for one, other in ((first, second), (second, first))
        for form in (one, *((one.softmax(1), one.log_softmax(1)) if one.shape[1] > 1 else (one.sigmoid(),)))
    )


def _find_ending(output: Tensor) -> str:
    rows = output.detach().reshape(len(output), -1)
    shares, squashed = ((rows >= 0) & (rows <= 1)).all(), _comes_from(output.grad_fn, SQUASHING, PASSING)
    if shares and rows.shape[1] > 1 and ((rows.sum(1) - 1).abs() < 1e-4).all():
        return "softmax"
    if squashed and not shares:
        raise RecipeError("The network scales or adds up its probabilities. Make it return them from 0 to 1.")
    # The logs of all the classes' probabilities serve as logits. The log of one does not.
    changed = not squashed and _comes_from(output.grad_fn, f"{SQUASHING}|LogSigmoid|LogSoftmax", NOT_A_LAYER)
    if changed and (shares or rows.shape[1] == 1):
        raise RecipeError(
            "The network changes its probability after the sigmoid or softmax, so export cannot tell what its "
            "output means. Make it return the logit, or the probability as it is."
        )
    if shares and not output.requires_grad:
        raise RecipeError(
            "The network's output has no gradient, so export cannot tell whether it is a logit or a probability. "
            "Take no_grad, detach and any threshold out of its forward."
        )
    return "sigmoid" if squashed else "logits"


def _comes_from(step: Any, origins: str, through: str) -> bool:
    """Whether every path back from this autograd step meets one of the `origins`, passing only `through` those."""
    name = step.name() if step else ""
    if re.match(f"({origins})Backward", name):
        return True
    passing = bool(re.match(f"({through})Backward", name))
    return passing and all(_comes_from(source, origins, through) for source, _ in step.next_functions if source)
