"""The wait for the next building in the review page, with 100,000 buildings and with 1,000.

From the key that decides one until both pictures of the next are on screen, in headless Chromium,
while the queue learns.
The imagery is real, and repeated; the buildings are boxes on a grid.
"""

import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import shapely
from common import arguments, conclude, tiled_pair
from playwright.sync_api import sync_playwright

import roofdiff
from roofdiff.runs.folder import SavedRun

SIDE = 4096
DECISIONS = 100
TIMED_KEY = """async (key) => {
  const [title, pictures] = ["title", "pictures"].map((id) => document.getElementById(id));
  const [last, start] = [title.textContent, performance.now()];
  document.body.dispatchEvent(new KeyboardEvent("keydown", { key, bubbles: true }));
  while (title.textContent === last || pictures.ariaBusy === "true") {
    await new Promise((wake) => setTimeout(wake));
  }
  return performance.now() - start;
}"""


def fill(folder: Path, count: int) -> None:
    rng, across = np.random.default_rng(0), int(np.ceil(count**0.5))
    with SavedRun.open(folder).layers(writing=True) as layers:
        layers.keep_only(["none"])
        for index in range(count):
            x, y = np.multiply(divmod(index, across), (SIDE - 12) / across)
            fields = {"change": "new", "detected": "new", "status": "unreviewed", "source": "model"}
            fields |= {"area_m2": rng.uniform(10, 400), "confidence": round(rng.random(), 3)}
            layers.insert("buildings", shapely.box(x, y, x + 10, y + 10), fields)


def waits(folder: Path) -> list[float]:
    command = [sys.executable, "-m", "roofdiff", "review", folder, "--no-browser", "--port", "0"]
    with (
        subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server,
        sync_playwright() as playwright,
    ):
        try:
            page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
            page.goto(server.stdout.readline().split()[-1], wait_until="networkidle")
            found = []
            for turn in range(DECISIONS):
                found.append(page.evaluate(TIMED_KEY, "aar"[turn % 3]))
                page.wait_for_timeout(400)  # a very quick reviewer
            return found
        finally:
            server.terminate()


def main() -> None:
    data, slowest = arguments(__doc__).parse_args().data, []
    with tempfile.TemporaryDirectory() as folder:
        run = roofdiff.detect(*tiled_pair(data, SIDE, Path(folder)), Path(folder, "run")).folder
        for count in (1_000, 100_000):
            fill(run, count)
            median, most = np.percentile(found := waits(run), [50, 95])
            slowest.append(max(found))
            print(
                f"{count:,}: median {median:.0f} ms; 95% {most:.0f} ms; worst {max(found):.0f} ms"
            )
    print(f"worst wait, large over small: {slowest[1] / slowest[0]:.1f} times")
    conclude({"every next building in under 200 ms": slowest[1] < 200})


if __name__ == "__main__":
    main()
