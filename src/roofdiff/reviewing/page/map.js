// The map: the before and after images, and the buildings in view.

import { $, bounds } from "./page.js";
import { base, refresher, run, tileUrl } from "./server.js";

const IMAGERY = { tileSize: 256, minZoom: run.zooms[0], maxNativeZoom: run.native_zoom };
const HATCHING = { tileSize: 512, minZoom: -20, maxNativeZoom: run.zooms[1] };
const MARGIN_PX = 30; // lets the imagery be panned out from under the buttons
const CHECKED = "#3ecf8e";
const LINES = {
  parcels: { color: "#9db4cc", weight: 1.5 },
  footprints: { color: "#b67bf0" },
  obscured: { color: "#b67bf0", weight: 2, dashArray: "4 4" },
};
const [width, height] = run.size;
const whole = L.latLngBounds([0, 0], [height, width]);

export const place = ([x, y]) => L.latLng(y, x);
export const point = ({ lng, lat }) => [lng, lat];
const colour = (kind) => `rgb(${run.colours[kind] ?? run.colours.changed})`;

export const map = L.map("map", {
  // At zoom 0, a pixel of the run is a pixel of the screen.
  crs: L.extend({}, L.CRS.Simple, {
    transformation: new L.Transformation(1, 0, 1, 0),
    distance: (a, b) => Math.hypot(a.lat - b.lat, a.lng - b.lng) * run.pixel_size_m,
  }),
  minZoom: Math.min(Math.floor(Math.log2(400 / Math.max(width, height))), 0),
  maxZoom: 4,
  maxBounds: L.latLngBounds([-MARGIN_PX, -MARGIN_PX], [height + MARGIN_PX, width + MARGIN_PX]),
  attributionControl: false,
  zoomControl: false,
  doubleClickZoom: false,
  fadeAnimation: false,
  keyboard: false,
});
export const showWhole = () => map.fitBounds(whole, { animate: false });
showWhole();
L.control.zoom({ position: "topright" }).addTo(map);
L.control.scale({ position: "bottomright", imperial: false }).addTo(map);

map.createPane("overview").style.zIndex = 100;
L.imageOverlay(`${base}/overview.jpg`, whole, { pane: "overview" }).addTo(map);
const tileLayers = ["after", "before", "unassessed"].map((name, index) => {
  map.createPane(name).style.zIndex = 200 + 10 * index;
  const options = name === "unassessed" ? HATCHING : IMAGERY;
  const { tileSize } = options;
  const layer = L.tileLayer("", { pane: name, bounds: whole, ...options });
  layer.getTileUrl = ({ x, y, z }) => tileUrl(name, z, x * tileSize, y * tileSize, tileSize);
  const label = $("swipe").querySelector(`.${name}`);
  if (label) {
    label.textContent = run.dates[1 - index];
    layer.on("loading load", ({ type }) => (label.ariaBusy = type === "loading"));
    const failed = new Set();
    layer.on("tileerror tileunload", ({ type, tile }) => {
      failed[type === "tileerror" ? "add" : "delete"](tile);
      label.classList.toggle("failed", failed.size > 0);
    });
  }
  return layer.addTo(map);
});
export const redrawTiles = () => tileLayers.forEach((layer) => layer.redraw());
// A backdrop for the before tiles, so that the after image never shows through while they load.
const blank = L.svgOverlay(document.createElementNS("http://www.w3.org/2000/svg", "svg"), whole, {
  pane: "before", className: "blank",
});
blank.addTo(map);

map.createPane("draft").style.zIndex = 450; // stays visible while the outlines are hidden

const renderer = L.canvas({ tolerance: 3 });
const lines = L.layerGroup().addTo(map);
const shapes = L.layerGroup().addTo(map);
const [halo, spotlight] = ["#fff", "#ffe14d"].map((color) =>
  L.polygon([], { renderer, color, weight: 3, fill: false, interactive: false }).addTo(map));
// A click on one of these is no click on the map, which would look up what lies there.
const CLICKABLE = { renderer, bubblingMouseEvents: false };

function outline(building) {
  const style = {
    accepted: { fillOpacity: 0.4 },
    rejected: { color: "#c5ccd2", dashArray: "3 4", fillOpacity: 0 },
  }[building.status];
  const rings = building.outline.map((ring) => ring.map(place));
  const options = { ...CLICKABLE, color: colour(building.change), weight: 1.5, fillOpacity: 0.1 };
  return L.polygon(rings, { ...options, ...style })
    .on("click", () => map.fire("pick", { building }));
}

function checkedArea(area, areas) {
  const style = { ...CLICKABLE, color: CHECKED, weight: 3, dashArray: "8 6" };
  const points = area.outline.map(place);
  const wash = L.polygon(points, { ...style, stroke: false, fillOpacity: 0.1, interactive: false });
  const edge = L.polyline(points, style).on("click", () => map.fire("pick-area", { area, areas }));
  return L.layerGroup([wash, edge]);
}

const refreshShapes = refresher("view", (view) => {
  shapes.clearLayers();
  for (const area of view.checked) shapes.addLayer(checkedArea(area, view.checked));
  for (const building of view.buildings) shapes.addLayer(outline(building));
  for (const dot of view.dots) {
    const style = { renderer, radius: 2.5, stroke: false, fillOpacity: 0.9, interactive: false };
    shapes.addLayer(L.circleMarker(place(dot.place), { ...style, color: colour(dot.change) }));
  }
  halo.bringToFront();
  spotlight.bringToFront();
});

const refreshLines = refresher("lines", (found) => {
  lines.clearLayers();
  for (const [name, style] of Object.entries(LINES)) {
    const outlines = (found[name] ?? []).map((rings) => rings.map((ring) => ring.map(place)));
    const layer = L.polygon(outlines, {
      renderer, weight: 1, fill: false, interactive: false, ...style,
    });
    if (outlines.length) layer.addTo(lines).bringToBack();
    $("legend").querySelector(`.${name}`).hidden = !outlines.length;
  }
});

export async function refreshMap() {
  const box = map.getBounds().pad(0.1);
  const edges = {
    left: box.getWest(), top: box.getSouth(), right: box.getEast(), bottom: box.getNorth(),
  };
  await refreshShapes(edges);
  if (run.has_lines) await refreshLines(edges);
}

export function showOnMap(building, travel) {
  halo.setLatLngs(building ? building.outline[0].map(place) : []);
  if (building && travel) travelTo(building);
}

// Highlights a parcel or a footprint, or nothing.
export function spot(shape) {
  spotlight.setLatLngs(shape ? shape.outline.map((ring) => ring.map(place)) : []);
  if (shape) travelTo(shape);
}

function travelTo(shape) {
  const [left, top, right, bottom] = bounds(shape);
  const box = L.latLngBounds([top, left], [bottom, right]);
  if (!box.intersects(whole)) return;
  const zoom = Math.min(Math.max(map.getZoom(), 1), map.getBoundsZoom(box.pad(0.5)));
  if (zoom !== map.getZoom() || !map.getBounds().pad(-0.15).contains(box)) {
    map.setView(box.getCenter(), zoom, { animate: false });
  }
}
