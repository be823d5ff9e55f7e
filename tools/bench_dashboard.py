"""The dashboard on an invented run of 10 million reads: routes, the page, and its cost."""

import argparse
import itertools
import json
import os
import shutil
import statistics
import tempfile
import threading
import time
import urllib.request
import uuid
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from playwright.sync_api import Browser, Page, sync_playwright

from edged.reads.formats import open_signal_file
from edged.simulate.library import Library
from edged.simulate.pod5_writer import write_pod5
from tools.bench_daemon import invent_history
from tools.rig import Rig
from tools.scene import invent_board, invent_run, invent_samples

READS, HOURS = 10_000_000, 72
_DRAWN = {
    "home": "#reads",
    "run/1": "path.area",
    "samples/1": ".sketch",
    "board": "dd",
    "files": "#fates li",
    "controls": ".tile",
}
_FOLLOWED = ["runs/1", "runs/1/samples", "board/chart", "files?state=done&limit=20"]
_OPENER = urllib.request.build_opener(urllib.request.ProxyHandler({}))
_ROUND_SECONDS = 6
_BACKLOG_SAMPLES = 220_000_000
_KEEP_STREAM = """{
  const Real = EventSource;
  window.EventSource = function (url) { return (window.stream = new Real(url)); };
}"""
# An event for every ten seconds, through the page's own handler; a new screen every ten minutes.
_PASS_TIME = """async ([fromHour, toHour, screens]) => {
  const status = await (await fetch("/api/v1/status")).json();
  for (let second = 3600 * fromHour; second < 3600 * toHour; second += 10) {
    const runs = status.runs.map((run) => ({ ...run, live: true, pass_bases: 1e5 * second }));
    const alerts = [{ id: `${second}`, level: "info", message: `At ${second}` }];
    const clock = status.clock + second;
    const data = JSON.stringify({ ...status, runs, alerts, new_alerts: 1, clock });
    stream.dispatchEvent(new MessageEvent("status", { data }));
    if (second % 600 === 0) location.replace(`#/${screens[(second / 600) % screens.length]}`);
    if (second % 200 === 0) await new Promise((resolve) => setTimeout(resolve, 15));
  }
  location.replace("#/home");
}"""


def routes(rig: Rig) -> None:
    paths = rig.get("openapi.json")["paths"]
    asked: list[tuple[str, str, bytes | None]] = [
        ("GET", path.format(run_id=1, name="barcode01"), None)
        for path in paths
        if "get" in paths[path]
    ]
    asked += [
        ("GET", f"/api/v1/board/chart?seconds={3600 * HOURS}", None),
        ("POST", "/api/v1/alerts/all/acknowledge", None),
        ("PATCH", "/api/v1/choices", json.dumps({"theme": "dark"}).encode()),
    ]
    timings = {}
    for method, path, body in asked:
        milliseconds = timings[path] = list[float]()
        for _ in range(20):
            headers, started = {"Content-Type": "application/json"}, time.monotonic()
            with _OPENER.open(
                urllib.request.Request(rig.url + path, body, headers, method=method)
            ) as answer:
                answer.read(40 if path.endswith("events") else None)
                milliseconds.append(1000 * (time.monotonic() - started))
            if path.endswith("events") and len(milliseconds) == 5:  # closed streams linger a little
                break
    for path, milliseconds in sorted(timings.items(), key=lambda pair: -max(pair[1])):
        median, slowest = statistics.median(milliseconds), max(milliseconds)
        print(f"{path:44} median {median:5.1f} ms, slowest {slowest:5.1f} ms")


def open_screen(browser: Browser, rig: Rig, screen: str) -> Page:
    page = browser.new_page(viewport={"width": 1024, "height": 600}, bypass_csp=True)
    page.add_init_script(_KEEP_STREAM)
    page.goto(f"{rig.url}/#/{screen}", wait_until="commit")
    return page


def first_drawing(browser: Browser, rig: Rig) -> None:
    for screen, selector in _DRAWN.items():
        with closing(open_screen(browser, rig, screen)) as page:
            drawn = page.wait_for_function(
                f"document.querySelector('{selector}') && performance.now()"
            )
            sizes = page.evaluate(
                "performance.getEntries().map((entry) => entry.transferSize ?? 0)"
            )
            print(f"{screen:9} {sum(sizes) / 1000:.0f} kB, drawn after {drawn.json_value():.0f} ms")


def memory(browser: Browser, rig: Rig) -> None:
    with closing(open_screen(browser, rig, "home")) as page:
        page.wait_for_function("window.stream")
        tools = page.context.new_cdp_session(page)
        for hour in range(0, HOURS, 12):
            page.evaluate(_PASS_TIME, [hour, hour + 12, list(_DRAWN)])
            page.locator("#data path.line").wait_for()  # a handle to it would keep it alive
            tools.send("HeapProfiler.collectGarbage")
            heap, counts = tools.send("Runtime.getHeapUsage"), tools.send("Memory.getDOMCounters")
            print(
                f"after {hour + 12} h: heap {heap['usedSize'] / 1e6:.2f} MB, "
                f"{counts['nodes']} nodes, {counts['jsEventListeners']} listeners",
                flush=True,
            )


