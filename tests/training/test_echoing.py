import pytest
import torch

from roofdiff.training.echoing import Echo


def lesson(seed):
    """Two crops whose images are bright exactly where their masks are 1."""
    mask = (torch.rand(2, 8, 8, generator=torch.Generator().manual_seed(seed)) > 0.5).float()
    images = (30 + 190 * mask)[:, None, ..., None].expand(2, 2, 8, 8, 3).byte()
    return {"images": images, "mask": mask, "roofs": mask[:, None]}


@pytest.mark.parametrize(("turns", "views"), [("any", 8), ("flips", 4), ("none", 1)])
def test_echoes_keep_images_and_targets_aligned_in_the_allowed_views(turns, views):
    torch.manual_seed(0)
    echo, seen = Echo(3, turns), set()
    for step in range(200):
        wanted = echo(lesson(step % 2), step)
        images, mask = wanted["images"], wanted["mask"]
        assert len(images) == 6
        assert torch.equal(images[:2], lesson(step % 2)["images"])
        assert torch.equal(images[:, 1, ..., 2] > 125, mask > 0)
        assert torch.equal(wanted["roofs"][:, 0], mask)
        assert not torch.equal(images[2:, 0], images[2:, 1])  # each is recoloured on its own
        seen.add(mask[2].numpy().tobytes())
    assert len(seen) == 2 * views
