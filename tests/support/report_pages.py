"""Tables to report on, and ways to read a report back."""

from html.parser import HTMLParser

import numpy as np
from matplotlib.figure import Figure

MARKUP = '<b>x</b> & "y"'
DOLLARS = "$5 to $9"
LONG = "the_number_of_days_between_the_first_order_and_the_last_complaint"


def awkward_table(rows=300, classes=("<i>no</i>", "$y$es")):
    """Names and values that HTML or matplotlib would take for their own."""
    rng = np.random.default_rng(0)
    first, second, noise = rng.normal(size=(3, rows))
    level = rng.integers(3, size=rows)
    score = 2 * first + second + 2 * (level == 0) + rng.normal(size=rows)
    cuts = np.quantile(score, np.linspace(0, 1, len(classes) + 1)[1:-1]) if classes else None
    return {
        MARKUP: first.tolist(),
        LONG: second.tolist(),
        DOLLARS: [("</svg>", "$a$", "it's")[code] for code in level],
        "noise": noise.tolist(),
        "y": [classes[k] for k in np.digitize(score, cuts)] if classes else score.tolist(),
    }


def skip_drawing(monkeypatch):
    """Pictures are made but not rendered, which is most of a report's time."""
    monkeypatch.setattr(Figure, "savefig", lambda _, file, **__: file.write("<svg></svg>"))


class Page(HTMLParser):
    """A report's words, those of its pictures, its tags and all that it refers to."""

    def __init__(self, path):
        super().__init__()
        self.words, self.drawn, self.tags, self.references = [], [], [], []
        self.feed(path.read_text(encoding="utf-8"))
        self.text = " ".join(self.words)

    def handle_starttag(self, tag, attrs):
        self.tags.append(tag)
        self.references += [value for name, value in attrs if name.endswith(("href", "src"))]

    def handle_data(self, data):
        if data.strip() and self.tags[-1] != "style":
            (self.drawn if self.tags[-1] == "text" else self.words).append(data.strip())
