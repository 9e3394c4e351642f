"""A recipe's organ locators, on their way into the bundle."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from sonoedge import manifest
from sonoedge.arrays import Pixels
from sonoedge.backends import FILES
from sonoedge.cases.rows import row_context
from sonoedge.inputs.clip import is_clip
from sonoedge.manifest.tensors import numbered
from sonoedge.preprocess import is_full
from sonoedge.regions.organ import OrganLocator
from sonoedge_export.console import say, track
from sonoedge_export.data.cases import Case, in_split
from sonoedge_export.data.loader import CaseLoader
from sonoedge_export.data.splits import Roles
from sonoedge_export.errors import CasesError
from sonoedge_export.locators.gate import LocatorGate, LocatorReport
from sonoedge_export.locators.network import Segmenter
from sonoedge_export.locators.scans import read_outlined
from sonoedge_export.locators.training import default_locators, train_locator
from sonoedge_export.networks.checkpoint import load_weights, read_weights
from sonoedge_export.recipe import LocatorSection, Recipe

MOST_IMAGES = 100  # for the INT8 ranges, and for the gate


@dataclass(frozen=True)
class Locators:
    """Each is by view."""

    settings: Mapping[str, manifest.Locator]
    reports: Mapping[str, LocatorReport]

    @property
    def files(self) -> dict[str, dict[str, bytes]]:
        return {view: {file.name: file.saved for file in each.files} for view, each in self.reports.items()}

    @property
    def card(self) -> str:
        tables = [f"\n{each.table.title}.\n\n{each.table.markdown()}\n" for each in self.reports.values()]
        return "".join(["\n## Organ locator\n", *tables]) if tables else ""

    def added_to(self, loader: CaseLoader) -> CaseLoader:
        """Its extractors then find a box as the device will, with the first format."""
        extractors = dict(loader.extractors)
        for view, settings in self.settings.items():
            locator = OrganLocator(settings, self.reports[view].files[0].runner)
            extractors[view] = replace(
                extractors[view], view=replace(extractors[view].view, locator=settings), locator=locator
            )
        return replace(loader, extractors=extractors)


def save_locators(recipe: Recipe, roles: Roles, names: Sequence[str], precision: str, work: Path | None) -> Locators:
    """One that the recipe asks for, but gives no checkpoint of, is trained first."""
    for view in default_locators(recipe, roles.learning):
        say(f"The masks could train an organ locator. To add one, set locator = true under [views.{view}].")
    settings, reports = {}, {}
    for index, (view, wanted) in enumerate(recipe.locators.items()):
        checks = _scans(view, wanted, roles.calibration, "calibration")
        samples = _scans(view, wanted, roles.learning, "train")[..., :1] if precision == "int8" else None
        network = _trained(view, wanted, in_split(roles.learning, "train"), recipe, work)
        reports[view] = LocatorGate(view, network, wanted.threshold, checks, recipe.gate).save(
            names, precision, samples
        )
        files = {name: FILES[name].replace("model", numbered("locator", index)) for name in names}
        settings[view] = wanted.on_device(files)
    return Locators(settings, reports)


def _trained(view: str, wanted: LocatorSection, cases: Sequence[Case], recipe: Recipe, work: Path | None) -> Segmenter:
    with TemporaryDirectory() as folder:
        checkpoint = wanted.checkpoint or train_locator(view, wanted, cases, recipe, work or Path(folder))
        network = Segmenter()
        load_weights(network, read_weights(checkpoint), checkpoint)
    return network


def _scans(view: str, wanted: LocatorSection, cases: Sequence[Case], split: str) -> Pixels:
    """[image, row, column, (scan, mask)], spread over the cases."""
    stills = [case for case in cases if case.view == view and _is_whole_still(case)]
    if not stills:
        raise CasesError(
            f"The {view} locator needs whole scans in the {split} split, not only crops or clips. Add some."
        )
    chosen = track(stills[:: math.ceil(len(stills) / MOST_IMAGES)], "Reading scans")
    return np.stack([read_outlined(case, *wanted.size) for case in chosen])


def _is_whole_still(case: Case) -> bool:
    with row_context(case):
        return not (is_clip(case.image, str(case.image)) or (case.roi is not None and is_full(case.roi)))
