// The card of the current building. Verdict keys act on it only once its pictures are on screen.

import { $, number } from "./page.js";
import { figures } from "./pictures.js";
import { run } from "./server.js";

let shown = null;
let latest = 0;
export const onScreen = () => shown;

export async function showCard(building) {
  const turn = ++latest;
  const same =
    building && shown?.id === building.id && `${shown.outline}` === `${building.outline}`;
  shown = null;
  $("card").ariaBusy = true;
  const pictures = building && !same && (await figures(building).catch(() => null));
  if (turn !== latest) return;
  $("card").hidden = !building;
  $("empty").hidden = Boolean(building);
  $("card").dataset.waiting = pictures === null ? "The pictures could not be read." : "Loading…";
  if (!building || pictures === null) return;
  if (pictures) $("pair").replaceChildren(...pictures);
  describe(building);
  $("card").ariaBusy = false;
  shown = building;
}

function describe(building) {
  $("card").className = building.change;
  $("title").textContent = `Building ${building.id}`;
  $("facts").textContent = [
    `${number(building.area_m2)} m²`,
    building.confidence === null ? "drawn" : `confidence ${building.confidence.toFixed(2)}`,
    building.scope === "part" && "part of a standing building",
    building.source === "earlier run" && "from an earlier run",
    building.parcel && `parcel ${building.parcel}`,
    building.footprint &&
      `${building.already_listed ? "already in the layer as" : "footprint"} ${building.footprint}`,
    building.reviewed_at &&
      `${building.reviewer} ${new Date(building.reviewed_at).toLocaleString()}`,
  ].filter(Boolean).join(" · ");
  $("status").textContent = building.status;
  $("status").className = `badge ${building.status}`;
  if (document.activeElement !== $("note")) $("note").value = building.note ?? "";
  for (const kind of Object.keys(run.colours)) $(kind).ariaPressed = kind === building.change;
}
