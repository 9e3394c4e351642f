"""The wrong-input check, and how it is fitted to one bundle's organ."""

from collections.abc import Sequence

import numpy as np
import torch
from PIL import Image
from torch import Tensor, nn

from sonoedge.arrays import Pixels
from sonoedge_export.errors import CasesError
from sonoedge_export.simulate.tissue import make_tissue
from sonoedge_export.wrong_input.descriptor import FEATURES, Descriptor, Thumbnail
from sonoedge_export.wrong_input.framing import Framing, reframe
from sonoedge_export.wrong_input.planes import LinearScores, fit_planes
from sonoedge_export.wrong_input.pretrained import Pretrained
from sonoedge_export.wrong_input.vary import vary

MOST_IMAGES, COPY_SIDE, TISSUES = 2000, 60, 40
# Copies in all, and the most of each image.
RIGHT_COPIES, MISFRAMED_COPIES = (4000, 24), (2000, 8)
USABLE_SCORE = -0.5


class WrongInputCheck(nn.Module):
    """[batch, channel, height, width] levels from 0 to 1, to [batch, 4] scores.

    They are for something else, a box too tight, a box too loose, and a turned picture. Each is about -0.5 for a
    usable picture. If any is above 0 the picture is unusable, and the highest names the reason.
    """

    below: Tensor
    above: Tensor

    def __init__(
        self,
        size: tuple[int, int],
        descriptor: Descriptor,
        planes: LinearScores,
        wrong: Sequence[Framing],
        usable: Tensor,
    ) -> None:
        """The first planes are for the `wrong` framings. `usable` holds all the planes' scores for usable pictures."""
        super().__init__()
        self.thumbnail, self.descriptor = Thumbnail(*size), descriptor
        count, rows = len(wrong), torch.tensor(wrong) - 1
        # A framing with no plane keeps a constant score.
        weight, bias, means = torch.zeros(3, FEATURES), -torch.ones(3), -torch.ones(3)
        weight[rows], bias[rows], means[rows] = planes.weight[:count], planes.bias[:count], usable[:, :count].mean(0)
        # The last layers, so INT8 leaves them in float. It must: a wrong input scores outside every range measured.
        self.kinds, self.framings = _linear(planes.weight[count:], planes.bias[count:]), _linear(weight, bias)
        below = USABLE_SCORE / torch.cat([usable[:, count:].amax(1).mean()[None], means])
        self.register_buffer("below", below)
        # Above 0 the scores share one scale, so that they can be compared.
        self.register_buffer("above", below[0] - below)
        self.eval().requires_grad_(False)

    def forward(self, levels: Tensor) -> Tensor:
        features = self.descriptor(self.thumbnail(levels))
        odds = torch.cat([self.kinds(features).amax(1, keepdim=True), self.framings(features)], 1)
        return odds * self.below + odds.relu() * self.above


def fit_check(learning: Pixels, calibration: Pixels, seed: int = 0, boxed: bool = True) -> WrongInputCheck:
    """Both are [image, height, width, channel] tensors of the right organ.

    The weights come from `learning` and the threshold from `calibration`. If `learning` is empty, both come from
    `calibration`, in folds of consecutive rows: keep each patient's rows together. A view that is not `boxed` is never
    too tight or too loose.
    """
    if len(calibration) < (1 if len(learning) else 2):
        raise CasesError(f"The wrong-input check cannot be fitted on {len(calibration)} calibration images. Add more.")
    pretrained, random = Pretrained.read(), np.random.default_rng(seed)
    tissues = np.stack([make_tissue(random, (COPY_SIDE, COPY_SIDE)) for _ in range(TISSUES)])

    def describe(crops: list[Pixels], framing: Framing) -> Tensor:
        total, most = RIGHT_COPIES if framing is Framing.RIGHT else MISFRAMED_COPIES
        each = min(max(total // len(crops), 1), most)
        copies = [vary(random, reframe(random, crop, framing, tissues)) for crop in crops for _ in range(each)]
        return pretrained.descriptor.describe(np.stack(copies)[..., None]).view(-1, each, FEATURES)

    wrong = [Framing.TIGHT, Framing.LOOSE, Framing.TURNED] if boxed else [Framing.TURNED]
    own = _small_crops(learning if len(learning) else calibration, random)
    learnt = {framing: describe(own, framing) for framing in (Framing.RIGHT, *wrong)}
    held_out = describe(_small_crops(calibration, random), Framing.RIGHT) if len(learning) else None
    planes, usable = fit_planes(pretrained, learnt, held_out, seed)
    return WrongInputCheck(calibration.shape[1:3], pretrained.descriptor, planes, wrong, usable)


def _small_crops(tensors: Pixels, random: np.random.Generator) -> list[Pixels]:
    """In grey, and in their order."""
    size = min(tensors.shape[2], COPY_SIDE), min(tensors.shape[1], COPY_SIDE)
    rows = np.sort(random.permutation(len(tensors))[:MOST_IMAGES])
    images = (Image.fromarray(tensors[row] if tensors.shape[3] == 3 else tensors[row, :, :, 0]) for row in rows)
    return [np.asarray(image.convert("L").resize(size, Image.Resampling.BILINEAR)) for image in images]


def _linear(weight: Tensor, bias: Tensor) -> nn.Linear:
    layer = nn.Linear(FEATURES, len(bias), device="meta")
    layer.load_state_dict({"weight": weight.clone(), "bias": bias.clone()}, assign=True)
    return layer
