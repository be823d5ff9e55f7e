"""The page in Chromium, by touch alone, on the real daemon."""

import io
import os
import signal
import subprocess

import pytest

from edged.networks.catalogue import DEMO_MODEL
from tests.board.trees import battery, heat
from tests.server.screen import SIZES, audit, tap
from tests.support import arrive, missing, need, simulated
from tools.rig import EDGED, published_ids, summary_rows, wait_for

SCRIPT, FORMULA = "<script>alert(1)</script>", "=cmd()"


def test_a_day_on_every_screen(field, open_page, expect):
    field.model = "auto"
    page = open_page(url := field.start().url)
    expect(page.locator(".checks")).to_contain_text(f"Watching{field.watch}")
    expect(page.locator(".checks")).to_contain_text("No model is installed")
    expect(page.locator("#simulated")).to_be_hidden()
    audit(page, SIZES)

    battery(field.board, 50)
    arrive(
        field.watch / "a/a.pod5", simulated(7, sample_id=SCRIPT, acquisition_start_milliseconds=1)
    )
    arrive(field.watch / "b/b.pod5", simulated(5, seed=1, sample_id=FORMULA))
    (broken := field.watch / "<img src=x onerror=alert(1)>.pod5").write_text("not signal")
    expect(page.locator("#reads")).to_have_text("12")
    expect(page.locator("#data")).to_contain_text("2 runs")
    expect(page.locator("#pace")).to_contain_text("Keeping up")
    expect(page.locator("#health")).to_contain_text("Healthy52 °C · 12.0 W")
    expect(page.locator("#simulated")).to_be_visible()
    expect(page.locator(".banner")).to_contain_text(broken.name)

    ready = {
        "Home": ".banner",
        "Run": "path.area",
        "Board": ".label",
        "Files": "#fates li",
        "Controls": ".tile",
    }
    for theme, sizes in (("dark", SIZES[::-1]), ("sunlight", SIZES)):
        expect(page.locator("html")).to_have_attribute("data-theme", theme)
        for screen, selector in ready.items():
            tap(page, screen)
            expect(page.locator(f"main#{screen.lower()}")).to_be_visible()
            expect(page.locator(selector).first).to_be_visible()
            audit(page, sizes)
        tap(page, "Theme")

    tap(page, "Run")
    expect(page.locator("#run-picker")).to_have_text(SCRIPT)
    expect(page.locator("#n50")).to_have_text(f"{n50(field)} b")
    tap(page, "Channels")
    expect(page.locator(".chosen h2")).to_have_text("7 of 512 channels active")
    page.locator(".chosen edged-drawing").tap()
    expect(page.locator(".readout")).to_contain_text("Channel ")
    tap(page, SCRIPT, FORMULA)
    expect(page.locator(".chosen h2")).to_have_text("5 of 512 channels active")
    tap(page, "Report")
    expect(page.frame_locator("iframe").locator("h1")).to_have_text(FORMULA)
    tap(page, "Close")

    heat(field.board, 101)
    tap(page, "Home")
    expect(page.locator("#health")).to_contain_text("Too hot")
    expect(page.locator("#pace")).to_contain_text("Paused, because the board reached 101")
    tap(page, "Board")
    expect(page.locator(".chosen path.flag").first).to_be_visible()
    tap(page, "Decisions")
    expect(page.locator(".chosen .rows")).to_contain_text("agoPaused, because")
    heat(field.board, 50)

    tap(page, "Files")
    expect(page.locator("#alerts h2")).to_have_text("1 new alert")
    tap(page, "Got it")
    expect(page.locator("#alerts summary")).to_contain_text("1 acknowledged")
    tap(page, "Retry")
    expect(page.locator(".toasts")).to_contain_text("tried again")
    broken.unlink()
    expect(page.locator("#alerts summary")).to_be_hidden()

    # A frozen daemon closes no connection. The page's own clock is what must notice.
    tap(page, "Home")
    field.process.send_signal(signal.SIGSTOP)
    page.evaluate("new Promise((resolve) => setTimeout(resolve, 4900))")
    assert (page.locator("#lost").count(), page.locator("#reads").count()) == (1, 0)
    audit(page)
    field.stop(signal.SIGKILL)
    field.start("--port", url.rpartition(":")[2])
    expect(page.locator("#reads")).to_have_text("12")


def n50(field):
    first = field.get("runs")["runs"][0]["id"]
    return field.get(f"runs/{first}")["statistics"]["n50_bases"]


