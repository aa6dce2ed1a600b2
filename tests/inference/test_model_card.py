from pathlib import Path

import pytest
from support import toy_model

import roofdiff

RELEASED = sorted(Path(__file__).parents[1].glob("released/*/model"))


@pytest.mark.parametrize("model", ["open", *RELEASED])
def test_the_models_of_every_release_have_a_card(model):
    (facts,) = roofdiff.models(model)["models"]
    assert facts["sha256"] in facts["card"]
    assert "## Licence" in facts["card"]
    assert "Pixel F1" in facts["card"]


def test_a_strangers_text_stays_text(tmp_path):
    text = "\x1b[2J<script>\n# [a](b)"
    model = toy_model(tmp_path / "a.onnx", terms=text, training={"recipe": {text: text}})
    page, recipe = roofdiff.models(model)["models"][0]["card"].split("## Recipe\n\n")
    assert r" \[2J\<script\> \# \[a\](b)" in page
    assert [line[:4] for line in recipe.splitlines()] == ["    "]
    assert "\x1b" not in page + recipe


def test_a_damaged_record_is_named(tmp_path):
    with pytest.raises(roofdiff.RoofdiffError, match="damaged"):
        roofdiff.models(toy_model(tmp_path / "a.onnx", scores=[{}]))
