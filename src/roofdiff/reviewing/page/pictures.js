// Before and after close-ups of one building, with its outline.

import { bounds, element } from "./page.js";
import { run, tileUrl } from "./server.js";

const SVG = "http://www.w3.org/2000/svg";

function closeUp(building, size, metres) {
  const [left, top, right, bottom] = bounds(building);
  const ground = Math.max(1.7 * Math.max(right - left, bottom - top), metres / run.pixel_size_m);
  const zoom = Math.min(Math.max(Math.floor(Math.log2(size / ground)), run.zooms[0]), run.zooms[1]);
  const scale = 2 ** zoom;
  const side = Math.min(Math.round(ground * scale), 768);
  const [x, y] = [left + right, top + bottom].map((sum) => Math.round((sum * scale - side) / 2));
  return {
    url: (layer) => tileUrl(layer, zoom, x, y, side),
    box: [x, y, side, side].map((value) => value / scale).join(" "),
  };
}

// Resolves with two figures once their pictures are ready to be seen, and rejects if they fail.
export async function figures(building, size = 640, metres = 50) {
  const { url, box } = closeUp(building, size, metres);
  const made = ["before", "after"].map((date, index) => {
    const [figure, outline] = [element("figure", ""), document.createElementNS(SVG, "svg")];
    const path = outline.appendChild(document.createElementNS(SVG, "path"));
    outline.setAttribute("viewBox", box);
    path.setAttribute("d", building.outline.map((ring) => `M${ring}Z`).join(""));
    figure.append(
      Object.assign(new Image(), { src: url(date), alt: run.dates[index] }),
      Object.assign(new Image(), { src: url("unassessed"), alt: "" }),
      outline,
      element("figcaption", run.dates[index], "date"),
    );
    return figure;
  });
  await Promise.all(made.map((figure) => figure.firstChild.decode()));
  return made;
}
