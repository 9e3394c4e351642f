"""Reading a case's image and clinical values as a model takes them."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace

from PIL import Image

from sonoedge.arrays import Floats
from sonoedge.backends import Runner
from sonoedge.cases.rows import clinical_values, row_context
from sonoedge.clinical import encode
from sonoedge.extract import RegionExtractor, organ_check
from sonoedge.inputs.still import read_still
from sonoedge.manifest import Clinical, Manifest
from sonoedge.model import Model
from sonoedge.preprocess import Box, Roi
from sonoedge.regions.cropper import Crop
from sonoedge.regions.inputs import InputImage, StoredCrop
from sonoedge_export.data.cases import Case
from sonoedge_export.recipe import Recipe

Recut = Callable[[Image.Image, Box], Image.Image]  # shows a box of an image another way


@dataclass(frozen=True)
class CaseLoader:
    extractors: Mapping[str, RegionExtractor]  # by view
    clinical: Mapping[str, Clinical] = field(default_factory=dict)
    optional: bool = False  # the clinical values

    @staticmethod
    def of_recipe(recipe: Recipe) -> "CaseLoader":
        extractors = {name: RegionExtractor(view.on_device, threads=1) for name, view in recipe.views.items()}
        return CaseLoader(extractors, recipe.clinical_on_device, recipe.network.image_only)

    @staticmethod
    def of_model(model: Model) -> "CaseLoader":
        return CaseLoader(model.extractors, model.manifest.clinical, model.manifest.clinical_optional)

    def checked_by(self, run: Runner, manifest: Manifest) -> "CaseLoader":
        """Its extractors then choose a clip's frames as the device will."""
        extractors = {
            name: replace(each, check_organ=organ_check(run, manifest, name)) for name, each in self.extractors.items()
        }
        return replace(self, extractors=extractors)

    def roi(self, case: Case) -> Roi | None:
        """Its own box, or else its mask's. With neither, the view's rule applies; with no rule, it is the crop."""
        view = self.extractors[case.view].view
        with row_context(case):
            box = case.box(view)
        return "full" if box is None and view.needs_box else box

    def crops(self, case: Case, cut: Recut | None = None) -> list[Crop]:
        """`cut` replaces the plain crop, in each of a clip's chosen frames too."""
        marked, read = InputImage(str(case.image), case.image, self.roi(case)), self.extractors[case.view].crops
        with row_context(case):
            found = read(marked)
            if not cut:
                return found
            crops = (StoredCrop(cut(*self.in_context(case, each)), each.source, each.frame) for each in found)
            pairs = zip(found, (read(marked._replace(image=each)) for each in crops), strict=True)
            return [replace(new, codes=old.codes or new.codes) for old, (new,) in pairs]

    def in_context(self, case: Case, region: Crop | None = None) -> tuple[Image.Image, Box]:
        """A region's box in its whole image, by default the case's first. Of a photo or a clip, the region alone."""
        region = region or self.crops(case)[0]
        if region.source == "export" and region.frame is None:
            return read_still(case.image, str(case.image)), region.box
        return region.image, (0, 0, *region.image.size)

    def clinical_vectors(self, cases: Sequence[Case]) -> dict[str, Floats]:
        """By patient."""
        vectors = {}
        for case, values in clinical_values(cases, self.clinical):
            with row_context(case):
                vectors[case.patient] = encode(values, self.clinical, self.optional).vector
        return vectors
