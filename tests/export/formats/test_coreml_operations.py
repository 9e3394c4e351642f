from itertools import product

import torch
from torch.nn import functional

from sonoedge_export.formats.coreml_operations import OPERATIONS


def test_pooling_is_pytorchs_with_any_padding_and_ceil_mode():
    for side, kernel, stride, pad, ceil, exclude in product((5, 6), (2, 3), (1, 2, 3), (0, 1), *[(False, True)] * 2):
        maps = torch.rand(1, 2, side, side + 2)
        given = OPERATIONS["avg_pool"](maps, [kernel] * 2, [stride] * 2, "custom", [pad] * 4, ceil, exclude)
        torch.testing.assert_close(given, functional.avg_pool2d(maps, kernel, stride, pad, ceil, not exclude))
        given = OPERATIONS["max_pool"](maps, [kernel] * 2, [stride] * 2, "custom", [pad] * 4, ceil)
        torch.testing.assert_close(given, functional.max_pool2d(maps, kernel, stride, pad, ceil_mode=ceil))
