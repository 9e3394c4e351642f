from pathlib import Path

import pytest

from sonoedge.files import write_text
from sonoedge_export.errors import RecipeError
from sonoedge_export.recipe import Recipe

LEAST = """
name = "my-ensemble"
classes = ["non_ba", "ba"]
positive = "ba"
[network]
factory = "nets.py:build"
checkpoints = ['weights\\fold0.pt']
[views.gallbladder]
size = [112, 96]
resize = "stretch"
mean = [0.45, 0.45, 0.45]
std = [0.225, 0.225, 0.225]
[data]
cases = "cases.csv"
"""


def test_paths_follow_the_recipe_wherever_it_is_written(tmp_path):
    (tmp_path / "recipe.toml").write_text("\ufeff" + LEAST, encoding="utf-8")
    recipe = Recipe.read(tmp_path / "recipe.toml")
    assert recipe.network.checkpoints == [tmp_path / "weights/fold0.pt"]
    write_text(tmp_path / "run/recipe.toml", recipe.to_toml(tmp_path / "run"))
    assert str(tmp_path) not in (tmp_path / "run/recipe.toml").read_text()
    assert Recipe.read(tmp_path / "run/recipe.toml") == recipe


@pytest.mark.parametrize(
    ("title", "encoding", "newline"),
    [("Équipe", "cp1252", "\r\n"), ("胆道闭锁", "gbk", "\r\n"), ("é 胆", "utf-16", "\r")],
)
def test_a_recipe_as_notepad_saves_it(tmp_path, title, encoding, newline):
    (tmp_path / "recipe.toml").write_text(f'{LEAST}[text]\ntitle = "{title}"', encoding, newline=newline)
    assert Recipe.read(tmp_path / "recipe.toml").text.title == title


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("positive", "postive", "postive is not a setting"),
        ('positive = "ba"', 'positive = "BA"', "positive class 'BA' is not among classes"),
        ('"non_ba", "ba"', '"ba"', "the number of classes is 1; it must be at least 2"),
        ('"non_ba", "ba"', '"BA", "ba"', "differ only in case"),
        ('"stretch"', '"squash"', "views.gallbladder: resize is 'squash'; give 'stretch' or 'pad' or 'crop'"),
        ('"stretch"', '"crop"\nshort_side = 100', "views.gallbladder: short_side is 100; it must be at least 112"),
        ('"stretch"', '"stretch"\nshort_side = 200', "go together"),
        ("[112, 96]", "[112, 0]", "views.gallbladder: width is 0; it must be at least 1"),
        (
            "[data]",
            "[decision]\nsensitivity = 97\n[data]",
            "decision: sensitivity is 97.0; it must be above 0 and below 1",
        ),
        ("[data]", "[decision]\nsensitivty = 0.9\n[data]", "decision.sensitivty is not a setting"),
        ("[data]", "[clinical.ggt]\nrange = [9, 1]\n[data]", "clinical.ggt: .* a range that rises"),
        (
            "[data]",
            "[clinical.ggt]\nrange = [1, 9]\nmean = 1\nstd = 0\n[data]",
            "clinical.ggt: std is 0.0; it must be above 0",
        ),
        ("factory", "image_only = true\nfactory", "image_only needs clinical values"),
        ('cases = "cases.csv"', "", "data.cases is missing"),
        ("[0.225, 0.225, 0.225]", "[0.225]", "one number each"),
        ("factory", 'timm = "resnet18"\nfactory', "either timm"),
        ("[112, 96]", "[112, 96", "not valid TOML"),
        ("[0.45, 0.45, 0.45]", "[115, 115, 115]", "divide numbers for 0 to 255"),
    ],
)
def test_a_bad_recipe_names_the_setting(tmp_path, old, new, cause):
    (tmp_path / "recipe.toml").write_text(LEAST.replace(old, new))
    with pytest.raises(RecipeError, match=cause):
        Recipe.read(tmp_path / "recipe.toml")


@pytest.mark.parametrize("name", ["biliary_atresia", "phantom"])
def test_the_reference_recipes_are_valid(name):
    recipe = Recipe.read(Path(__file__).parents[2] / "calibration_data" / name / "recipe.toml")
    assert recipe.training.folds == 5
