"""A report's size, and the times to write and open it: python benchmarks/report.py MODEL CONFIG"""

import shutil
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from playwright.sync_api import Browser, sync_playwright

import accel

DRAWN = "new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done)))"


def seconds_to_open(browser: Browser, path: Path) -> float:
    page = browser.new_page(offline=True)
    start = time.perf_counter()
    page.goto(path.as_uri())
    page.evaluate(DRAWN)
    seconds = time.perf_counter() - start
    page.close()
    return seconds


def main() -> None:
    start = time.process_time()
    model = accel.compile(sys.argv[1], config=sys.argv[2])
    compiling = time.process_time() - start
    run = model.run(*(np.zeros(each.shape, each.container) for each in model.inputs.values()))
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
        report, plain = Path(folder, "report.html"), Path(folder, "plain.html")
        start = time.process_time()
        accel.save_report(run, report)
        writing = time.process_time() - start
        print(f"written in {writing:.1f} s of CPU: {writing / compiling:.1f} times the compile")
        plain.write_text("<p>One line.</p>")
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        ours, least = (
            np.median([seconds_to_open(browser, path) for _ in range(5)])
            for path in (report, plain)
        )
        print(
            f"{report.stat().st_size / 1e6:.2f} MB, drawn in {ours:.2f} s: "
            f"{ours / least:.1f} times a page of one line"
        )


if __name__ == "__main__":
    main()
