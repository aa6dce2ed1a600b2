// The card of the current building. Verdict keys act on it only once its pictures are on screen.

import { isResting } from "./modes.js";
import { showNote } from "./notes.js";
import { $, link, number } from "./page.js";
import { Viewer } from "./pictures.js";
import { run } from "./server.js";

export const PERMITTED = {
  yes: "permitted", exceeds: "larger than permitted", no: "no permit found",
};

const viewer = new Viewer($("pictures"));
let described = null;
export const onScreen = () => (viewer.isReady ? described : null);

// Resolves once the pictures have loaded or failed.
export function showCard(building) {
  described = building;
  $("card").hidden = !building;
  $("empty").hidden = Boolean(building);
  showNote(building);
  if (building) describe(building);
  return viewer.show(building);
}

export function showKind(change) {
  for (const kind of Object.keys(run.colours)) $(kind).ariaPressed = kind === change;
}

// Each phrase becomes a link if it is given as [text, what to look up].
function phrases(building) {
  const { absent_in: absent, present_in: present, permit_ids } = building;
  const key = building.footprint_keys?.split(" ")[0];
  const footprint = building.already_listed ? "already in the layer as" : "footprint";
  const isDated = building.change === building.detected; // export dates the others again
  return [
    `${number(building.area_m2)} m²`,
    building.confidence === null ? "drawn" : `confidence ${building.confidence.toFixed(2)}`,
    building.scope === "part" && "part of a standing building",
    building.source === "earlier run" && "from an earlier run",
    building.parcel && [`parcel ${building.parcel}`, { kind: "number", key: building.parcel }],
    key && [`${footprint} ${building.footprint ?? ""}`, { kind: "footprint", key }],
    building.permitted && PERMITTED[building.permitted] + (permit_ids ? ` (${permit_ids})` : ""),
    isDated && absent && `absent in ${absent}`,
    isDated && present && `present in ${present}`,
    building.reviewed_at &&
      `${building.reviewer} ${new Date(building.reviewed_at).toLocaleString()}`,
  ].filter(Boolean);
}

function describe(building) {
  $("card").className = building.change;
  $("title").textContent = `Building ${building.id}`;
  const parts = phrases(building).map((one) => (Array.isArray(one) ? link(...one) : one));
  $("facts").replaceChildren(...parts.flatMap((part) => [" · ", part]).slice(1));
  $("status").textContent = building.status;
  $("status").className = `badge ${building.status}`;
  if (isResting()) showKind(building.change);
}
