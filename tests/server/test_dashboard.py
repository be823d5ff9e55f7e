import json
import os
import shutil
import signal
import subprocess
import urllib.error

import pytest

from tests.support import arrive, missing, need, simulated
from tools.rig import EDGED


@pytest.fixture
def page():
    with need("playwright.sync_api").sync_playwright() as playwright:
        names = (os.environ.get("EDGED_CHROMIUM", "chromium"), "chromium-browser", "google-chrome")
        found = filter(None, map(shutil.which, (*names, playwright.chromium.executable_path)))
        path = next(found, None) or missing("Chromium, on the PATH or in EDGED_CHROMIUM")
        browser = playwright.chromium.launch(executable_path=path, args=["--disable-quic"])
        yield browser.new_page(viewport={"width": 1024, "height": 600})
        browser.close()


@pytest.fixture
def expect():
    expect = need("playwright.sync_api").expect
    expect.set_options(timeout=90_000)
    return expect


def test_the_page_shows_reads_arriving_and_notices_a_lost_daemon(rig, page, expect):
    requests, errors = [], []
    page.on("request", lambda request: requests.append(request.url))
    page.on("pageerror", lambda error: errors.append(error))
    page.goto(url := rig.start().url)
    expect(page.locator("#state")).to_have_text("idle")
    expect(page.locator("#simulated")).to_be_hidden()
    arrive(rig.watch / "a.pod5", simulated(7, sample_id="<script>alert(1)</script>"))
    (rig.watch / "<img src=x>.pod5").write_text("not signal")
    expect(page.locator("#reads")).to_have_text("7")
    expect(page.locator("#simulated")).to_be_visible()
    expect(page.locator("#runs")).to_contain_text("<script>alert(1)</script> (simulated)")
    expect(page.locator("#alerts")).to_contain_text("<img src=x>.pod5 is not a POD5")

    with pytest.raises(urllib.error.HTTPError) as refusal:
        rig.get("files?limit=-1")
    assert "limit must be" in json.load(refusal.value)["error"]

    rig.stop(signal.SIGKILL)
    expect(page.locator("#lost")).to_be_visible()
    expect(page.locator("#reads")).to_be_hidden()
    rig.start("--port", url.rpartition(":")[2])
    expect(page.locator("#reads")).to_be_visible()
    assert errors == []
    assert all(request.startswith(url) for request in requests)


def test_the_demo_shows_its_measured_identity(page, expect, tmp_path):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    environment = {**os.environ, "TMPDIR": str(tmp_path)}
    with subprocess.Popen([*EDGED, "demo", "--port", "0"], env=environment, **pipes) as demo:
        try:
            page.goto(next(line for line in demo.stderr if "Dashboard" in line).split()[-1])
            expect(page.locator("#identity")).to_contain_text("%")
            expect(page.locator("#simulated")).to_be_visible()
            assert float(page.inner_text("#identity").rstrip("%")) >= 90
        finally:
            demo.send_signal(signal.SIGINT)
        last_line = demo.communicate(timeout=60)[0].splitlines()[-1]
    assert demo.returncode == 0
    assert last_line.startswith("Simulated run")
    assert float(last_line.split()[-1].rstrip("%")) >= 90
    assert not list(tmp_path.glob("edged-demo-*"))
