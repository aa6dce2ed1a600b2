// Close-ups of a building, footprint or parcel in each image, with its outline.

import { bounds, element } from "./page.js";
import { run, tileUrl } from "./server.js";

const SVG = "http://www.w3.org/2000/svg";
const THUMBNAIL = 256;

function closeUp(shape, size, metres) {
  const [left, top, right, bottom] = bounds(shape);
  // Only the rest of its building shows whether a part is an addition or relief displacement.
  const span = (shape.scope === "part" ? 3 : 1.7) * Math.max(right - left, bottom - top);
  const ground = Math.max(span, metres / run.pixel_size_m);
  const zoom = Math.min(Math.max(Math.floor(Math.log2(size / ground)), run.zooms[0]), run.zooms[1]);
  const scale = 2 ** zoom;
  const side = Math.min(Math.round(ground * scale), 768);
  const [x, y] = [left + right, top + bottom].map((sum) => Math.round((sum * scale - side) / 2));
  return {
    url: (layer) => tileUrl(layer, zoom, x, y, side),
    box: [x, y, side, side].map((value) => value / scale).join(" "),
  };
}

function figure(shape, { url, box }, layer, title) {
  const [made, outline] = [element("figure", ""), document.createElementNS(SVG, "svg")];
  const path = outline.appendChild(document.createElementNS(SVG, "path"));
  outline.setAttribute("viewBox", box);
  path.setAttribute("d", shape.outline.map((ring) => `M${ring}Z`).join(""));
  const picture = Object.assign(new Image(), { src: url(layer), alt: title });
  made.append(picture, outline, element("figcaption", title, "date"));
  return made;
}

// Resolves with the before and after figures once they can be seen, and rejects if they fail.
export async function figures(shape, size = 640, metres = 50) {
  const view = closeUp(shape, size, metres);
  const made = ["before", "after"].map((name, i) => figure(shape, view, name, run.dates[i]));
  for (const { firstChild } of made) {
    const src = view.url("unassessed");
    firstChild.after(Object.assign(new Image(), { src, alt: "", className: "hatching" }));
  }
  await Promise.all(made.map(({ firstChild }) => firstChild.decode()));
  return made;
}

let preloaded = new Map(); // the figures of the coming shapes, by outline

// Loads the figures of the shapes that come next, so that showing them needs no request.
export function preload(shapes) {
  preloaded = new Map(shapes.map((shape) => {
    const outline = `${shape.outline}`;
    return [outline, preloaded.get(outline) ?? figures(shape).catch(() => null)];
  }));
}

// Shows a shape's before and after pictures in an element, over a strip with one for each flight.
export class Viewer {
  isReady = false;
  #outline = null; // that is shown or loading
  #loading = null;

  constructor(container) {
    this.container = container;
  }

  // Resolves once the pair has loaded or failed. Asking again retries a failed one.
  show(shape) {
    const outline = shape && `${shape.outline}`;
    if (outline !== this.#outline) this.#loading = this.#load(shape, outline);
    return this.#loading;
  }

  async #load(shape, outline) {
    const { container } = this;
    [this.#outline, this.isReady, container.ariaBusy] = [outline, false, Boolean(shape)];
    container.dataset.waiting = "Loading…";
    const made =
      (await preloaded.get(outline)) ?? (shape && (await figures(shape).catch(() => null)));
    if (!shape || outline !== this.#outline) return;
    if (!made) {
      [this.#outline, container.dataset.waiting] = [null, "The pictures could not be read."];
      return;
    }
    const [pair, strip] = [element("div", "", "pair"), element("div", "", "strip")];
    const view = closeUp(shape, THUMBNAIL, 40);
    pair.append(...made);
    strip.append(...run.flights.map((title, n) => figure(shape, view, `flight${n}`, title)));
    container.replaceChildren(pair, strip);
    [this.isReady, container.ariaBusy] = [true, false];
  }
}
