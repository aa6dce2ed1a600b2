// The queue: the buildings shown lately, the current one, and those ahead in the chosen order.

import { showCard } from "./card.js";
import { showOnMap } from "./map.js";
import { isResting } from "./modes.js";
import { $, element, number } from "./page.js";
import { preload } from "./pictures.js";
import { ask, given, run, tell } from "./server.js";

const PAGE = 40;
const MAX_AHEAD = 2000;
const BEHIND = 60;
const PRELOADED = 2; // these keep their places when the rest is ranked again
const STORED = `${run.id}/filters`;
let buildings = [];
let position = 0;
let count = PAGE; // how many are fetched ahead
let passed = new Set(); // the ids of the buildings shown so far
let applied = {}; // the filters that the list was made with

export const current = () => buildings[position];
export const filters = () => applied;
const ids = (some) => some.map((building) => building.id);

$("listed").hidden = !run.can_be_listed;
$("permitted").hidden = !run.has_permits;
for (const [name, value] of Object.entries(JSON.parse(localStorage.getItem(STORED)) ?? {})) {
  if ($("filters").elements[name]) $("filters").elements[name].value = value;
}

export function restartQueue() {
  const chosen = Object.fromEntries(new FormData($("filters")));
  localStorage.setItem(STORED, JSON.stringify(chosen));
  [buildings, position, count, passed, applied] = [[], 0, PAGE, new Set(), given(chosen)];
  return reread(true);
}

// Reads the list again from the store, which a step, another tab or a GIS may have changed.
export async function reread(travel = false) {
  const [shown, lastPassed] = [current(), buildings.findLastIndex(({ id }) => passed.has(id))];
  const kept = buildings.slice(0, Math.max(position + PRELOADED, lastPassed) + 1);
  const { held, ahead } =
    await tell("queue", { ...applied, count, held: ids(kept), passed: [...passed] });
  const stays = ({ id }) =>
    held[id] && (passed.has(id) || [undefined, held[id].status].includes(applied.status));
  position = kept.slice(0, position).filter(stays).length;
  buildings = [...kept.filter(stays).map(({ id }) => held[id]), ...ahead];
  await show(travel || current()?.id !== shown?.id);
}

export async function lengthenList() {
  if (buildings.length - position < count || count >= MAX_AHEAD) return;
  count += PAGE;
  await reread();
}

export function advance(steps) {
  position = Math.min(Math.max(position + steps, 0), buildings.length);
  const dropped = Math.max(position - BEHIND, 0);
  [buildings, position, count] = [buildings.slice(dropped), position - dropped, PAGE];
  return current() ? show(true) : reread(true);
}

// Replaces listed buildings with those in `changed`, by id. A null removes the building.
export function update(changed) {
  const isGone = (building) => changed[building.id] === null;
  position -= buildings.slice(0, position).filter(isGone).length;
  buildings = buildings.filter((b) => !isGone(b)).map((b) => changed[b.id] ?? b);
}

// Moves buildings to the reviewer's place in the list.
function gather(chosen) {
  const isOther = ({ id }) => !ids(chosen).includes(id);
  position = buildings.slice(0, position).filter(isOther).length;
  buildings = buildings.filter(isOther).toSpliced(position, 0, ...chosen);
  for (const { id } of chosen) passed.add(id);
}

// Moves the reviewer's place to a building, if it is listed.
export function jumpTo(building) {
  const index = ids(buildings).indexOf(building?.id);
  if (index >= 0) position = index;
}

// Shows the first of some buildings. The others follow it, and then the one that was current.
export function present(chosen, travel = true) {
  gather(chosen);
  return current() ? show(travel) : reread(travel);
}

// Returns the next buildings for a bulk verdict. Decided ones come only if the filter names them.
export async function nextUndecided(wanted) {
  const coming = new Set(ids(buildings.slice(position)));
  const behind = [...passed].filter((id) => !coming.has(id));
  const query = { status: "unreviewed", ...applied, count: wanted, passed: behind };
  return (await tell("queue", query)).ahead;
}

export function passOver(chosen) {
  jumpTo(chosen[0]);
  gather(chosen);
  return advance(chosen.length);
}

// Shows the current building, on the card first because the map is far slower to draw.
async function show(travel) {
  if (current()) passed.add(current().id);
  else await explainEnd();
  const pictured = showCard(current());
  await new Promise((wake) => setTimeout(wake)); // lets the browser show the card
  showList();
  const row = $("queue").children[Math.max(position - 2, 0)];
  if (row && travel) $("queue").scrollTop = row.offsetTop - $("queue").firstChild.offsetTop;
  showOnMap(current(), travel && isResting());
  const coming = buildings.slice(position + 1, position + 1 + PRELOADED);
  pictured.then(() => preload(coming));
}

async function explainEnd() {
  const [all, waiting, matching] = await Promise.all(
    [{}, { status: "unreviewed" }, { ...applied, status: "unreviewed" }]
      .map((filter) => ask("count", filter)),
  );
  const skipped = passed.size && ["unreviewed", undefined].includes(applied.status) ? matching : 0;
  let text = "Every building has been reviewed.";
  if (!all) text = "No changed buildings were found.";
  else if (skipped) text = `${number(skipped)} skipped.`;
  else if (waiting) {
    const more = passed.size ? "more " : "";
    text = `No ${more}buildings match these filters; ${number(waiting)} are unreviewed.`;
  }
  $("why").textContent = text;
  $("again").hidden = !skipped;
  $("deliver").hidden = !all || waiting > 0;
}

let listed = ""; // an unchanged list is left alone, as redrawing it would swallow a click
function showList() {
  const state = JSON.stringify([position, buildings]);
  if (state === listed) return;
  listed = state;
  $("queue").replaceChildren(...buildings.map((building, index) => {
    const { status } = building;
    const row = element("li", "", building.change);
    row.append(
      element("span", building.id),
      element("span", building.change, "kind"),
      element("span", `${number(building.area_m2)} m²`),
      element("span", building.confidence?.toFixed(2) ?? "drawn"),
      element("span", status === "unreviewed" ? "" : status, `badge ${status}`),
    );
    if (index === position) row.ariaCurrent = true;
    row.onclick = () => $("queue").dispatchEvent(new CustomEvent("pick", { detail: building }));
    return row;
  }));
}
