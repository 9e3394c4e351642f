import numpy as np
import pytest

from sonoedge.screen.patches import all_patches


def grown(cells):
    padded = np.pad(cells, 1)
    return cells | padded[:-2, 1:-1] | padded[2:, 1:-1] | padded[1:-1, :-2] | padded[1:-1, 2:]


@pytest.mark.parametrize("shape", [(1, 9), (9, 1), (12, 16), (30, 7)])
def test_the_patches_of_a_mask_are_connected_and_do_not_touch(shape):
    for mask in np.random.default_rng(0).random((10, *shape)) < 0.6:
        patches = list(all_patches(mask))
        assert np.array_equal(sum(patches, np.zeros(shape)), mask)
        for patch in patches:
            reached = np.zeros(shape, bool)
            reached.flat[patch.argmax()] = True
            for _ in range(patch.sum()):
                reached = grown(reached) & mask
            assert np.array_equal(reached, patch)
