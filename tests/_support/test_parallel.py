import pytest

from roofdiff._support.parallel import sharing


@pytest.mark.parametrize(("count", "each"), [(0, 0), (1, 8), (3, 2), (8, 1), (20, 1)])
def test_threads_that_no_item_takes_work_inside_the_items(count, each):
    results = sharing(lambda *both: both, range(count), 8)
    assert list(results) == [(item, each) for item in range(count)]
