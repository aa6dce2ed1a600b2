// The dialogs for deciding many buildings at once, and for exporting.

import { everywhere } from "./modes.js";
import { $, asShown, element, number, phrased, say } from "./page.js";
import { figures } from "./pictures.js";
import { filters, nextUndecided, passOver, restartQueue } from "./queue.js";
import { ask, run, tell } from "./server.js";
import { saveNotes, send } from "./steps.js";

const GRID_SIZE = 12;

// Resolves with the value of the button that closed it, or "" if it was cancelled.
function answer(dialog) {
  dialog.returnValue = "";
  dialog.showModal();
  return new Promise((resolve) => (dialog.onclose = () => resolve(dialog.returnValue)));
}

export async function decideAll() {
  const { order, ...filter } = filters();
  const { count, seen } = await ask("selection", filter);
  const { status = "unreviewed", change = "", below } = filter;
  if (!count) return say(`No ${status} buildings match these filters.`);
  const chosen = ["scope", "listed", "permitted"].filter((name) => filter[name])
    .map((name) => $(name).selectedOptions[0].text.toLowerCase());
  const which = `${status} ${change} buildings${below ? ` under ${below} m²` : ""}`;
  $("all-which").textContent =
    [`All ${number(count)} ${which}`, ...chosen, "as one step that can be undone."].join(", ");
  const verdict = await answer($("all-dialog"));
  if (!verdict) return;
  await send("decide-all", { filter, seen, status: verdict });
  await restartQueue();
}

$("invert").onclick = () => $("sheet").querySelectorAll("input").forEach((tick) => tick.click());
$("grid-outlines").onclick = () => everywhere.outlines();

export async function decideInGrid() {
  const [buildings, kind] = [await nextUndecided(GRID_SIZE), filters().status ?? "unreviewed"];
  if (!buildings.length) return say(`No ${kind} buildings are left in the queue.`);
  say("Loading the pictures…");
  const cells = await Promise.all(buildings.map(async (building) => {
    const { id, change, status, area_m2 } = building;
    const cell = element("label", "", `pair ${change}`);
    const tick = Object.assign(element("input", ""), { type: "checkbox", checked: true });
    tick.ariaLabel = `Building ${id}`;
    const caption = phrased(id, change, `${number(area_m2)} m²`, status !== "unreviewed" && status);
    const pictures = await figures(building, 256, 36).catch(() => {
      throw new Error(`The pictures of building ${id} could not be read.`);
    });
    cell.append(...pictures, element("span", caption, `badge ${status}`), tick);
    return cell;
  }));
  say("");
  $("grid-which").textContent = `The next ${kind} buildings. Click a picture to untick it.`;
  $("sheet").replaceChildren(...cells);
  const verdict = await answer($("grid-dialog"));
  if (!verdict) return;
  const [ticked, rest] = [true, false].map((tick) =>
    buildings.filter((_, index) => cells[index].lastChild.checked === tick).map(asShown));
  const step = verdict === "both" ? { status: "accepted", rejected: rest } : { status: verdict };
  const reply = await send("decide", { buildings: ticked, ...step });
  await passOver(buildings.map((building) => reply.buildings[building.id] ?? building));
}

export async function exportRun() {
  await saveNotes();
  $("export-folder").textContent = run.export_folder;
  $("only-unpermitted").hidden = !run.has_permits;
  const status = await answer($("export-dialog"));
  if (!status) return;
  say("Exporting…");
  const notes =
    await tell("export", { status: status.split(" "), unpermitted: $("unpermitted").checked });
  say("");
  $("exported").textContent = `Wrote ${run.export_folder}`;
  $("export-notes").replaceChildren(...notes.map((note) => element("li", note)));
  await answer($("exported-dialog"));
}
