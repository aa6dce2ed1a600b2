// The map: the two dates under a swipe, and the buildings in view.

import { $, bounds, element } from "./page.js";
import { ask, base, run, tileUrl } from "./server.js";

const TILE = 256;
const EDGE = 30; // pixels of room around the imagery, to get out from under the buttons
const CHECKED = "#3ecf8e";
const [width, height] = run.size;
const whole = L.latLngBounds([0, 0], [height, width]);

export const place = ([x, y]) => L.latLng(y, x);
const colour = (kind) => `rgb(${run.colours[kind] ?? run.colours.changed})`;

export const map = L.map("map", {
  // At zoom 0, a pixel of the run is a pixel of the screen.
  crs: L.extend({}, L.CRS.Simple, {
    transformation: new L.Transformation(1, 0, 1, 0),
    distance: (a, b) => Math.hypot(a.lat - b.lat, a.lng - b.lng) * run.pixel_size_m,
  }),
  minZoom: Math.min(Math.floor(Math.log2(400 / Math.max(width, height))), 0),
  maxZoom: 4,
  maxBounds: L.latLngBounds([-EDGE, -EDGE], [height + EDGE, width + EDGE]),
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
for (const date of ["after", "before"]) {
  map.createPane(date).style.zIndex = date === "after" ? 200 : 210;
  const [minZoom, maxNativeZoom] = run.zooms;
  const layer = L.tileLayer("", { pane: date, bounds: whole, minZoom, maxNativeZoom });
  layer.getTileUrl = ({ x, y, z }) => tileUrl(date, z, x * TILE, y * TILE, TILE);
  layer.addTo(map);
}

let share = 0.35;
function swipeTo(wanted = share) {
  share = Math.min(Math.max(wanted, 0), 1);
  const { x, y } = map.getSize();
  const [from, to] = [[0, 0], [x * share, y]].map((point) => map.containerPointToLayerPoint(point));
  const corners = [[from.x, from.y], [to.x, from.y], [to.x, to.y], [from.x, to.y]];
  map.getPane("before").style.clipPath = `polygon(${corners.map(([x, y]) => `${x}px ${y}px`)})`;
  $("swipe").style.left = `${100 * share}%`;
  $("swipe").ariaValueNow = Math.round(100 * share);
  $("swipe").hidden = map.getZoom() < run.zooms[0]; // the overview shows the later date alone
}
map.on("move zoomend resize viewreset", () => swipeTo());
swipeTo();
$("swipe").onpointerdown = (event) => $("swipe").setPointerCapture(event.pointerId);
$("swipe").onpointermove = (event) => {
  if (!$("swipe").hasPointerCapture(event.pointerId)) return;
  swipeTo(map.mouseEventToContainerPoint(event).x / map.getSize().x);
};
$("swipe").onkeydown = ({ key }) => swipeTo(share + ({ ArrowLeft: -0.05, ArrowRight: 0.05 }[key] ?? 0));

const renderer = L.canvas();
const shapes = L.layerGroup().addTo(map);
const halo = L.polygon([], { renderer, color: "#fff", weight: 3, fill: false, interactive: false });
halo.addTo(map);

function outline(building) {
  const style = {
    accepted: { fillOpacity: 0.4 },
    rejected: { color: "#c5ccd2", dashArray: "3 4", fillOpacity: 0 },
  }[building.status];
  const rings = building.outline.map((ring) => ring.map(place));
  const options = { renderer, color: colour(building.change), weight: 1.5, fillOpacity: 0.1 };
  return L.polygon(rings, { ...options, ...style }).on("click", () => map.fire("pick", { building }));
}

function checkedArea(area) {
  const button = element("button", "Remove this checked area");
  button.onclick = () => map.closePopup().fire("uncheck", { area });
  const style = { renderer, color: CHECKED, weight: 3, dashArray: "8 6" };
  const points = area.outline.map(place);
  const wash = L.polygon(points, { ...style, stroke: false, fillOpacity: 0.1, interactive: false });
  return L.layerGroup([wash, L.polyline(points, style).bindPopup(button, { closeButton: false })]);
}

let latest = 0;
export async function refreshMap() {
  const [box, turn] = [map.getBounds().pad(0.1), ++latest];
  const view = await ask("view", {
    left: box.getWest(), top: box.getSouth(), right: box.getEast(), bottom: box.getNorth(),
  });
  if (turn !== latest) return;
  shapes.clearLayers();
  for (const area of view.checked) shapes.addLayer(checkedArea(area));
  for (const building of view.buildings) shapes.addLayer(outline(building));
  for (const dot of view.dots) {
    const style = { renderer, radius: 2.5, stroke: false, fillOpacity: 0.9, interactive: false };
    shapes.addLayer(L.circleMarker(place(dot.place), { ...style, color: colour(dot.change) }));
  }
  halo.bringToFront();
}

export function showOnMap(building, travel) {
  halo.setLatLngs(building ? building.outline[0].map(place) : []);
  if (!building || !travel) return;
  const [left, top, right, bottom] = bounds(building);
  const box = L.latLngBounds([top, left], [bottom, right]);
  const zoom = Math.min(Math.max(map.getZoom(), 1), map.getBoundsZoom(box.pad(0.5)));
  if (zoom !== map.getZoom() || !map.getBounds().pad(-0.15).contains(box)) {
    map.setView(box.getCenter(), zoom, { animate: false });
  }
}
