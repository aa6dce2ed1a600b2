// Requests to the server. Coordinates are [x, y] in the pixels of the run's grid.

import { $ } from "./page.js";

export const run = await (await fetch("run")).json();
export const base = `runs/${run.id}`;
export const connection = new EventTarget(); // fires "back" when the server answers again

const RETRY_MS = 500;
let waiting = false;

async function awaitReturn() {
  if (waiting) return;
  waiting = true;
  $("offline").hidden = false;
  let found;
  while (!(found = await fetch("run").then((reply) => reply.json(), () => null))) {
    await new Promise((wake) => setTimeout(wake, RETRY_MS));
  }
  if (found.id !== run.id) return location.reload();
  waiting = false;
  $("offline").hidden = true;
  connection.dispatchEvent(new Event("back"));
}

// An error has the reply's `status`, which is 0 if there was no reply.
async function request(path, options) {
  const reply = await fetch(`${base}/${path}`, options).catch(() => null);
  if (reply?.ok) return reply.json();
  if (!reply || reply.status === 410) awaitReturn();
  throw Object.assign(new Error(reply ? await reply.text() : ""), { status: reply?.status ?? 0 });
}

export const given = (query) =>
  Object.fromEntries(Object.entries(query).filter(([, v]) => v !== ""));
export const ask = (name, query = {}) => request(`${name}?${new URLSearchParams(given(query))}`);

export function tell(name, message) {
  const body = JSON.stringify({ ...message, reviewer: $("reviewer").value });
  return request(name, { method: "POST", headers: { "Content-Type": "application/json" }, body });
}

export const tileUrl = (layer, zoom, left, top, side) =>
  `${base}/tiles/${layer}/${zoom}/${left}/${top}/${side}`;
