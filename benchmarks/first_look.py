"""What the first look costs in recall, on scenes that neither network trained on."""

from common import arguments, conclude

import roofdiff


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--split", default="val")
    parser.add_argument("--pixel-size", type=float)
    options = parser.parse_args()
    settings = {"split": options.split, "pixel_size": options.pixel_size, "device": "cpu"}
    without, with_look = (
        roofdiff.evaluate(options.data, first_look=used, **settings) for used in (False, True)
    )
    for name, scores in {"without": without, "with": with_look}.items():
        for kind, counts in {"pixels": scores.pixels, "buildings": scores.objects}.items():
            print(f"{name:8}{kind:10} recall {100 * counts.recall:.2f}  F1 {100 * counts.f1:.2f}")
    cost = 100 * (without.pixels.recall - with_look.pixels.recall)
    conclude({f"a cost in recall of {cost:.2f}, at most 0.1": cost <= 0.1})


if __name__ == "__main__":
    main()
