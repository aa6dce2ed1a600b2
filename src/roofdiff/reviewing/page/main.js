// The reviewer's actions. The page shows a decision only after the server has stored it.

import { refreshTotals } from "./card.js";
import { map, refreshMap, showWhole } from "./map.js";
import { $, say } from "./page.js";
import { advance, current, extendAndShow, forget, keep, present, restartQueue } from "./queue.js";
import { run, tell } from "./server.js";
import { endSketch, isSketching, removeCorner, startSketch } from "./sketch.js";

const report = (error) => say(error.message, true);

// A moment later, so that the next building's pictures go first.
let refreshing;
function refresh() {
  clearTimeout(refreshing);
  refreshing = setTimeout(() => Promise.all([refreshMap(), refreshTotals()]).catch(report), 60);
}

// One at a time and in order, however fast the keys come.
let pending = Promise.resolve();
function inTurn(action) {
  pending = pending.then(action).catch(report);
}

// The messages that would undo this tab's actions; they outlast a reload.
const undoing = JSON.parse(sessionStorage.getItem(run.id)) ?? [];
function keepUndoing() {
  sessionStorage.setItem(run.id, JSON.stringify(undoing.slice(-200)));
  $("undo").disabled = !undoing.length;
}

// `opposite` gives the message that would undo this one, and is null if this is an undoing.
// `leaving` goes on to the next building.
async function act(name, message, opposite, leaving) {
  const reply = await tell(name, message);
  if (opposite && !reply.conflict) undoing.push(opposite(reply));
  if (!opposite) undoing.pop();
  keepUndoing();
  say(reply.conflict ? "This was decided elsewhere in the meantime. Decide again to change it." : "");
  if (leaving && !reply.conflict) {
    keep(reply.building);
    await advance(1);
  } else if (reply.building) await present(reply.building, name === "decide");
  if (name === "erase" && !message.area) forget(message.id);
  refresh();
}

async function decide(changes) {
  if (!current()) return;
  const { id, status, change } = current();
  const verdict = { id, status, change, ...changes, seen: [status, change] };
  const back = { id, status, change, seen: [verdict.status, verdict.change] };
  await act("decide", verdict, () => ["decide", back], Boolean(changes.status));
}

async function undo() {
  if (undoing.length) await act(...undoing.at(-1), null);
}

async function draw(button, change) {
  const points = await startSketch(button);
  const erasure = ({ building, area }) => ["erase", { id: building?.id ?? area, area: !building }];
  if (points) inTurn(() => act("draw", { points, change }, erasure));
}

const buttons = {
  accept: () => inTurn(() => decide({ status: "accepted" })),
  reject: () => inTurn(() => decide({ status: "rejected" })),
  new: () => inTurn(() => decide({ change: "new" })),
  demolished: () => inTurn(() => decide({ change: "demolished" })),
  changed: () => inTurn(() => decide({ change: "changed" })),
  skip: () => inTurn(() => advance(1)),
  undo: () => inTurn(undo),
  draw: () => draw($("draw"), "new"),
  check: () => draw($("check"), null),
  outlines: () => document.body.classList.toggle("bare"),
  whole: showWhole,
};
const keys = { arrowdown: buttons.skip, arrowup: () => inTurn(() => advance(-1)) };
const sketchKeys = {
  enter: () => endSketch(true),
  escape: () => endSketch(false),
  backspace: removeCorner,
};
for (const [id, action] of Object.entries(buttons)) {
  $(id).onclick = action;
  keys[$(id).querySelector("kbd").textContent.toLowerCase()] = action;
}

document.onkeydown = (event) => {
  const key = event.key.toLowerCase();
  const plain = !(event.ctrlKey || event.metaKey || event.altKey);
  const action = plain ? (isSketching() ? sketchKeys : keys)[key] : key === "z" && buttons.undo;
  if (!action || event.target.tagName === "SELECT") return;
  event.preventDefault();
  if (!event.repeat || key.startsWith("arrow")) action(); // a held key must not decide unseen
};
$("filters").onchange = (event) => {
  event.target.blur();
  inTurn(restartQueue);
};
$("queue").onscroll = ({ target }) => {
  if (target.scrollHeight - target.scrollTop - target.clientHeight < 60) inTurn(extendAndShow);
};
map.on("moveend", refresh);
map.on("pick", ({ building }) => isSketching() || inTurn(() => present(building, false)));
map.on("uncheck", ({ area }) => {
  inTurn(() => act("erase", { id: area.id, area: true }, () => ["draw", { points: area.outline }]));
});
window.onfocus = refresh; // another tab may have decided more

for (const [kind, colour] of Object.entries(run.colours)) {
  document.documentElement.style.setProperty(`--${kind}`, `rgb(${colour})`);
}
["before", "after"].forEach((date, index) => {
  const text = `${index ? "After" : "Before"} · ${run.dates[index]}`;
  for (const label of document.querySelectorAll(`.date.${date}`)) label.textContent = text;
});
$("name").textContent = run.name;
document.title = `${run.name} · roofdiff review`;
keepUndoing();
inTurn(restartQueue);
refresh();
