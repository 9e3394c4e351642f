"""Patches of a grid: sets of cells that touch by their sides."""

from collections.abc import Iterator

import numpy as np

from sonoedge.arrays import Flags, Floats, Ints

BLOCK = 4  # cells on a side


def flood(mask: Flags, seeds: Flags) -> Flags:
    """The cells of `mask` that are connected to a seed. It spreads along whole rows and columns in turn."""
    patch, count = seeds, -1
    directions = _number_runs(mask), _number_runs(mask.T).T
    while count != (count := int(np.count_nonzero(patch))):
        for runs in directions:
            reached = np.zeros(2 * mask.size, bool)
            reached[runs[patch & mask]] = True
            patch = mask & reached[runs]
    return patch


def all_patches(mask: Flags) -> Iterator[Flags]:
    while mask.any():
        seed = np.zeros(mask.shape, bool)
        seed.flat[mask.argmax()] = True
        patch = flood(mask, seed)
        mask = mask & ~patch
        yield patch


def surest_patch(logits: Floats) -> Flags:
    """The positive cells that are connected to the middle of the largest area of high logits."""
    capped = np.minimum(logits, 6)
    strips = capped.reshape(-1, BLOCK, capped.shape[1]).sum(1)
    blocks = sum((strips[:, start::BLOCK] for start in range(1, BLOCK)), strips[:, ::BLOCK])
    for _ in range(2):
        tall = np.concatenate([blocks[:1], blocks, blocks[-1:]])
        wide = np.concatenate([blocks[:, :1], blocks, blocks[:, -1:]], 1)
        blocks = blocks + tall[:-2] + tall[2:] + wide[:, :-2] + wide[:, 2:]
    row, column = divmod(int(blocks.argmax()), blocks.shape[1])
    seeds = np.zeros(logits.shape, bool)
    seeds[BLOCK * row : BLOCK * (row + 1), BLOCK * column : BLOCK * (column + 1)] = True
    return flood(logits > 0, seeds)


def _number_runs(mask: Flags) -> Ints:
    """The cells of each unbroken run in a row share a number that no other run has."""
    numbers: Ints = (~mask).cumsum(1) + np.arange(len(mask))[:, None] * (mask.shape[1] + 1)
    return numbers
