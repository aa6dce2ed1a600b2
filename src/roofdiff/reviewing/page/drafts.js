// The modes in which something is drawn on the map before it is saved.
//
// Until then, undo and redo act on the draft. A draft that the server finds invalid stays editable.

import { onScreen, showKind } from "./card.js";
import { map, place, point, refreshMap } from "./map.js";
import { enter, rest } from "./modes.js";
import { $, asShown, bounds, say } from "./page.js";
import { current, present } from "./queue.js";
import { run } from "./server.js";
import { inTurn, isBusy, send } from "./steps.js";

const STYLE = {
  pane: "draft", color: "#fff", weight: 2, dashArray: "5 5", fillOpacity: 0.1, interactive: false,
};
const CLOSING_DISTANCE_PX = 7; // a click this near the first corner closes the outline
const KINDS = Object.keys(run.colours);

// Returns an undo and redo stack of a draft's states. `draw` displays a state.
function timeline(first, draw) {
  const [states, later] = [[first], []];
  const move = (from, to, least) =>
    from.length > least && to.push(from.pop()) && draw(states.at(-1));
  draw(first);
  return {
    now: () => states.at(-1),
    isUntouched: () => states.length === 1,
    add(state, redraw = true) {
      states.push(state);
      later.length = 0;
      if (redraw) draw(state);
    },
    undo: () => move(states, later, 1),
    redo: () => move(later, states, 0),
  };
}

// Enters a drawing mode and returns its save action. `message` returns the step, or false if the
// draft is incomplete. `onInvalid` is called if the server finds the draft invalid.
function begin({ mode, hint, layer, states, listeners = {}, name, message, onInvalid, actions }) {
  function leave() {
    map.off(listeners);
    layer.remove();
    $("hint").textContent = "";
    rest();
    showKind(current()?.change);
  }
  const cancel = () => isBusy() || (leave(), say(""));
  const store = () => isBusy() || (message() && inTurn(async () => {
    const reply = await send(name, message()).catch((error) => {
      if (error.status === 400) onInvalid?.();
      if (error.status === 409) leave();
      throw error;
    });
    leave();
    await present(reply.show, false);
  }));
  const save = () => (states.isUntouched() && !message() ? cancel() : store());
  map.on(listeners).addLayer(layer);
  say("");
  $("hint").textContent = hint;
  enter(mode, { save, cancel, undo: states.undo, redo: states.redo, ...actions });
  return save;
}

// Geoman's handles: drag a corner, drag a midpoint to add one, right-click a corner to remove it.
function withHandles(layer, rings) {
  layer.pm.disable();
  layer.setLatLngs(rings.map((ring) => ring.map(place)));
  if (rings[0].length >= 3) {
    layer.pm.enable({ snappable: false, removeLayerBelowMinVertexCount: false });
  }
}

function remembering(layer, states) {
  const rings = () => layer.getLatLngs().map((ring) => ring.map(point));
  layer.on("pm:edit", () => `${rings()}` !== `${states.now()}` && states.add(rings(), false));
}

// Draws a building if `name` is "draw", or a checked area if it is "check".
export function drawOutline(name) {
  const layer = L.polygon([], STYLE);
  const beside = onScreen() && asShown(onScreen());
  let [change, hasHandles] = [null, false]; // with no type, it takes that of a building under it
  const draw = (rings) => {
    if (hasHandles) return withHandles(layer, rings);
    layer.setLatLngs(rings[0].map(place));
  };
  const states = timeline([[]], draw);
  remembering(layer, states);
  const corners = () => states.now()[0];
  const choose = (kind) => showKind((change = kind));
  const save = begin({
    mode: "drawing",
    hint: "Click each corner, then the first again.",
    layer, states, name,
    listeners: {
      click({ latlng, containerPoint }) {
        const gap = (at) => map.latLngToContainerPoint(place(at)).distanceTo(containerPoint);
        if (hasHandles && corners().length >= 3) return;
        if (corners().length >= 3 && gap(corners()[0]) < CLOSING_DISTANCE_PX) return save();
        if (corners().length && gap(corners().at(-1)) < 1) return save(); // a double click
        states.add([[...corners(), point(latlng)]]);
      },
      mousemove: ({ latlng }) => hasHandles || layer.setLatLngs([...corners().map(place), latlng]),
    },
    message: () => corners().length >= 3 && { rings: states.now(), change, beside },
    onInvalid() {
      hasHandles = true;
      $("hint").textContent = "Drag the corners.";
      draw(states.now());
    },
    actions: {
      corner: () => states.add([corners().slice(0, -1)]),
      ...(name === "draw" && Object.fromEntries(KINDS.map((kind) => [kind, () => choose(kind)]))),
    },
  });
  if (name === "draw") choose(change);
}

