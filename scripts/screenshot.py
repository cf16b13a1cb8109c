"""Remakes docs/report.png from a recorded race. Needs a build and `scripts/setup.sh browser`."""

import argparse
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from playwright.sync_api import sync_playwright

ROOT = Path(__file__).resolve().parents[1]
TRACE = "examples/recorded/tiles_racy.wlt"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", nargs="?", type=Path, default=ROOT / "build")
    warplens = parser.parse_args().build.resolve() / "bin/warplens"
    chromium = shutil.which("chromium") or sys.exit("no chromium; run scripts/setup.sh browser")
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
        report = Path(folder, "report.html")
        subprocess.run(
            [warplens, "analyze", "data-race", "-o", report, TRACE], cwd=ROOT, check=False
        )
        browser = playwright.chromium.launch(executable_path=chromium)
        page = browser.new_page(viewport={"width": 1060, "height": 600})
        page.goto(report.as_uri())
        page.wait_for_selector(".timeline g.lacks", state="attached")
        bottom = page.evaluate("document.querySelector('#timeline').getBoundingClientRect().bottom")
        page.set_viewport_size({"width": 1060, "height": round(bottom) + 12})
        page.screenshot(path=ROOT / "docs/report.png")


if __name__ == "__main__":
    main()
