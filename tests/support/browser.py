"""Open a page in headless Chromium, as a reader would."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from playwright.sync_api import Browser, sync_playwright

WIDTHS = {"desktop": 1280, "phone": 360}
_NAMES = ("chromium", "chromium-browser", "google-chrome")


@contextmanager
def chromium() -> Iterator[Browser]:
    executable = next(filter(None, map(shutil.which, _NAMES)), None)
    assert executable, "This test needs chromium on the PATH."
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=executable, args=["--disable-gpu"])
        try:
            yield browser
        finally:
            browser.close()


def assert_page_is_sound(path: Path) -> None:
    """No console error, request, broken image or sideways overflow, at a desk or on a phone."""
    with chromium() as browser:
        faults = {name: _faults(browser, path, width) for name, width in WIDTHS.items()}
    assert not any(faults.values()), faults


def _faults(browser: Browser, path: Path, width: int) -> list[str]:
    address = path.resolve().as_uri()
    faults: list[str] = []

    def on_request(request):
        if request.url != address and not request.url.startswith("data:"):
            faults.append(f"request: {request.url}")

    def on_console(message):
        if message.type in ("error", "warning"):
            faults.append(f"console: {message.text}")

    page = browser.new_page(viewport={"width": width, "height": 800}, offline=True)
    page.on("request", on_request)
    page.on("console", on_console)
    page.on("pageerror", lambda error: faults.append(f"script: {error}"))
    page.goto(address)
    page.evaluate("document.querySelectorAll('details').forEach(d => d.open = true)")
    broken = page.evaluate("[...document.images].filter(i => !i.naturalWidth).map(i => i.alt)")
    faults += [f"broken image: {alt}" for alt in broken]
    if (needed := page.evaluate("document.documentElement.scrollWidth")) > width:
        faults.append(f"overflow: {needed} px")
    page.close()
    return faults
