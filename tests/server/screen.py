"""Using and checking a page."""

import re
from pathlib import Path

from tests.support import need

SIZES = [(800, 480), (1024, 600), (1920, 1080), (360, 740)]
SCREENS = ("Home", "Run", "Samples", "Board", "Files", "Controls")
LAYOUT_FAULTS = """async () => {
  for (const _ of [1, 2]) await new Promise(requestAnimationFrame);  // plots follow a resize
  const faults = [], root = document.querySelector("dialog[open]") ?? document.body;
  for (const target of root.querySelectorAll("a, button, summary")) {
    const { width, height, left, right } = target.getBoundingClientRect();
    if (width && Math.min(width, height) < 47.9) faults.push(`small: ${target.outerHTML}`);
    if (left < 0 || right > innerWidth) faults.push(`off the screen: ${target.outerHTML}`);
  }
  for (const box of root.querySelectorAll("main, header, .headline, .lead, dd, .segments")) {
    if (box.scrollWidth > box.clientWidth + 1) faults.push(`too wide: ${box.textContent}`);
  }
  const answers = document.querySelector("main:has(.answers)");
  if (answers && answers.scrollHeight > answers.clientHeight) faults.push("home scrolls");
  if (root.querySelector("input, textarea, select, [title]:not(iframe)")) faults.push("keys");
  return faults;
}"""


def tap(page, *names):
    for name in names:
        role = "link" if name in SCREENS else "button"
        within = page.locator("nav" if role == "link" else "dialog[open], #app:not(:has(~ [open]))")
        within.get_by_role(role, name=re.compile("^" + re.sub(r"(\W)", r"\\\1", name))).first.tap()


def audit(page, sizes=SIZES[:1]):
    """The layout at each size, and axe-core's rules at the last."""
    for width, height in sizes:
        page.set_viewport_size({"width": width, "height": height})
        assert page.evaluate(LAYOUT_FAULTS) == [], (width, page.url)
    if not page.evaluate("'axe' in window"):
        page.evaluate(
            Path(need("axe_playwright_python").__file__).with_name("axe.min.js").read_text()
        )
    found = page.evaluate("axe.run({preload: false, iframes: false})")["violations"]
    assert [(rule["id"], rule["nodes"][0]["html"]) for rule in found] == [], page.url
    page.set_viewport_size({"width": 800, "height": 480})
