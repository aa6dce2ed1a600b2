// The queue: a window on the sorted, filtered buildings, which grows as it is worked through.

import { preload, showCard } from "./card.js";
import { showOnMap } from "./map.js";
import { $, element, number } from "./page.js";
import { ask } from "./server.js";

const AHEAD = 10;
const BEHIND = 60;
const PATIENCE_MS = 150;
let buildings = [];
let position = 0;
let next = {}; // where the next page starts; null after the last

export const current = () => buildings[position];

export async function restartQueue() {
  [buildings, position, next] = [[], 0, {}];
  await advance(0);
}

export async function advance(steps) {
  position = Math.min(Math.max(position + steps, 0), buildings.length);
  const dropped = Math.max(position - BEHIND, 0);
  [buildings, position] = [buildings.slice(dropped), position - dropped];
  if (!current()) await extend();
  await show(true);
  if (buildings.length - position < AHEAD) await extendAndShow();
}

// Makes this building, as it now is, the current one.
export function keep(building) {
  const index = buildings.findIndex((other) => other.id === building.id);
  position = index < 0 ? position : index;
  buildings.splice(position, index < 0 ? 0 : 1, building);
}

export function present(building, travel = true) {
  keep(building);
  return show(travel);
}

export function forget(id) {
  position -= buildings.slice(0, position).some((building) => building.id === id);
  buildings = buildings.filter((building) => building.id !== id);
  show(false);
}

export async function extendAndShow() {
  if (!next) return;
  await extend();
  showList();
}

async function extend() {
  if (!next) return;
  const page = await ask("queue", { ...Object.fromEntries(new FormData($("filters"))), ...next });
  const [last, held] = [page.buildings.at(-1), new Set(buildings.map((building) => building.id))];
  buildings.push(...page.buildings.filter((building) => !held.has(building.id)));
  next = page.more ? { rank: last.rank, id: last.id } : null;
}

// The card goes first: the map takes far longer to draw.
async function show(travel) {
  const pictures = showCard(current());
  showList();
  const row = $("queue").children[Math.max(position - 2, 0)];
  if (row && travel) $("queue").scrollTop = row.offsetTop - $("queue").firstChild.offsetTop;
  await Promise.race([pictures, new Promise((wake) => setTimeout(wake, PATIENCE_MS))]);
  buildings.slice(position + 1, position + 3).forEach(preload);
  showOnMap(current(), travel);
}

function showList() {
  $("queue").replaceChildren(...buildings.map((building, index) => {
    const row = element("li", "", building.change);
    row.append(
      element("span", building.id),
      element("span", building.change, "kind"),
      element("span", `${number(building.area_m2)} m²`),
      element("span", building.confidence?.toFixed(2) ?? "drawn"),
      element("span", building.status === "unreviewed" ? "" : building.status, `badge ${building.status}`),
    );
    if (index === position) row.ariaCurrent = true;
    row.onclick = () => present(building);
    return row;
  }));
}
