"""What a diagnosis comes to: more rows, a richer model, or a simpler one."""

from collections.abc import Mapping
from typing import Any

# From this share of the squared error, models that saw different rows disagree much.
HIGH_VARIANCE = 0.1
# Shares of the loss that the last doubling of the rows removed.
USEFUL_GAIN, LARGE_GAIN = 0.03, 0.1


def advise(findings: Mapping[str, Any]) -> dict[str, str]:
    """The `action`, as a key, and its `text`."""
    parts = findings["bias_variance"][findings["best_point"]]
    share, gain = parts["variance"] / (parts["total"] or 1.0), _gain(findings)
    variance = f"Variance is {share:.0%} of the squared error"
    doubling = (
        f"the last doubling of the rows cut the loss by {gain:.0%}"
        if gain
        else "the last doubling of the rows was not shown to help"
    )
    # Where simpler fits were tried and did worse, the variance is worth its price.
    if share >= HIGH_VARIANCE and findings["best_point"] == 0 and gain < LARGE_GAIN:
        text = (
            f"Try a simpler model. {variance} in the simplest fit that was tried, and {doubling}. "
            "Use a stronger penalty, larger leaves or fewer columns, or average several models."
        )
        return {"action": "simpler", "text": text}
    if share >= HIGH_VARIANCE or gain >= USEFUL_GAIN:
        text = f"Get more rows. {variance}, and {doubling}."
        if gain < USEFUL_GAIN:
            text = (
                f"Get more rows, or average several models. {variance}: both cut it, and the "
                f"simpler fits did no better. Expect a small gain, since {doubling}."
            )
        return {"action": "more_rows", "text": text}
    text = (
        f"Try a richer model. {variance}, and {doubling}. The rest is bias or noise: if a more "
        "flexible method does no better, it is noise, which only better columns can cut."
    )
    return {"action": "richer", "text": text}


def _gain(findings: Mapping[str, Any]) -> float:
    """The share of the loss that the last doubling removed; 0 where its interval holds 0."""
    change, curve = findings["last_doubling"], findings["learning_curve"]
    if change is None or None in change.values() or curve[-2]["validation"] is None:
        return 0.0
    before = curve[-2]["validation"]
    if findings["higher_is_better"]:
        is_shown, loss = change["low"] > 0, abs(1 - before)
    else:
        is_shown, loss = change["high"] < 0, abs(before)
    return float(abs(change["difference"]) / loss) if is_shown and loss else 0.0