// An outline that follows the pixels has too many corners to drag.
function withoutStairs(ring) {
  const corners = ring.map(([x, y]) => L.point(x, y));
  const stairs = corners.filter((corner, i) => corner.distanceTo(corners.at(i - 1)) < 1.05);
  return stairs.length > 4 ? L.LineUtil.simplify(corners, 1).map(({ x, y }) => [x, y]) : ring;
}

export function reshape(building) {
  const layer = L.polygon([], STYLE).addTo(map);
  const rings = building.outline.map(withoutStairs);
  map.fitBounds(L.latLngBounds(rings[0].map(place)).pad(0.6), { animate: false, maxZoom: 3 });
  const states = timeline(rings, (state) => withHandles(layer, state));
  remembering(layer, states);
  begin({
    mode: "reshaping",
    hint: "Drag a corner, or a midpoint to add one. Right-click removes a corner.",
    layer, states, name: "draw",
    message: () => !states.isUntouched() && { rings: states.now(), building: asShown(building) },
  });
}

export function split(building) {
  const layer = L.polyline([], STYLE);
  const states = timeline([], (line) => layer.setLatLngs(line.map(place)));
  begin({
    mode: "drawing",
    hint: "Click a line right across the building.",
    layer, states, name: "split",
    listeners: {
      click: ({ latlng }) => states.add([...states.now(), point(latlng)]),
      mousemove: ({ latlng }) => layer.setLatLngs([...states.now().map(place), latlng]),
    },
    message: () => states.now().length >= 2 && { line: states.now(), building: asShown(building) },
    actions: { corner: () => states.add(states.now().slice(0, -1)) },
  });
}

export function merge(first) {
  const layer = L.polygon([], { ...STYLE, fillOpacity: 0.4 });
  const hint = "Click the buildings to join to this one.";
  const states = timeline([first], (chosen) => {
    layer.setLatLngs(chosen.map((b) => [b.outline[0].map(place)]));
    const named = chosen.map(({ id, status }) => `${id} (${status})`).join(", ");
    $("hint").textContent = chosen.length > 1 ? `Merge ${named}.` : hint;
  });
  refreshMap();
  begin({
    mode: "merging",
    hint, layer, states, name: "merge",
    listeners: {
      pick({ building }) {
        const others = states.now().filter(({ id }) => id !== building.id);
        if (building.id === first.id) return;
        states.add(others.length < states.now().length ? others : [...others, building]);
      },
    },
    message: () => states.now().length > 1 && { buildings: states.now().map(asShown) },
  });
}

// Highlights the checked `area` that is about to be removed. Any of `areas` can be chosen instead.
export function uncheck({ area, areas }) {
  const size = ({ outline }) => {
    const [left, top, right, bottom] = bounds({ outline: [outline] });
    return (right - left) * (bottom - top);
  };
  const layer = L.layerGroup();
  const states = timeline(area, (chosen) => {
    layer.clearLayers();
    for (const one of areas.toSorted((a, b) => size(b) - size(a))) { // the smallest lies on top
      const style = one === chosen ? { color: "#f2708a", fillOpacity: 0.45 } : { stroke: false };
      L.polygon(one.outline.map(place), { ...STYLE, interactive: true, ...style })
        .on("click", () => states.add(one))
        .addTo(layer);
    }
  });
  begin({
    mode: "removing",
    hint: "Save removes the red checked area. Click inside another to choose that one.",
    layer, states, name: "uncheck",
    message: () => ({ area: states.now().id }),
  });
}
