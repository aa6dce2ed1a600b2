"""Each feature as a command and as a function, on a small input and on a large one.

A command is timed from the start of its process to its end, and a function once it is imported.
With --release, the commands that another checkout has are timed beside ours.
"""

import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from common import arguments, conclude, measure, tiled_dataset, tiled_pair

import roofdiff

SIDES = 1024, 4096
# The most of the release's time that is guarded, and the goal.
SHARES = {"--help": (0.33, 0.33), "detect, 1024 px": (1.1, 0.5), "train --steps 2": (1.0, 0.5)}


def seconds(work: Callable[[], object]) -> float:
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def open_review(run: Path) -> None:
    def stop(address: str) -> None:
        raise KeyboardInterrupt

    with suppress(KeyboardInterrupt):
        roofdiff.review(run, port=0, browser=False, on_ready=stop)


def jobs(data: Path, folder: Path) -> dict[str, tuple[list[object], Callable[[], object]]]:
    """The words of each command, and the same call. Some read what earlier ones wrote."""
    found = {}

    def writing(name: str, verb: str, *given: Path, flags: str = "", **options: object) -> Path:
        output = folder / str(len(found))
        call = partial(getattr(roofdiff, verb), *given, output.with_suffix(".python"), **options)
        found[name] = [verb, *given, *flags.split(), "-o", output], call
        return output

    for side in SIDES:
        (folder / f"{side}px").mkdir()
        pair = tiled_pair(data, side, folder / f"{side}px")
        run = writing(f"detect, {side} px", "detect", *pair)
        roofs = writing(f"footprints, {side} px", "footprints", pair[1])
        writing(f"a footprint layer, {side} px", "detect", roofs / "footprints.gpkg", pair[1])
        writing(f"export, {side} px", "export", run)
        found[f"inspect, {side} px"] = ["inspect", *pair], partial(roofdiff.inspect, *pair)
        words = ["review", run, "--no-browser", "--port", 0]
        found[f"opening review, {side} px"] = words, partial(open_review, run)
        labelled = tiled_dataset(data, side, folder / f"{side}px" / "labelled")
        writing(f"predict, {side} px", "predict", labelled)
        found[f"evaluate, {side} px"] = ["evaluate", labelled], partial(roofdiff.evaluate, labelled)
        writing(f"train, {side} px", "train", labelled, flags="--steps 2", steps=2)
    writing("train --steps 2", "train", data, flags="--steps 2", steps=2)
    return found


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--release", type=Path, help="a checkout to compare with")
    options, targets = parser.parse_args(), {}
    with TemporaryDirectory() as folder:
        for name, (words, call) in {
            "--help": (["--help"], None),
            **jobs(options.data, Path(folder)),
        }.items():
            ours = measure(*words).seconds
            print(f"{name:26}{ours:6.1f} s", f"{seconds(call):6.1f} s in Python" if call else "")
            if options.release and name in SHARES:
                words = [*words[:-1], f"{words[-1]}.release"] if call else words
                theirs = measure(*words, checkout=options.release).seconds
                share, (guarded, goal) = ours / theirs, SHARES[name]
                title = f"{name}: {share:.2f} of the release's {theirs:.1f} s (goal {goal})"
                targets[title] = share <= guarded
    conclude(targets)


if __name__ == "__main__":
    main()