def work_rates(rig: Rig) -> tuple[float, float]:
    """Samples a second; and the worker's processor time a second, which is far less noisy."""
    worker = rig.child("worker")
    assert worker

    def totals() -> NDArray[np.float64]:
        samples = sum(device["samples"] for device in rig.get()["devices"])
        return np.array([samples, sum(worker.cpu_times()[:2]), time.monotonic()])

    before = totals()
    time.sleep(_ROUND_SECONDS)
    samples, busy_seconds, seconds = totals() - before
    assert rig.get()["backlog_samples"], "the backlog ran out"
    return samples / seconds, busy_seconds / seconds


@contextmanager
def pages_here(browser: Browser, rig: Rig, count: int) -> Iterator[None]:
    pages = [open_screen(browser, rig, screen) for screen in ([*_DRAWN] * 2)[:count]]
    for page in pages:
        page.wait_for_function("window.stream?.readyState === 1")
    time.sleep(count)  # until they have finished starting
    yield
    for page in pages:
        page.close()
    time.sleep(1)


@contextmanager
def pages_elsewhere(rig: Rig, count: int) -> Iterator[None]:
    """They ask what a page asks, and draw nothing: a phone has its own processor."""
    stop = threading.Event()

    def follow(route: str) -> None:
        with _OPENER.open(f"{rig.url}/api/v1/events") as stream:
            events = (line for line in stream if line.startswith(b"data"))
            for number, _ in enumerate(itertools.takewhile(lambda _: not stop.is_set(), events)):
                if number % 3 == 0:
                    with _OPENER.open(f"{rig.url}/api/v1/{route}") as answer:
                        answer.read()

    with ThreadPoolExecutor(count) as pool:
        following = pool.map(follow, (_FOLLOWED * 3)[:count])
        yield
        stop.set()
        list(following)


def ten_dashboards(browser: Browser, rig: Rig, drawn_here: int, rounds: int) -> None:
    ratios, alone = [], work_rates(rig)
    for _ in range(rounds):
        with pages_here(browser, rig, drawn_here), ExitStack() as others:
            if drawn_here < 10:
                others.enter_context(pages_elsewhere(rig, 10 - drawn_here))
            watched = work_rates(rig)
        before, alone = alone, work_rates(rig)
        ratios.append(2 * np.array(watched) / np.add(before, alone))
    print(f"Ten dashboards, {drawn_here} of them drawn on this machine, over none:")
    for name, values in zip(("speed", "worker's time"), np.transpose(ratios), strict=True):
        print(f"  {name}: median {np.median(values):.3f}, {min(values):.3f} to {max(values):.3f}")


def add_backlog(rig: Rig, source: Path) -> None:
    with closing(open_signal_file(source)) as file:
        reads = [file.read(entry) for entry in file.entries()]
    copies = _BACKLOG_SAMPLES // sum(len(read.signal) for read in reads)
    fresh = (replace(read, read_id=str(uuid.uuid4())) for read in reads * copies)
    write_pod5(rig.watch / ".backlog", fresh).rename(rig.watch / "backlog.pod5")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path)
    parser.add_argument("reads", type=Path, help="a signal file, repeated to keep the daemon busy")
    arguments = parser.parse_args()
    with (
        tempfile.TemporaryDirectory() as scratch,
        closing(Rig(Path(scratch), arguments.model)) as rig,
        sync_playwright() as playwright,
    ):
        os.environ["EDGED_MODELS"] = f"{scratch}/models"
        write_pod5(rig.watch / "first.pod5", Library(0, 500).reads(1))
        assert rig.run_until_idle() == 0
        invent_history(rig, READS)
        invent_run(rig.state, READS, HOURS)
        invent_samples(rig.state)
        invent_board(rig.state, HOURS)
        path = shutil.which(os.environ.get("EDGED_CHROMIUM", "chromium"))
        browser = playwright.chromium.launch(executable_path=path, args=["--disable-quic"])
        rig.start().wait(lambda status: status["state"] == "idle")
        first_drawing(browser, rig)
        memory(browser, rig)
        add_backlog(rig, arguments.reads)
        rig.wait(lambda status: status["samples_per_second"])
        print("While basecalling:")
        routes(rig)
        first_drawing(browser, rig)
        ten_dashboards(browser, rig, drawn_here=1, rounds=7)
        ten_dashboards(browser, rig, drawn_here=10, rounds=3)


if __name__ == "__main__":
    main()
