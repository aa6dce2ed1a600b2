"""Facts in the words that the summary and the report share."""

from roofdiff.imagery.registration import Offset


def area(square_metres: float) -> str:
    return f"{square_metres / 1e6:,.2f} km²" if square_metres >= 1e5 else f"{square_metres:,.0f} m²"


def alignment(offset: Offset) -> str:
    measured = (
        f"{offset.median_m} m apart (at most {offset.max_m} m; confidence {offset.confidence})"
    )
    return {
        "corrected": f"The dates were {measured}, so the earlier was moved onto the later.",
        "aligned": f"The dates are {measured}, which needs no correction.",
        "unreliable": "No reliable offset between the dates was found, so neither was moved.",
        "off": "The offset between the dates was not measured.",
    }[offset.outcome]
