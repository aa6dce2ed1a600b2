"""Testing whether a fine-tuned model beats its parent model on held-out scenes."""

from collections.abc import Sequence
from typing import Any

from roofdiff.datasets.survey import SurveyedPair
from roofdiff.scoring.significance import Bootstrap, paired_bootstrap
from roofdiff.training.validation import PlaceScore

FEWEST_BUILDINGS = 30


def gain(
    pairs: Sequence[SurveyedPair], before: Sequence[PlaceScore], after: Sequence[PlaceScore]
) -> dict[str, Any]:
    """Return the F1 gain's 95% interval on held-out scenes, if enough, and a verdict sentence.

    Blocks of a training scene bias the new model's score upwards, so only whole scenes count. A
    review favours the old model: its outlines are the labels, and its misses show only in checked
    areas. So reviewed data is scored by building F1, and only in blocks with a checked area.
    """
    reviewed = any(pair.source.origin != "labels" for pair in pairs)
    scores = [
        [score.buildings if reviewed else score.pixels for score in both] + [both[0].buildings]
        for pair, *both in zip(pairs, before, after, strict=True)
        if pair.only is None and pair.source.origin != "verdicts"
    ]
    earlier, later, buildings = zip(*scores, strict=True) if scores else ((), (), ())
    count = sum(counts.tp + counts.fn for counts in buildings)
    facts = {"scenes": len(scores), "buildings": count}
    if len(scores) < Bootstrap.FEWEST_SCENES or count < FEWEST_BUILDINGS:
        advice = "Mark more areas as checked" if reviewed else "Label more scenes"
        verdict = (
            f"There is too little data to decide whether the new model is better. {len(scores)} "
            f"whole scene(s) with {count} building(s) were held out, but the test needs "
            f"{Bootstrap.FEWEST_SCENES} scenes with {FEWEST_BUILDINGS} buildings. {advice}."
        )
        return facts | {"better": None, "verdict": verdict}
    test = paired_bootstrap(later, earlier)
    was, now = (100 * sum(side[1:], side[0]).f1 for side in (earlier, later))
    better = test.difference > 0 if test.significant else None
    judgement = {
        True: "The new model is better.",
        False: "The new model is worse, so keep the starting model.",
        None: "The difference is not statistically significant.",
    }[better]
    verdict = (
        f"On {len(scores)} held-out scenes, {'building' if reviewed else 'pixel'} F1 went from "
        f"{was:.1f}% to {now:.1f}% (95% interval of the gain: {100 * test.low:+.1f} to "
        f"{100 * test.high:+.1f} points). {judgement}"
    )
    return facts | {"low": test.low, "high": test.high, "better": better, "verdict": verdict}
