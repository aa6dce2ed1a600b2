// One building, before and after; and the running totals.

import { $, bounds, number } from "./page.js";
import { ask, run, tileUrl } from "./server.js";

const DATES = ["before", "after"];
const KINDS = Object.keys(run.colours);

function closeUp(building) {
  const [left, top, right, bottom] = bounds(building);
  const ground = Math.max(1.7 * Math.max(right - left, bottom - top), 50 / run.pixel_size_m);
  const zoom = Math.min(Math.max(Math.floor(Math.log2(640 / ground)), run.zooms[0]), run.zooms[1]);
  const scale = 2 ** zoom;
  const side = Math.min(Math.round(ground * scale), 768);
  const [x, y] = [left + right, top + bottom].map((sum) => Math.round((sum * scale - side) / 2));
  return {
    pictures: DATES.map((date) => tileUrl(date, zoom, x, y, side)),
    box: [x, y, side, side].map((value) => value / scale).join(" "),
  };
}

export function preload(building) {
  for (const url of closeUp(building).pictures) new Image().src = url;
}

// Resolves when the pictures are ready, or have failed.
export async function showCard(building) {
  $("card").hidden = !building;
  $("empty").hidden = Boolean(building);
  for (const id of ["accept", "reject", "skip"]) $(id).disabled = !building;
  if (!building) return;
  const { pictures, box } = closeUp(building);
  $("card").className = building.change;
  $("card").querySelectorAll("figure").forEach((figure, index) => {
    // A fresh image, so that the last building's picture never shows under this one's outline.
    const image = Object.assign(new Image(), { src: pictures[index], alt: DATES[index] });
    figure.querySelector("img").replaceWith(image);
    figure.querySelector("svg").setAttribute("viewBox", box);
    figure.querySelector("path").setAttribute("d", building.outline.map((r) => `M${r}Z`).join(""));
  });
  $("title").textContent = `Building ${building.id}`;
  $("facts").textContent = [
    `${number(building.area_m2)} m²`,
    building.confidence === null ? "drawn" : `confidence ${building.confidence.toFixed(2)}`,
    building.scope === "part" && "part of a standing building",
    building.source === "earlier run" && "from an earlier run",
    building.parcel && `parcel ${building.parcel}`,
  ].filter(Boolean).join(" · ");
  $("status").textContent = building.status;
  $("status").className = `badge ${building.status}`;
  for (const kind of KINDS) $(kind).ariaPressed = kind === building.change;
  await Promise.allSettled([...$("card").querySelectorAll("img")].map((image) => image.decode()));
}

let latest = 0;
export async function refreshTotals() {
  const turn = ++latest;
  const rows = await ask("totals");
  if (turn !== latest) return;
  const count = (wanted) => rows.filter(wanted).reduce((sum, row) => sum + row.count, 0);
  const detected = (status) => count((r) => r.source !== "drawn" && (!status || r.status === status));
  const [accepted, rejected, total] = ["accepted", "rejected", ""].map(detected);
  const drawn = count((row) => row.source === "drawn" && row.status !== "rejected");
  const reviewed = accepted + rejected;
  for (const [id, value] of Object.entries({ accepted, rejected, total, drawn, reviewed })) {
    $(id).textContent = number(value);
  }
  $("precision").textContent = reviewed ? `${number((100 * accepted) / reviewed)}%` : "–";
  $("bar-accepted").style.width = `${(100 * accepted) / (total || 1)}%`;
  $("bar-rejected").style.width = `${(100 * rejected) / (total || 1)}%`;
  for (const kind of KINDS) {
    const standing = count((row) => row.change === kind && row.status !== "rejected");
    $("legend").querySelector(`.${kind} b`).textContent = number(standing);
  }
}
