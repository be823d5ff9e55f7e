import os
import shutil
from contextlib import closing

import pytest

from edged.networks.catalogue import DEMO_MODEL
from tests.board.service import plug_in, privileged_service
from tests.board.trees import make_board, put
from tests.support import missing, need
from tools.rig import Rig


@pytest.fixture
def field(tmp_path, demo_folder):
    """A rig on an Orin's sensors, with the privileged service and a model on a USB drive."""
    root = make_board(tmp_path / "board")
    plug_in(root, "sda1")
    put(root / "proc", mounts="/dev/nvme0n1p1 / ext4 rw 0 0")
    with privileged_service(tmp_path, root) as (socket, commands):
        settings = 'board_root = "board"\nmodels_directory = "models"\n'
        settings += f'power.privileged_socket = "{socket}"'
        with closing(Rig(tmp_path, DEMO_MODEL, settings)) as rig:
            rig.board, rig.drive, rig.commands = root, root / "media/edged/sda1", commands
            shutil.copytree(demo_folder, rig.drive / "models/field_fast@v2")
            (rig.drive / "holiday.zip").write_text("not a model")
            yield rig
    assert "Traceback" not in rig.log.read_text(errors="replace")


@pytest.fixture
def open_page():
    """Opens pages with touch. None may raise, break the content policy, or ask another host."""
    faults = []

    def open_page(url, width=800, height=480):
        page = browser.new_page(viewport={"width": width, "height": height}, has_touch=True)
        origin = "/".join(url.split("/")[:3])
        page.on("pageerror", lambda error: faults.append(error))
        page.on("dialog", lambda dialog: faults.append(dialog.message))
        page.on(
            "console", lambda line: "Content Security" in line.text and faults.append(line.text)
        )
        page.on("request", lambda sent: sent.url.startswith(origin) or faults.append(sent.url))
        page.set_default_timeout(60_000)
        page.goto(url)
        return page

    with need("playwright.sync_api").sync_playwright() as playwright:
        names = (os.environ.get("EDGED_CHROMIUM", "chromium"), "chromium-browser", "google-chrome")
        found = filter(None, map(shutil.which, (*names, playwright.chromium.executable_path)))
        path = next(found, None) or missing("Chromium, on the PATH or in EDGED_CHROMIUM")
        flags = ["--disable-quic", "--no-proxy-server"]
        browser = playwright.chromium.launch(executable_path=path, args=flags)
        yield open_page
        browser.close()
    assert faults == []


@pytest.fixture
def expect():
    expect = need("playwright.sync_api").expect
    expect.set_options(timeout=60_000)
    return expect
