// The dialogs for deciding many buildings at once, and for exporting.

import { $, asShown, element, number, say } from "./page.js";
import { figures } from "./pictures.js";
import { extendList, filters, upcoming } from "./queue.js";
import { ask, run, tell } from "./server.js";
import { edit } from "./steps.js";

const GRID_SIZE = 12;

// Resolves with the value of the button that closed it, or "" if it was cancelled.
function answer(dialog) {
  dialog.returnValue = "";
  dialog.showModal();
  return new Promise((resolve) => (dialog.onclose = () => resolve(dialog.returnValue)));
}

export async function decideAll() {
  const { order, ...filter } = filters();
  const count = await ask("count", filter);
  if (!count) return say("No buildings match these filters.");
  const { status = "", change = "", below, text } = filter;
  const size = below ? ` under ${below} m²` : "";
  const which = text ? `buildings that match "${text}"` : `${status} ${change} buildings${size}`;
  $("all-which").textContent = `All ${number(count)} ${which}, as one step that can be undone.`;
  const verdict = await answer($("all-dialog"));
  if (verdict) await edit("decide-all", { filter, count, status: verdict }, "start");
}

export async function glance() {
  if (upcoming(GRID_SIZE).length < GRID_SIZE) await extendList();
  const buildings = upcoming(GRID_SIZE);
  if (!buildings.length) return say("No buildings are left in the queue.");
  const cells = await Promise.all(buildings.map(async (building) => {
    const cell = element("label", "", `pair ${building.change}`);
    const tick = Object.assign(element("input", ""), { type: "checkbox", checked: true });
    tick.ariaLabel = `Building ${building.id}`;
    cell.append(...(await figures(building, 256, 36)), tick);
    return cell;
  }));
  $("sheet").replaceChildren(...cells);
  const status = await answer($("glance-dialog"));
  const ticked = buildings.filter((_, index) => cells[index].lastChild.checked);
  if (status && ticked.length) {
    await edit("decide", { buildings: ticked.map(asShown), status }, "start");
  }
}

export async function deliver() {
  $("export-folder").textContent = run.export_folder;
  const statuses = await answer($("export-dialog"));
  if (!statuses) return;
  say("Exporting…");
  const notes = await tell("export", { statuses: statuses.split(" ") });
  say(`Wrote ${run.export_folder}. ${notes.join(" ")}`);
}
