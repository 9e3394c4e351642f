"""Training an ensemble: one member for each fold of the training patients, then any organ locators."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from sonoedge.arrays import Floats
from sonoedge.cases.rows import clinical_values
from sonoedge.clinical import read_value
from sonoedge.decision import softmax
from sonoedge.files import relative, write_text
from sonoedge.spreadsheet import write_rows
from sonoedge_export.console import say
from sonoedge_export.console.tables import Report
from sonoedge_export.data.cases import Case, cases_of, check_no_copies_across_splits, in_split, write_cases
from sonoedge_export.data.dataset import Dataset, load_dataset
from sonoedge_export.data.folds import draw_split, grouped_folds, stratified_folds
from sonoedge_export.data.loader import CaseLoader
from sonoedge_export.data.photos import with_photos
from sonoedge_export.data.runs import OUT_OF_FOLD, RUN_ID, check_unseen
from sonoedge_export.data.unlabelled import check_apart, unlabelled_of
from sonoedge_export.errors import CasesError, RecipeError
from sonoedge_export.evaluation.metrics import auc
from sonoedge_export.locators.training import locators_to_train, train_locator
from sonoedge_export.networks.build import describe
from sonoedge_export.recipe import Recipe
from sonoedge_export.training.classifier import fingerprint
from sonoedge_export.training.loop import best_device
from sonoedge_export.training.member import train_member

UNLABELLED = "unlabelled.csv"


@dataclass(frozen=True)
class TrainReport(Report):
    recipe: Path  # which exports the checkpoints
    auc_by_image: float  # out of fold
    auc_by_patient: float

    def parts(self) -> list[str]:
        """To print."""
        return [f"Out-of-fold AUC: {self.auc_by_image:.3f} by image, {self.auc_by_patient:.3f} by patient."]


def train_ensemble(recipe: Recipe, folder: Path) -> TrainReport:
    """Fill `folder` with the checkpoints, the split and a recipe that exports them."""
    if recipe.members:
        raise RecipeError("train makes the members from one [network]. A recipe with [[members]] is for export.")
    cases = cases_of(recipe)
    if not cases[0].split:
        cases = draw_split(cases, recipe.training.seed)
        check_no_copies_across_splits(cases)
        say(f"The cases have no split, so one was drawn by patient. It is in {folder / 'cases.csv'}.")
    judges, unlabelled = [case for case in cases if case.split != "train"], unlabelled_of(recipe)
    check_unseen(judges, recipe.training.start_from)
    check_apart(unlabelled, judges)  # only export uses them, and it would refuse them after the training
    training = _training_cases(cases, recipe)
    recipe, locators = _with_scales(recipe, training), locators_to_train(recipe, training)
    loader = CaseLoader.of_recipe(recipe)
    loader.clinical_vectors([*cases, *unlabelled])  # a bad value in any split is refused before the slow steps
    dataset = load_dataset(training, loader)
    fold_of = _folds(dataset.cases, recipe)
    _claim(
        folder, fingerprint(dataset, describe(recipe.network), recipe.views, recipe.training, recipe.classes, fold_of)
    )
    write_cases(folder / "cases.csv", cases)

    count = max(fold_of.values()) + 1
    folds = np.array([fold_of[case.patient] for case in dataset.cases])
    checkpoints = [folder / f"fold{fold}.safetensors" for fold in range(count)]
    if not all(checkpoint.exists() for checkpoint in checkpoints):
        dataset = with_photos(dataset, loader, recipe.training.photos)
    out_of_fold = np.empty((len(folds), len(recipe.classes)))
    say(f"Training {count} members on {len(folds)} images of {len(fold_of)} patients, on {best_device().type}.")
    for fold, checkpoint in enumerate(checkpoints):
        learning, held_out = (dataset.take(np.flatnonzero(rows)) for rows in (folds != fold, folds == fold))
        member = train_member(recipe, fold, learning, held_out, checkpoint)
        out_of_fold[folds == fold] = softmax(member.score(*held_out.feeds))[:, 0]
    _write_out_of_fold(recipe, dataset, folds.tolist(), out_of_fold, folder / OUT_OF_FOLD)

    for view, settings in locators.items():
        checkpoint = train_locator(view, settings, training, recipe, folder)
        recipe = recipe.with_locators({view: settings.model_copy(update={"checkpoint": checkpoint})})
    pooled = np.stack([out_of_fold[rows].mean(0) for rows in dataset.exams])
    by_image = auc(out_of_fold, dataset.labels, recipe.positive_index)
    by_patient = auc(pooled, dataset.exam_labels, recipe.positive_index)
    return TrainReport(_write_recipe(recipe, checkpoints, folder), by_image, by_patient)


def _write_recipe(recipe: Recipe, checkpoints: list[Path], folder: Path) -> Path:
    path = folder / "recipe.toml"
    network = recipe.network.model_copy(update={"checkpoints": checkpoints, "rename": {}, "entry": None})
    data = recipe.data.model_copy(
        update={"cases": folder / "cases.csv", "held_out": False, "columns": {}, "labels": {}}
    )
    if recipe.data.columns and data.unlabelled and data.unlabelled.is_file():  # its columns get our names too
        write_cases(folder / UNLABELLED, unlabelled_of(recipe))
        data = data.model_copy(update={"unlabelled": folder / UNLABELLED})
    text = recipe.model_copy(update={"network": network, "data": data}).to_toml(folder)
    if path.exists() and path.read_bytes() != text.encode():  # it may have been edited
        say(f"The recipe changed. The old one is now {path.replace(path.with_suffix('.previous.toml'))}.")
    write_text(path, text)
    return path


def _training_cases(cases: list[Case], recipe: Recipe) -> list[Case]:
    training = in_split(cases, "train")
    for label, name in enumerate(recipe.classes):
        patients = len({case.patient for case in training if case.label == label})
        if patients < recipe.training.folds:
            raise CasesError(
                f"{recipe.data.cases} has {patients} training patients labelled {name!r}, and "
                f"{recipe.training.folds} folds need one each. Add patients, or lower training.folds."
            )
    return training


def _with_scales(recipe: Recipe, training: list[Case]) -> Recipe:
    """A clinical value with no mean and std gets those of the training patients."""
    inputs, scaled = recipe.clinical_on_device, dict(recipe.clinical)
    patients = clinical_values(training, inputs)
    for name in (name for name, value in recipe.clinical.items() if value.lacks_scale):
        numbers = np.array([read_value(name, values[name], inputs[name]) for _, values in patients if name in values])
        if len(set(numbers)) < 2:
            raise CasesError(f"{name} is missing or the same for every training patient. Leave it out of the recipe.")
        scaled[name] = scaled[name].model_copy(update={"mean": float(numbers.mean()), "std": float(numbers.std())})
    return recipe.model_copy(update={"clinical": scaled}) if scaled else recipe


def _folds(cases: Sequence[Case], recipe: Recipe) -> dict[str, int]:
    training = recipe.training
    if not training.folds_by:
        return stratified_folds(cases, training.folds, training.seed)
    fold_of = grouped_folds(cases, training.folds_by.lower(), training.folds)
    for label, name in enumerate(recipe.classes):
        if len({fold_of[case.patient] for case in cases if case.label == label}) < 2:
            raise CasesError(
                f"By {training.folds_by}, every training patient labelled {name!r} falls in one fold, so one member "
                "would never see that class. Let the folds go by another column."
            )
    return fold_of


def _claim(folder: Path, run: str) -> None:
    """Resume only this very run, and overwrite nobody's files."""
    marker = folder / RUN_ID
    if not marker.exists():
        if taken := [path for name in ("cases.csv", UNLABELLED, "recipe.toml", "fold*") for path in folder.glob(name)]:
            raise RecipeError(f"Training would overwrite {taken[0]}. Give -o a folder of its own.")
    elif marker.read_text() != run and any(folder.glob("fold*")):  # a run that saved nothing holds no claim
        raise RecipeError(f"{folder} holds a run with other settings or data. Give -o another folder.")
    write_text(marker, run)


def _write_out_of_fold(recipe: Recipe, dataset: Dataset, folds: list[int], probabilities: Floats, path: Path) -> None:
    write_rows(
        path,
        (
            {"patient": case.patient, "image": relative(case.image, path.parent), "label": recipe.classes[case.label]}
            | {"fold": str(fold)}
            | {f"p_{name}": f"{share:.6f}" for name, share in zip(recipe.classes, row, strict=True)}
            for case, fold, row in zip(dataset.cases, folds, probabilities, strict=True)
        ),
    )
