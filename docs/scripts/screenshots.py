"""Makes the manual's pictures from the demo: the town, the review page, a sheet and the report."""

import shutil
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import rasterio
from PIL import Image, ImageDraw
from playwright.sync_api import Page, sync_playwright

import roofdiff
from roofdiff.outputs.style import COLOURS

IMAGES = Path(__file__).parents[1] / "images"
JPEG = {"type": "jpeg", "quality": 80}
GAP_PX = 8
ACCEPTED = 4  # changes that are accepted before the pictures are taken


def town(demo: Path) -> None:
    """Run the demo, and save its two images side by side, with the changes outlined."""
    buildings = roofdiff.demo(demo).detection.buildings
    before, after = (Image.open(demo / f"drawn-{name}.tif") for name in ("before", "after"))
    with rasterio.open(demo / "drawn-after.tif") as file:
        outlines = buildings.affine_transform((~file.transform).to_shapely())
    for outline, change in zip(outlines, buildings["change"], strict=True):
        ImageDraw.Draw(after).line(list(outline.exterior.coords), COLOURS[change], 3, "curve")
    both = Image.new("RGB", (2 * after.width + GAP_PX, after.height), "white")
    both.paste(before)
    both.paste(after, (after.width + GAP_PX, 0))
    both.save(IMAGES / "demo.jpg", quality=JPEG["quality"])


def detect(demo: Path, output: Path) -> None:
    """Run the detection of the tutorial."""
    county = demo / "drawn-county.gpkg"
    roofdiff.detect(
        county,
        demo / "drawn-after.tif",
        output,
        model="open",
        dates=(2019, 2024),
        parcels=county,
        permits=demo / "drawn-permits.csv",
        zones=county,
        history={2019: demo / "drawn-before.tif", 2021: demo / "drawn-between.tif"},
    )


def review(page: Page, run: Path) -> None:
    """Accept a few unpermitted changes, and take the picture of the review page."""
    options = ["--no-browser", "--port", "0", "--reviewer", "analyst"]
    command = [sys.executable, "-m", "roofdiff", "review", str(run), *options]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            page.goto(server.stdout.readline().split()[-1])
            page.select_option("#permitted", label="Unpermitted")
            for _ in range(ACCEPTED):
                settle(page)
                page.keyboard.press("a")
            settle(page)
            page.screenshot(path=IMAGES / "review.jpg", **JPEG)
        finally:
            server.terminate()


def settle(page: Page) -> None:
    """Wait until the review page has saved its last action, and has loaded its pictures."""
    page.wait_for_timeout(2000)
    page.wait_for_selector("[aria-busy=true]:visible", state="detached")


def main() -> None:
    with TemporaryDirectory() as temporary, sync_playwright() as playwright:
        demo, run = Path(temporary, "demo"), Path(temporary, "check")
        town(demo)
        detect(demo, run)
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 1280, "height": 800})
        review(page, run)

        export = roofdiff.export(run, run.parent / "export", status=["accepted"], unpermitted=True)
        page.goto((export.folder / "parcels.html").as_uri())
        page.set_viewport_size({"width": 860, "height": 1100})
        with_permit = page.locator("section", has_text="Building work").first
        with_permit.screenshot(path=IMAGES / "parcel-sheet.jpg", **JPEG)

        page.set_viewport_size({"width": 1100, "height": 1200})
        page.goto((run / "report.html").as_uri())
        page.screenshot(path=IMAGES / "report.jpg", **JPEG)


if __name__ == "__main__":
    main()
