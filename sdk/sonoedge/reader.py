"""From an input to the regions that one view reads: one of a still, and the best frames of a clip."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace

import numpy as np
from PIL import Image

from sonoedge import quality
from sonoedge.backends import Runner
from sonoedge.cutter import Cutter, Region
from sonoedge.errors import InputError
from sonoedge.inputs import clip
from sonoedge.inputs.exam import Marked
from sonoedge.manifest import Manifest, View
from sonoedge.organ import OrganLocator
from sonoedge.preprocess import Roi
from sonoedge.region import extract
from sonoedge.screen.follower import Follower, glance
from sonoedge.shortlist import Shortlist
from sonoedge.sweep import Sweep

MAX_PASSED = 3  # frames in a row
ALIKE = 24  # grey levels, in each part of the frame


@dataclass(frozen=True)
class Reader:
    view: View
    backend: str | None = None
    threads: int | None = None
    locator: OrganLocator | None = None
    vet: Callable[[Region], Region] | None = None  # adds the faults that only the model sees, such as a wrong organ

    def regions(self, marked: Marked, source: str | None = None) -> list[Region]:
        name, given, roi = marked
        try:
            if not clip.is_clip(given, name):
                return [extract(marked, self.view, source, self.backend, self.threads, self.locator)]
            return self._best(clip.frames(given, name), self.sweep(roi, name, source))
        except MemoryError:
            raise InputError(f"{name} is too large for this device's memory. Shrink it first.") from None

    def sweep(self, roi: Roi | None, name: str, source: str | None) -> Sweep:
        cutter = Cutter(self.view, self.locator, True, self.backend, self.threads)
        return Sweep(cutter, roi, name, source, Follower(source, self.backend, self.threads))

    def _best(self, frames: Iterable[Image.Image], sweep: Sweep) -> list[Region]:
        """Neighbouring frames are much alike, so those that look like a poor one need not all be ranked."""
        shortlist, poor, ranked = Shortlist(self.view.frames, self.vetted), None, 0
        for index, frame in enumerate(frames):
            if poor is not None and index - ranked <= MAX_PASSED and np.abs(glance(frame) - poor).max() < ALIKE:
                shortlist.pass_over()
                continue
            promising = shortlist.add(sweep.draft(frame), index)
            poor, ranked = glance(frame) if sweep.is_slow and not promising else None, index
        return shortlist.best()

    def vetted(self, region: Region) -> Region:
        seen = region.faults or region.strangeness is not None
        return region if seen or self.vet is None else self.vet(region)


def vet_with(run: Runner, manifest: Manifest, view: str) -> Callable[[Region], Region]:
    """Asks the graph about one view's region. The check of each view needs no other input, so those are zero."""
    index, count = list(manifest.views).index(view), manifest.clinical_width

    def vet(region: Region) -> Region:
        images = [np.zeros((1, each.height, each.width, each.channels), np.uint8) for each in manifest.views.values()]
        images[index] = region.tensor[None]
        values = [np.zeros((1, count), np.float32)] if count else []
        outputs = run(*images, *values)
        faults, score = quality.output_faults(outputs, index), quality.strangeness(outputs, index)
        return replace(region, faults=faults, strangeness=score, outputs=None if values or images[1:] else outputs)

    return vet
