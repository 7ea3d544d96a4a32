"""Open a page in a headless browser, as a reader would."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from selenium import webdriver
from selenium.webdriver.remote.webdriver import WebDriver

WIDTHS = {"desktop": 1280, "phone": 390}
_OFFLINE = ("disable-background-networking", "disable-component-update", "disable-sync")


def _program(*names: str) -> str:
    found = next(filter(None, map(shutil.which, names)), None)
    assert found, f"This test needs {names[0]} on the PATH."
    return found


@contextmanager
def chromium(downloads: Path | None = None) -> Iterator[WebDriver]:
    options = webdriver.ChromeOptions()
    options.binary_location = _program("chromium", "chromium-browser", "google-chrome")
    for flag in ("headless", "disable-gpu", *_OFFLINE, *["no-sandbox"] * (os.geteuid() == 0)):
        options.add_argument(f"--{flag}")
    options.add_experimental_option("prefs", {"download.default_directory": str(downloads)})
    options.set_capability("goog:loggingPrefs", {"browser": "WARNING"})
    options.enable_bidi = True
    with webdriver.Chrome(options, webdriver.ChromeService(_program("chromedriver"))) as browser:
        yield browser


@contextmanager
def firefox(downloads: Path | None = None) -> Iterator[WebDriver]:
    options = webdriver.FirefoxOptions()
    options.binary_location = _program("firefox", "firefox-esr")
    options.add_argument("-headless")
    options.set_preference("browser.download.folderList", 2)
    options.set_preference("browser.download.dir", str(downloads))
    options.set_preference("browser.download.alwaysOpenPanel", False)
    options.set_preference("browser.download.viewableInternally.enabledTypes", "")
    options.enable_bidi = True
    with webdriver.Firefox(options, webdriver.FirefoxService(_program("geckodriver"))) as browser:
        yield browser


def visit(browser: WebDriver, path: Path, width: int) -> None:
    """A window cannot be as narrow as a phone, but its viewport can."""
    viewport = {"width": width, "height": 800}
    browser.browsing_context.set_viewport(context=browser.current_window_handle, viewport=viewport)
    browser.get(path.resolve().as_uri())


def assert_page_is_sound(path: Path) -> None:
    """No console error, request or sideways overflow, at a desk or on a phone."""
    with chromium() as browser:
        faults = {name: _faults(browser, path, width) for name, width in WIDTHS.items()}
    assert not any(faults.values()), faults


def _faults(browser: WebDriver, path: Path, width: int) -> list[str]:
    visit(browser, path, width)
    run = browser.execute_script
    run("document.querySelectorAll('details').forEach(d => d.open = true)")
    linked = run("return [...document.querySelectorAll('[src], link')].map(e => e.src || e.href)")
    faults = [f"request: {address}" for address in linked if not address.startswith("data:")]
    faults += [f"console: {entry['message']}" for entry in browser.get_log("browser")]
    if (needed := run("return document.documentElement.scrollWidth")) > width:
        faults.append(f"overflow: {needed} px")
    return faults
