import html
import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest
from report_pages import LONG, MARKUP, awkward_table

import surefit

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
WIDTHS = (1200, 360)
FLAGS = (
    *("--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"),
    *("--disable-background-networking", "--disable-component-update"),
    *(["--no-sandbox"] if hasattr(os, "geteuid") and os.geteuid() == 0 else []),
)


def measured(reports, folder):
    """What the browser makes of each report, at each width."""
    frames = "".join(
        f'<iframe width="{width}" srcdoc="{html.escape(report)}"></iframe>'
        for report in reports
        for width in WIDTHS
    )
    script = Path(__file__).with_name("measure_layout.js").read_text(encoding="utf-8")
    harness = folder / "harness.html"
    harness.write_text(f'<meta charset="utf-8"><body>{frames}<script>{script}</script>', "utf-8")
    command = [CHROMIUM, *FLAGS, f"--user-data-dir={folder / 'profile'}", "--dump-dom"]
    done = subprocess.run(
        [*command, harness.as_uri()], capture_output=True, timeout=180, check=True
    )
    return json.loads(html.unescape(re.search(r"RESULTS(\[.*\])END", done.stdout.decode())[1]))


@pytest.mark.skipif(CHROMIUM is None, reason="chromium is not installed")
@pytest.mark.filterwarnings("ignore::surefit.SurefitWarning")
def test_a_crowded_report_lays_out_wide_and_narrow(tmp_path):
    table = awkward_table(780, classes=[f"$class$ number {k}" for k in range(26)])
    table |= {f"{LONG}_{k}": table["noise"][k:] + table["noise"][:k] for k in range(1, 20)}
    model = surefit.fit(table, "y", methods=["lda", "naive_bayes"], trials=2, jobs=1)
    model.report(path := tmp_path / "report.html")
    report = path.read_text(encoding="utf-8")
    spoilt = report.replace("</style>", "figure text { font-size: 40px !important }</style>", 1)
    wide, narrow, control, _ = measured([report, spoilt], tmp_path)
    assert wide["faults"] == narrow["faults"] == []
    assert wide["pictures"] >= 10 and MARKUP in narrow["text"]
    assert control["faults"], "the measurement cannot see overlapping labels"
    assert path.stat().st_size < 2_000_000
