// Drawing one outline on the map, corner by corner.

import { map, place } from "./map.js";
import { $, say } from "./page.js";

const HINT = "Click each corner, then the first again or Enter. Backspace removes one; Esc cancels.";
const line = L.polygon([], { color: "#fff", weight: 2, dashArray: "5 5", interactive: false });
let sketch = null;

export const isSketching = () => sketch !== null;

// Resolves with the corners, or with null if it is cancelled.
export function startSketch(button) {
  endSketch(false);
  return new Promise((resolve) => {
    sketch = { points: [], resolve, button };
    button.ariaPressed = true;
    $("map").classList.add("drawing");
    line.setLatLngs([]).addTo(map);
    say(HINT);
  });
}

export function endSketch(keep) {
  if (!sketch || (keep && sketch.points.length < 3)) return;
  sketch.resolve(keep ? sketch.points : null);
  sketch.button.ariaPressed = false;
  $("map").classList.remove("drawing");
  line.remove();
  say("");
  sketch = null;
}

export function removeCorner() {
  sketch.points.pop();
  line.setLatLngs(sketch.points.map(place));
}

map.on("click", ({ latlng, containerPoint }) => {
  if (!sketch) return;
  map.closePopup();
  const isHere = (point) =>
    point && map.latLngToContainerPoint(place(point)).distanceTo(containerPoint) < 5;
  if (isHere(sketch.points[0]) || isHere(sketch.points.at(-1))) return endSketch(true);
  sketch.points.push([latlng.lng, latlng.lat]);
  line.setLatLngs(sketch.points.map(place));
});
map.on("mousemove", ({ latlng }) => sketch && line.setLatLngs([...sketch.points.map(place), latlng]));
