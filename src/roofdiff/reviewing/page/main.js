// What the reviewer can do when nothing is being drawn.

import { onScreen } from "./card.js";
import { decideAll, deliver, glance } from "./dialogs.js";
import { drawOutline, merge, reshape, split } from "./drafts.js";
import { map, redrawTiles, refreshMap, showWhole } from "./map.js";
import { isResting, rest } from "./modes.js";
import { $, asShown, say } from "./page.js";
import { advance, extendList, lookAhead, present, restartQueue, synchronise } from "./queue.js";
import { connection, run } from "./server.js";
import { edit, inTurn, isBusy, report, reverse, steps } from "./steps.js";
import { refreshTotals } from "./totals.js";

const REORDER_EVERY_STEPS = 3;

// Refreshes the map, totals and queue after a delay, so that the next pictures load first.
let [refreshing, unlearned] = [null, 0];
function refresh() {
  clearTimeout(refreshing);
  refreshing = setTimeout(() => {
    if (isBusy()) return refresh();
    const again = unlearned >= REORDER_EVERY_STEPS;
    if (again) unlearned = 0;
    Promise.all([refreshMap(), refreshTotals(), lookAhead(again)]).catch(report);
  }, 60);
}

// Ignore keys pressed while an edit is being saved. If they were queued, they could act on a
// building that the reviewer has not seen.
const withShown = (action) => () => !isBusy() && onScreen() && action(onScreen());
const decide = (fields, then) => withShown((building) => {
  inTurn(() => edit("decide", { buildings: [asShown(building)], ...fields }, then));
});
const move = (count) => () => inTurn(() => advance(count)).then(refresh);

rest({
  accept: decide({ status: "accepted" }, "next"),
  reject: decide({ status: "rejected" }, "next"),
  ...Object.fromEntries(Object.keys(run.colours).map((change) => [change, decide({ change })])),
  skip: move(1),
  back: move(-1),
  again: () => inTurn(restartQueue),
  undo: () => inTurn(() => reverse("undo")),
  redo: () => inTurn(() => reverse("redo")),
  draw: () => drawOutline("draw"),
  check: () => drawOutline("check"),
  reshape: withShown(reshape),
  split: withShown(split),
  merge: withShown(merge),
  delete: withShown((building) => inTurn(() => edit("delete", { building: asShown(building) }))),
  glance: () => isBusy() || inTurn(glance),
  all: () => isBusy() || inTurn(decideAll),
  export: () => isBusy() || inTurn(deliver),
  outlines: () => document.body.classList.toggle("bare"),
  whole: showWhole,
});

// A note is for the building that was on screen when the typing began.
let noted = null;
$("note").onfocus = () => (noted = onScreen());
$("note").onchange = ({ target: { value: note } }) => {
  if (noted) inTurn(() => edit("decide", { buildings: [asShown(noted)], note }));
};
$("filters").onchange = () => inTurn(restartQueue);
$("queue").onscroll = ({ target }) => {
  if (target.scrollHeight - target.scrollTop - target.clientHeight < 60) extendList().catch(report);
};
$("queue").addEventListener("pick", ({ detail }) => isResting() && inTurn(() => present(detail)));
map.on("pick", ({ building }) => isResting() && inTurn(() => present(building, false)));
map.on("uncheck", ({ area }) => inTurn(() => edit("uncheck", { area: area.id })));
map.on("moveend", refresh);
steps.addEventListener("stored", () => (unlearned++, refresh()));

// Picks up decisions that were made in another tab.
const catchUp = () => isResting() && !isBusy() && synchronise().then(refresh, report);
const tabs = new BroadcastChannel(run.id);
steps.addEventListener("stored", () => tabs.postMessage("stored"));
tabs.onmessage = window.onfocus = catchUp;
connection.addEventListener("back", () => (say(""), redrawTiles(), catchUp()));

for (const [kind, colour] of Object.entries(run.colours)) {
  document.documentElement.style.setProperty(`--${kind}`, `rgb(${colour})`);
}
$("reviewer").value = localStorage.getItem("reviewer") || run.reviewer;
$("reviewer").onchange = ({ target }) => localStorage.setItem("reviewer", target.value);
$("command").textContent = run.export_command;
$("name").textContent = run.name;
document.title = `${run.name} · roofdiff review`;
inTurn(restartQueue);
refresh();
