"""What squaring does to the outlines' corners and to the scores, on the test scenes."""

import tempfile

import numpy as np
import shapely
from common import arguments, conclude

import roofdiff
from roofdiff.datasets.dataset import Dataset
from roofdiff.runs.folder import SavedRun


def main() -> None:
    data, corners, f1 = arguments(__doc__).parse_args().data, {True: [], False: []}, {}
    for pair in Dataset.open(data).pairs("test"):
        with tempfile.TemporaryDirectory() as folder:
            for square, found in corners.items():
                roofdiff.detect(pair.before, pair.after, folder, square=square, overwrite=True)
                with SavedRun.open(folder).layers() as layers:
                    rings = [shapely.get_rings(feature.outline) for feature in layers.buildings()]
                found += [(shapely.get_num_coordinates(own) - 1).sum() for own in rings]
    for square, found in corners.items():
        scores = roofdiff.evaluate(data, square=square)
        f1[square] = 100 * scores.pixels.f1
        print(
            f"{'squared' if square else 'mask':8} median {np.median(found):.0f} corners;",
            f"pixel F1 {f1[square]:.2f}; building F1 {100 * scores.objects.f1:.2f}",
        )
    conclude(
        {
            "a median of at most 12 corners": np.median(corners[True]) <= 12,
            "at most 0.5 F1 under the mask": f1[True] >= f1[False] - 0.5,
        }
    )


if __name__ == "__main__":
    main()
