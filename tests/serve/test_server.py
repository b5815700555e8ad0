"""The command, with a real server on loopback and a real browser."""

import contextlib
import os
import re
import shutil
import socket
import subprocess
import sys
import time

import httpx2
import pytest
from click.testing import CliRunner
from served_models import LABEL, LEVEL, NAME, ROW, answer, client_of, fitted

from surefit.cli.main import main

TOKEN = "a-long-secret"
CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    fitted("labels").save(path := tmp_path_factory.mktemp("served") / "price.surefit")
    return str(path)


@pytest.fixture(scope="module")
def url(path):
    """Two workers with a token. When they stop, they must have printed nothing more."""
    command = [sys.executable, "-m", "surefit", "serve", path, "--port", "0", "--workers", "2"]
    output = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    with subprocess.Popen(command, env=os.environ | {"SUREFIT_TOKEN": TOKEN}, **output) as server:
        try:
            said = server.stdout.readline()
            url = re.search(r"http://127\.0\.0\.1:\d+", said)[0]
            while server.poll() is None:
                with contextlib.suppress(httpx2.ConnectError):
                    httpx2.get(f"{url}/health", timeout=120, trust_env=False)
                    break
                time.sleep(0.2)
            yield url
        finally:
            server.terminate()
        assert TOKEN not in said and server.communicate(timeout=120)[0] == ""


def test_workers_serve_the_model_behind_the_token(url):
    with httpx2.Client(base_url=url, timeout=120, trust_env=False) as client:
        answer(client.post(f"/predict?token={TOKEN}", json={"rows": [ROW]}), 401)
        found = answer(client.post("/predict", json={"rows": [ROW]}, auth=("", TOKEN)))
    assert found == answer(client_of(fitted("labels")).post("/predict", json={"rows": [ROW]}))


def test_a_body_declared_too_large_is_refused_before_it_is_sent(url):
    head = f"POST /predict HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer {TOKEN}\r\n"
    with socket.create_connection(("127.0.0.1", httpx2.URL(url).port), timeout=120) as connection:
        connection.sendall(f"{head}Content-Length: {10**10}\r\n\r\n".encode())
        assert connection.recv(12) == b"HTTP/1.1 413"


@pytest.mark.skipif(CHROMIUM is None, reason="chromium is not installed")
def test_the_form_in_a_browser(url):
    playwright = pytest.importorskip("playwright.sync_api")
    with playwright.sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=CHROMIUM, args=["--disable-quic"])
        page = browser.new_page(
            http_credentials={"username": "", "password": TOKEN},
            viewport={"width": 360, "height": 700},
        )
        page.set_default_timeout(120_000)
        loaded = set()
        page.on("request", lambda request: loaded.add(request.url))
        page.goto(url)
        page.get_by_label("size").fill("52.5")
        page.get_by_label(NAME).select_option(label=LEVEL)
        page.get_by_label("day").fill("2024-03-01")
        page.get_by_role("button", name="Predict").click()
        assert page.locator("#prediction").inner_text() == fitted("labels").predict(ROW)[0] == LABEL
        page.wait_for_load_state()
        assert page.get_by_label(NAME).input_value() == LEVEL
        assert f"{NAME} {LEVEL}" in page.get_by_role("table", name="Reasons").inner_text()
        assert "%" in page.get_by_role("table", name="Probabilities").inner_text()
        assert page.locator("img, script").count() == 0
        assert page.evaluate("document.documentElement.scrollWidth") == 360

        page.get_by_label("day").fill(LEVEL)
        page.get_by_label("day").press("Enter")
        assert '"day" must be a date' in page.get_by_role("alert").inner_text()
        page.wait_for_load_state()
        assert page.locator("[aria-invalid]").input_value() == LEVEL
        assert loaded == {f"{url}/"}


def test_the_form_shows_a_numbers_interval_and_escapes_what_it_is_sent():
    model = fitted("number")
    page = client_of(model).post("/", data=ROW | {NAME: "<b>"}).text
    with pytest.warns(UserWarning, match="not seen in training"):
        low, high = model.predict_interval(ROW | {NAME: "<b>"})[0]
    shown = re.search(r"90% interval: (\S+) to (\S+)<", page).groups()
    assert list(map(float, shown)) == pytest.approx([low, high], abs=(high - low) / 20)
    assert "not seen in training: &#34;&lt;b&gt;" in page and "<img" not in page


def refusal(*words):
    result = CliRunner().invoke(main, ["serve", *words], env={"SUREFIT_TOKEN": None})
    assert result.exit_code == 2 and len(result.output.splitlines()) == 1, result.output
    return result.output


def test_a_port_in_use_gets_its_remedy(path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "another with --port" in refusal(path, "--port", str(taken.getsockname()[1]))


@pytest.mark.parametrize(
    "flags", [["--host", "0.0.0.0"], ["--host", ""], ["--host", "::", "--token", ""]]
)
def test_no_other_host_is_opened_without_a_token(flags):
    # The model is absent, so nothing could listen even if the check failed.
    assert "token" in refusal("absent.surefit", *flags)


def test_a_token_that_cannot_be_sent_is_refused_unprinted():
    assert "sécret" not in refusal("absent.surefit", "--token", "sécret")


def test_a_missing_extra_gets_its_remedy(path, monkeypatch):
    monkeypatch.setitem(sys.modules, "uvicorn", None)
    assert 'pip install ".[serve]"' in refusal(path)
