// The queue: the sorted, filtered buildings, fetched page by page as the review advances.

import { showCard } from "./card.js";
import { showOnMap } from "./map.js";
import { $, element, number } from "./page.js";
import { figures } from "./pictures.js";
import { ask, given, run } from "./server.js";

const AHEAD = 10;
const BEHIND = 60;
const PRELOADED = 2;
const STORED = `${run.id}/filters`;
let buildings = [];
let position = 0;
let next = {}; // where the next page starts; null after the last
let passed = new Set(); // the ids of the buildings shown so far

export const current = () => buildings[position];
export const upcoming = (count) => buildings.slice(position, position + count);

// Returns the active filters. A text search ignores all the others.
export function filters() {
  const { order, text, ...rest } = Object.fromEntries(new FormData($("filters")));
  return given(text.trim() ? { order, text: text.trim() } : { order, ...rest });
}

$("listed").hidden = !run.can_be_listed;
for (const [name, value] of Object.entries(JSON.parse(localStorage.getItem(STORED)) ?? {})) {
  $("filters").elements[name].value = value;
}

export async function restartQueue() {
  localStorage.setItem(STORED, JSON.stringify(Object.fromEntries(new FormData($("filters")))));
  [buildings, position, next, passed] = [[], 0, {}, new Set()];
  await advance(0);
}

export async function advance(steps) {
  position = Math.min(Math.max(position + steps, 0), buildings.length);
  const dropped = Math.max(position - BEHIND, 0);
  [buildings, position] = [buildings.slice(dropped), position - dropped];
  while (!current() && next) await extend();
  await show(true);
}

// Fetches more buildings if few are left. With `again`, refetches those ahead in a learned order.
export async function lookAhead(again) {
  if (again && filters().order.startsWith("likely")) {
    [buildings, next] = [buildings.slice(0, position + 1 + PRELOADED), {}];
  }
  while (next && buildings.length - position < AHEAD) await extend();
  showList();
}

export async function extendList() {
  if (next) await extend();
  showList();
}

// Replaces queued buildings with those in `changed`, by id. A null removes the building.
export function update(changed) {
  const isGone = (building) => changed[building.id] === null;
  position -= buildings.slice(0, position).filter(isGone).length;
  buildings = buildings.filter((b) => !isGone(b)).map((b) => changed[b.id] ?? b);
}

// Reloads the queued buildings, which another tab or a GIS may have changed.
export async function synchronise() {
  const ids = buildings.slice(0, 1000).map((building) => building.id);
  const found = ids.length ? await ask("buildings", { ids }) : {};
  update(Object.fromEntries(ids.map((id) => [id, found[id] ?? null])));
  const { status } = filters();
  buildings = buildings.filter((b, index) => index <= position || !status || b.status === status);
  await advanceInPlace();
}

async function advanceInPlace() {
  while (!current() && next) await extend();
  await show(false);
}

export function present(building, travel = true) {
  const index = buildings.findIndex((other) => other.id === building.id);
  position = index < 0 ? position : index;
  buildings.splice(position, index < 0 ? 0 : 1, building);
  return show(travel);
}

async function extend() {
  const [asked, page] = [next, await ask("queue", { ...filters(), ...next })];
  if (asked !== next) return; // the queue was restarted meanwhile
  const held = new Set(buildings.map((building) => building.id));
  buildings.push(...page.buildings.filter(({ id }) => !held.has(id) && !passed.has(id)));
  const last = page.buildings.at(-1);
  next = page.more ? { rank: last.rank, id: last.id } : null;
}

// Shows the current building, on the card first because the map is far slower to draw.
export async function show(travel) {
  if (current()) passed.add(current().id);
  else await explainEnd();
  await showCard(current());
  showList();
  const row = $("queue").children[Math.max(position - 2, 0)];
  if (row && travel) $("queue").scrollTop = row.offsetTop - $("queue").firstChild.offsetTop;
  for (const building of upcoming(1 + PRELOADED).slice(1)) figures(building).catch(() => {});
  showOnMap(current(), travel);
}

async function explainEnd() {
  const [all, waiting, matching] = await Promise.all(
    [{}, { status: "unreviewed" }, { ...filters(), status: "unreviewed" }]
      .map((f) => ask("count", f)),
  );
  const skipped =
    passed.size && ["unreviewed", undefined].includes(filters().status) ? matching : 0;
  let text = "Every building has been reviewed.";
  if (!all) text = "No changed buildings were found.";
  else if (skipped) text = `${number(skipped)} skipped.`;
  else if (waiting || filters().text) {
    const more = passed.size ? "more " : "";
    text = `No ${more}buildings match these filters; ${number(waiting)} are unreviewed.`;
  }
  $("why").textContent = text;
  $("again").hidden = !skipped;
  $("deliver").hidden = !all || waiting > 0;
}

function showList() {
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
