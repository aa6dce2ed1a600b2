// What the reviewer can do when nothing is being drawn.

import { onScreen } from "./card.js";
import { decideAll, decideInGrid, exportRun } from "./dialogs.js";
import { drawOutline, merge, reshape, split, uncheck } from "./drafts.js";
import { lookAt, lookUp, nextHidden, reverse } from "./lookup.js";
import { map, point, redrawTiles, refreshMap, showWhole } from "./map.js";
import { everywhere, isDrafting, isResting, rest } from "./modes.js";
import { isTyping } from "./notes.js";
import { $, asShown, say } from "./page.js";
import { advance, jumpTo, lengthenList, present, reread, restartQueue } from "./queue.js";
import { connection, run, tab } from "./server.js";
import { inBackground, inTurn, isBusy, report, saveNotes, send, steps } from "./steps.js";
import "./swipe.js";
import { refreshTotals } from "./totals.js";

const REFRESH_DELAY_MS = 60; // lets the next pictures load first
const NOTE_DELAY_MS = 1500; // lets the step for which the note box was left take the note along

// Returns a function that schedules an action, once however often it is called in the meantime.
function delayed(action, delay) {
  let timer;
  return function schedule() {
    clearTimeout(timer);
    timer = setTimeout(() => (isBusy() ? schedule() : action()), delay);
  };
}

// Verdicts wait for the list, so it is read first. They do not wait for the map or the totals.
const afterList = (action) =>
  delayed(() => inBackground(() => void action().catch(report)), REFRESH_DELAY_MS);
const rereadList = delayed(() => inBackground(reread), REFRESH_DELAY_MS);
const redrawMap = afterList(refreshMap);
const recount = afterList(() => refreshTotals({ tab }));
const refresh = () => (rereadList(), redrawMap(), recount());
const saveNotesSoon = delayed(() => isTyping() || inBackground(saveNotes), NOTE_DELAY_MS);

// Ignore keys pressed while a step is being saved. If they were queued, they could act on a
// building that the reviewer has not seen.
const withShown = (action) => () => !isBusy() && onScreen() && action(onScreen());
const whenIdle = (action) => () => isBusy() || inTurn(action);
const decide = (fields, ahead) => withShown((building) => inTurn(async () => {
  await send("decide", { buildings: [asShown(building)], ...fields });
  await (ahead && !isTyping() ? advance(1) : present([], false)); // a note stays with its building
}));
const move = (count) => () => inTurn(() => advance(count)).then(refresh);
const pick = (building, isInList) => isDrafting() || inTurn(() => {
  rest();
  if (isInList) jumpTo(building);
  return present([building], isInList);
}).then(refresh);

Object.assign(everywhere, {
  outlines: () => document.body.classList.toggle("bare"),
  whole: showWhole,
});
rest({
  accept: decide({ status: "accepted" }, true),
  reject: decide({ status: "rejected" }, true),
  ...Object.fromEntries(Object.keys(run.colours).map((change) => [change, decide({ change })])),
  skip: move(1),
  back: move(-1),
  again: () => inTurn(restartQueue),
  undo: () => inTurn(() => reverse("undo")),
  redo: () => inTurn(() => reverse("redo")),
  draw: () => isBusy() || drawOutline("draw"),
  check: () => isBusy() || drawOutline("check"),
  reshape: withShown(reshape),
  split: withShown(split),
  merge: withShown(merge),
  delete: withShown((building) => {
    const message = { building: asShown(building), note: $("note").value };
    inTurn(() => send("delete", message).then(() => present([], false)));
  }),
  grid: whenIdle(decideInGrid),
  all: whenIdle(decideAll),
  hidden: whenIdle(nextHidden),
  export: whenIdle(exportRun),
});

$("note").onblur = saveNotesSoon;
$("note").addEventListener("keydown", ({ key }) => key === "Enter" && inBackground(saveNotes));
$("search").onkeydown = ({ key, target: { value } }) => {
  if (key !== "Enter" || !value.trim()) return;
  inTurn(() => lookUp({ kind: "search", key: value.trim() }));
};
$("filters").onchange = () => inTurn(restartQueue);
$("queue").onscroll = delayed(() => {
  const { scrollHeight, scrollTop, clientHeight } = $("queue");
  if (scrollHeight - scrollTop - clientHeight < 60) inBackground(lengthenList);
}, REFRESH_DELAY_MS);
$("queue").addEventListener("pick", ({ detail }) => pick(detail, true));
addEventListener("look-up", ({ detail }) => isDrafting() || inTurn(() => lookUp(detail)));
map.on({
  pick: ({ building }) => pick(building, false),
  "pick-area": (event) => isResting() && !isBusy() && uncheck(event),
  click: ({ latlng }) => run.has_lines && !isDrafting() && inTurn(() => lookAt(point(latlng))),
  moveend: redrawMap,
});

// Any step, in this tab or another, makes the page read everything again.
const tabs = new BroadcastChannel(run.id);
steps.addEventListener("sent", () => (refresh(), tabs.postMessage("sent")));
tabs.onmessage = window.onfocus = refresh;

// A typed name is remembered, until the server is started with a name of its own.
function showReviewer() {
  const { name, started } = JSON.parse(localStorage.getItem("typed reviewer")) ?? {};
  const wins = name && (!run.reviewer_is_given || started === run.started);
  $("reviewer").value = wins ? name : run.reviewer;
}
$("reviewer").onchange = ({ target: { value: name } }) =>
  localStorage.setItem("typed reviewer", JSON.stringify({ name, started: run.started }));

connection.addEventListener("back", () => {
  say("");
  showReviewer();
  redrawTiles();
  saveNotesSoon();
  refresh();
});

for (const [kind, colour] of Object.entries(run.colours)) {
  document.documentElement.style.setProperty(`--${kind}`, `rgb(${colour})`);
}
showReviewer();
$("command").textContent = run.export_command;
$("name").textContent = run.name;
document.title = `${run.name} · roofdiff review`;
inTurn(saveNotes);
inTurn(restartQueue);
refresh();
