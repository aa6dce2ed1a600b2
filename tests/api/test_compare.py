import json

import numpy as np
from support import NEW, built, command, save_dataset, save_plain


def test_a_model_against_a_folder_of_masks(toy, tmp_path):
    data = save_dataset(tmp_path / "data", ["test"], pairs=6)
    for index in range(6):
        save_plain(
            tmp_path / "masks" / f"{index}.png", built(np.zeros((256, 320), np.uint8), NEW, 1)
        )
    result = json.loads(command("compare", data, toy, tmp_path / "masks", "--json").stdout)
    missed = 6 * 24 * 32
    assert result["mcnemar"] == {"first_only": missed, "second_only": 0, "chi2": missed, "p": 0}
    assert np.isclose(result["bootstrap"]["difference"], 1 / 7)
    assert "The second is better" in command("compare", data, tmp_path / "masks", toy).stdout
