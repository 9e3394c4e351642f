"""One patient's files, boxes and clinical values, before any file is opened."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from sonoedge.cases.masks import box_of, read_mask
from sonoedge.errors import InputError
from sonoedge.files import normalise_name
from sonoedge.manifest import View
from sonoedge.model import Model
from sonoedge.preprocess import Roi
from sonoedge.result import Reason, Result, Source


@dataclass(frozen=True)
class ImageFile:
    """The file of one still or clip."""

    image: Path
    view: str
    roi: Roi | None = None
    mask: Path | None = None
    presumed_crop: bool = False  # its roi is "full" only because no box was given

    def box(self, view: View) -> Roi | None:
        """Its roi, or else the box around its mask. With None, the view's own rule finds the region."""
        if self.roi is None and self.mask and view.region == "box":
            return box_of(read_mask(self.mask, self.image))
        return self.roi


@dataclass(frozen=True)
class PatientFiles:
    name: str
    files: Sequence[ImageFile]
    clinical: Mapping[str, str] = field(default_factory=dict)
    problem: str = ""  # what is wrong with their rows or folder. The other patients are still judged
    has_id: bool = True  # or else its name is only that of its files

    def predict(self, model: Model, source: Source | None = None) -> Result:
        if self.problem:
            raise InputError(self.problem)
        views = model.manifest.views
        result = model.predict(
            {name: [file.image for file in self.files if file.view == name] for name in views},
            {name: [file.box(view) for file in self.files if file.view == name] for name, view in views.items()},
            self.clinical,
            source,
        )
        presumed = {str(file.image) for file in self.files if file.presumed_crop}
        for image in result.images:
            if image.name in presumed and Reason.of("whole_screen") in image.reasons:
                raise InputError(f"{image.name} shows a whole screen. Give its row a roi around the {image.view}.")
        return result


def view_named(typed: str, views: Collection[str]) -> str | None:
    """In any letter case. Where there is only one view, it need not be named."""
    wanted = normalise_name(typed or (min(views) if len(views) == 1 else ""))
    return next((name for name in views if normalise_name(name) == wanted), None)