def test_every_control(field, open_page, expect):
    first = arrive(field.watch / "a.pod5", (reads := simulated(10))[:5])
    page = open_page(f"{(url := field.start().url)}/#/controls")
    field.wait(lambda status: status["reads"] == 5)
    tap(page, "Pause", "Cancel")
    assert not field.get()["choices"]["paused"]
    tap(page, "Pause", "Pause", "Profile", "Battery", "Battery", "9", "8", "Erase", "9", ".", "5")
    audit(page, SIZES)
    tap(page, "Save", "Battery", "Enter its charge", "6", "0", "Save")
    field.wait(lambda status: 59 < (status["board"]["battery"] or {}).get("percent", 0) <= 60)

    tap(page, "Import", "USB drive", "holiday.zip")
    expect(page.locator("#job")).to_contain_text("cannot be read as a model")
    tap(page, "Done", "Import", "USB drive", "field_fast@v2")
    expect(page.locator("#job")).to_have_text("Installed field_fast@v2.")
    tap(page, "Done", "Model")
    expect(page.locator(".options")).to_contain_text("field_fast@v2")
    audit(page, SIZES)
    tap(page, "field_fast@v2", "Switch", "Theme")
    expect(page.locator("html")).to_have_attribute("data-theme", "sunlight")

    arrive(field.watch / "b.pod5", reads[5:9])
    field.stop()
    field.start("--port", url.rpartition(":")[2])
    status = field.wait(lambda status: status["backlog_samples"] and status["board"]["battery"])
    assert (status["state"], status["reads"], status["governor"]["profile"]) == (
        "paused",
        5,
        "battery",
    )
    assert (status["choices"]["capacity_watt_hours"], status["choices"]["theme"]) == (
        99.5,
        "sunlight",
    )
    assert 59 < status["board"]["battery"]["percent"] <= 60
    tap(page, "Resume")
    status = field.wait(lambda status: status["reads"] == 9)
    assert status["runs"][0]["model"].endswith(", field_fast@v2")
    tap(page, "Model", DEMO_MODEL, "Switch")
    field.wait(lambda status: status["choices"]["model"] == DEMO_MODEL)
    arrive(field.watch / "c.pod5", reads[9:])
    field.wait(lambda status: status["published_reads"] == 10)
    assert summary_rows(field.output)[-1]["basecall_model"] == DEMO_MODEL

    tap(page, "Export", "simulated", "USB drive", "Raw signal too")
    expect(page.locator("#job")).to_contain_text("verified")
    audit(page)
    assert first < set(published_ids(field.drive)) == {read.read_id for read in reads}
    assert next(field.drive.rglob("b.pod5")).read_bytes() == (field.watch / "b.pod5").read_bytes()
    tap(page, "Eject")
    expect(page.locator(".toasts")).to_contain_text("can be unplugged")

    tap(page, "Clock", "Later year")
    audit(page, SIZES)
    tap(page, "Set the clock")
    expect(page.locator(".toasts")).to_contain_text("The clock is set")
    tap(page, "Power off", "Power off")
    expect(page.locator("#off")).to_be_visible()
    mount, eject, clock, off = field.commands()
    assert ("/dev/sda1" in mount, "--umount" in eject, off) == (True, True, "systemctl poweroff")
    assert (int(clock.partition("@")[2]) - status["clock"]) / 86_400 == pytest.approx(365.5, abs=1)


def test_a_phone_pairs_by_the_qr_code_and_is_revoked(rig, open_page, expect):
    board = open_page(f"{rig.start().url}/#/controls")
    tap(board, "Phones", "Pair a device", "Allow")
    board.wait_for_selector(".qr, .toasts button")
    if "no network" in board.inner_text(".toasts"):
        missing("a network interface")
    audit(board, SIZES)
    picture = need("PIL.Image").open(io.BytesIO(board.screenshot()))
    link = need("zxingcpp").read_barcode(picture).text
    assert "127.0.0.1" not in link  # the board's own address on its network

    phone = open_page(link.partition("#")[0], 360, 740)
    expect(phone.locator("#pairing")).to_be_visible()
    audit(phone, SIZES)
    phone.goto(link)
    expect(phone.locator(".checks")).to_contain_text(str(rig.watch))
    expect(board.locator(".toasts")).to_contain_text("The device is paired")
    tap(board, "Phones", "Revoke", "Revoke")
    expect(phone.locator("#pairing")).to_be_visible()
    wait_for(lambda: rig.get("network")["clients"] == [])


def test_the_demo_shows_its_measured_identity(open_page, expect, tmp_path):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    environment = {**os.environ, "TMPDIR": str(tmp_path)}
    with subprocess.Popen([*EDGED, "demo", "--port", "0"], env=environment, **pipes) as demo:
        try:
            page = open_page(next(line for line in demo.stderr if "Dashboard" in line).split()[-1])
            expect(page.locator("#identity")).to_contain_text("%")
            expect(page.locator("#simulated")).to_be_visible()
            assert float(page.inner_text("#identity").rstrip("%")) >= 90
            page.locator("#goal").tap()
            expect(page.locator("button.sample", has_text="river-1")).to_contain_text("Methyl.")
        finally:
            demo.send_signal(signal.SIGINT)
        last_line = demo.communicate(timeout=60)[0].splitlines()[-1]
    assert demo.returncode == 0
    assert last_line.startswith("Simulated run")
    assert float(last_line.split()[-1].rstrip("%")) >= 90
    assert not list(tmp_path.glob("edged-demo-*"))
