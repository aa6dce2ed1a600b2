from pathlib import Path

import pytest

from roofdiff.inference.description import Description
from roofdiff.networks.registry import NETWORKS
from roofdiff.reproduction.tables import TABLES
from roofdiff.training.recipe import RECIPES, Folder, Recipe

DOCS = Path(__file__).parents[2] / "docs"
NAMES = {
    "reference/recipes.md": [
        *Recipe.model_fields,
        *Folder.model_fields,
        *(path.stem for path in RECIPES.glob("*.toml")),
    ],
    "reference/model-format.md": Description.model_fields,
    "reference/networks.md": NETWORKS,
    "how-to/reproduce-papers.md": TABLES,
}


@pytest.mark.parametrize("page", NAMES)
def test_a_page_has_a_table_row_for_each_name(page):
    lines = (DOCS / page).read_text("utf-8").splitlines()
    first_cells = "".join(line.split("|")[1] for line in lines if line.startswith("|"))
    assert [name for name in NAMES[page] if f"`{name}`" not in first_cells] == []
