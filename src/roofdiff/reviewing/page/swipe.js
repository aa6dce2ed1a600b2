// The divider between the before and after images. It can be dragged in every mode.

import { map } from "./map.js";
import { $ } from "./page.js";
import { run } from "./server.js";

const GRIP_PX = 6; // on each side of the line
const container = map.getContainer();
let share = 0.35;

function swipeTo(wanted = share) {
  share = Math.min(Math.max(wanted, 0), 1);
  const { x, y } = map.getSize();
  const [from, to] = [[0, 0], [x * share, y]].map((point) => map.containerPointToLayerPoint(point));
  const corners = [[from.x, from.y], [to.x, from.y], [to.x, to.y], [from.x, to.y]];
  map.getPane("before").style.clipPath = `polygon(${corners.map(([x, y]) => `${x}px ${y}px`)})`;
  $("swipe").style.left = `${100 * share}%`;
  $("swipe").ariaValueNow = Math.round(100 * share);
  // The overview shows only the after image.
  $("swipe").hidden = map.getPane("before").hidden = map.getZoom() < run.zooms[0];
}
map.on("move zoomend resize viewreset", () => swipeTo());
swipeTo();

const shareAt = (event) => map.mouseEventToContainerPoint(event).x / map.getSize().x;
const isOnLine = (event) =>
  !$("swipe").hidden && !event.target.matches(".leaflet-marker-icon") &&
  Math.abs(shareAt(event) - share) * map.getSize().x <= GRIP_PX;

// The map gets the pointer first, so that a click on the line still places a corner. The line
// takes over once the pointer is dragged.
let grippedAt = null;
container.addEventListener("pointerdown", (event) => {
  if (!isOnLine(event)) return;
  grippedAt = event.clientX;
  map.dragging.disable();
}, true);
container.addEventListener("pointermove", (event) => {
  container.classList.toggle("on-swipe", isOnLine(event));
  if (grippedAt === null || Math.abs(event.clientX - grippedAt) < 3) return;
  $("swipe").setPointerCapture(event.pointerId);
  swipeTo(shareAt(event));
});
for (const type of ["pointerup", "pointercancel"]) {
  addEventListener(type, () => {
    if (grippedAt !== null) map.dragging.enable();
    grippedAt = null;
  });
}
$("swipe").onpointerdown = (event) => $("swipe").setPointerCapture(event.pointerId);
$("swipe").onpointermove = (event) =>
  $("swipe").hasPointerCapture(event.pointerId) && swipeTo(shareAt(event));
$("swipe").onkeydown = ({ key }) =>
  swipeTo(share + ({ ArrowLeft: -0.05, ArrowRight: 0.05 }[key] ?? 0));
