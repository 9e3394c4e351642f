"""The wrong-input check, and how it is fitted to one bundle's organ."""

import numpy as np
from PIL import Image
from torch import Tensor, nn

from sonoedge.arrays import Pixels
from sonoedge_export.errors import CasesError
from sonoedge_export.wrong_input.descriptor import FEATURES, Descriptor, Thumbnail
from sonoedge_export.wrong_input.planes import Planes, fit_planes
from sonoedge_export.wrong_input.pretrained import Pretrained
from sonoedge_export.wrong_input.vary import vary

COPIES, MOST_COPIES_EACH, COPY_SIDE = 4000, 40, 60


class WrongInputCheck(nn.Module):
    """[batch, channel, height, width] levels from 0 to 1, to a [batch, 1] score. Above 0, the input is wrong."""

    def __init__(self, size: tuple[int, int], descriptor: Descriptor, planes: Planes) -> None:
        super().__init__()
        self.thumbnail, self.descriptor = Thumbnail(*size), descriptor
        # The last layer, so INT8 leaves it in float. It must: a wrong input's scores lie outside every range measured.
        self.planes = nn.Linear(FEATURES, len(planes.bias), device="meta")
        self.planes.load_state_dict({"weight": planes.weight.float(), "bias": planes.bias.float()}, assign=True)
        self.eval().requires_grad_(False)

    def forward(self, levels: Tensor) -> Tensor:
        scores: Tensor = self.planes(self.descriptor(self.thumbnail(levels)))
        return scores.amax(1, keepdim=True)


def fit_check(learning: Pixels, calibration: Pixels, seed: int = 0) -> WrongInputCheck:
    """Both are [image, height, width, channel] tensors of the right organ.

    The weights come from `learning` and the threshold from `calibration`. If `learning` is empty, both come from
    `calibration`, in folds of consecutive rows: keep each patient's rows together.
    """
    if len(calibration) < (1 if len(learning) else 2):
        raise CasesError(f"The wrong-input check cannot be fitted on {len(calibration)} calibration images. Add more.")
    pretrained, random = Pretrained.read(), np.random.default_rng(seed)
    learnt = _describe_copies(pretrained.descriptor, learning, random) if len(learning) else None
    held_out = _describe_copies(pretrained.descriptor, calibration, random)
    return WrongInputCheck(calibration.shape[1:3], pretrained.descriptor, fit_planes(pretrained, learnt, held_out))


def _describe_copies(descriptor: Descriptor, tensors: Pixels, random: np.random.Generator) -> Tensor:
    """[image, copy, feature]. Half the copies are mirrored, as hospitals hold the probe either way."""
    size = min(tensors.shape[2], COPY_SIDE), min(tensors.shape[1], COPY_SIDE)
    each = min(max(COPIES // len(tensors), 2), MOST_COPIES_EACH)
    copies = []
    for row in np.sort(random.permutation(len(tensors))[: COPIES // each]):
        image = Image.fromarray(tensors[row] if tensors.shape[3] == 3 else tensors[row, :, :, 0])
        crop = np.asarray(image.convert("L").resize(size, Image.Resampling.BILINEAR))
        copies += [vary(random, np.fliplr(crop).copy() if copy % 2 else crop) for copy in range(each)]
    return descriptor.describe(np.stack(copies)[..., None]).view(-1, each, FEATURES)
