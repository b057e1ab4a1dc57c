"""Opening our pages in headless Chromium, and reading them as a user would."""

import contextlib
import re
import shutil

from playwright.sync_api import sync_playwright
from support import unavailable

WIDTHS = (800, 1440)


@contextlib.contextmanager
def chromium():
    if not (program := shutil.which("chromium")):
        unavailable("needs chromium on PATH")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program)
        yield browser
        browser.close()


@contextlib.contextmanager
def page_in(browser, path, width=1280, height=900):
    """A Playwright page. Any error in its console, and any request that it makes, fails."""
    address, faults = path.resolve().as_uri(), []
    page = browser.new_page(viewport={"width": width, "height": height}, offline=True)
    page.set_default_timeout(90_000)  # for a busy machine
    page.on("console", lambda message: message.type == "error" and faults.append(message.text))
    page.on("pageerror", lambda error: faults.append(str(error)))
    page.on("request", lambda request: request.url != address and faults.append(request.url))
    page.goto(address)
    yield page
    page.close()
    assert not faults


@contextlib.contextmanager
def open_page(path, width=1280, height=900):
    with chromium() as browser, page_in(browser, path, width, height) as page:
        yield page


def cells(page, table, heading):
    """Those of the first column whose heading begins so."""
    headings = page.locator(f"#{table} th").all_text_contents()
    number = next(n for n, text in enumerate(headings, 1) if text.startswith(heading))
    return page.locator(f"#{table} tbody td:nth-child({number})")


def column(page, table, heading):
    return cells(page, table, heading).all_text_contents()


def numbers(page, table, heading):
    return [int(text.replace(",", "") or 0) for text in column(page, table, heading)]


def values(page, table, heading):
    """The numbers behind a column's rounded texts."""
    return cells(page, table, heading).evaluate_all("all => all.map((e) => +e.dataset.value)")


def total(page, key):
    return float(page.locator(f"#{key}").get_attribute("data-value"))


def view(page):
    """The first cycle and the end of what the timeline shows."""
    return tuple(map(int, re.findall(r"\d+", page.text_content("#view").replace(",", ""))))


def can_be_pointed_at(locator):
    """For each element, whether it is within the window's width, with nothing over its middle."""
    return locator.evaluate_all(
        """all => all.map((element) => {
            const { left, right, top, bottom } = element.getBoundingClientRect();
            const found = document.elementFromPoint((left + right) / 2, (top + bottom) / 2);
            return left >= 0 && right <= innerWidth && element.contains(found);
        })"""
    )


def contrast(one, other):
    """WCAG's ratio, for two colours as (red, green, blue)."""

    def luminance(colour):
        shares = (c / 255 for c in colour[:3])
        r, g, b = (c / 12.92 if c <= 0.04045 else ((c + 0.055) / 1.055) ** 2.4 for c in shares)
        return 0.2126 * r + 0.7152 * g + 0.0722 * b

    dark, light = sorted(map(luminance, (one, other)))
    return (light + 0.05) / (dark + 0.05)
