// Requests to the server. Coordinates are [x, y] in the pixels of the run's grid.

import { $ } from "./page.js";

export const run = await (await fetch("run")).json();
export const base = `runs/${run.id}`;
export const connection = new EventTarget(); // fires "back" when the server answers again

const RETRY_MS = 500;
const SLOW_MS = 4000;
const PATIENT = ["export", "search"]; // these show their own progress
const overdue = new Set();
let waiting = false;

// The name under which the server keeps this tab's undo stack. It is stored only during a reload,
// because a duplicated tab gets a copy of what is stored.
export const tab = sessionStorage.getItem("tab") ?? crypto.randomUUID();
sessionStorage.removeItem("tab");
addEventListener("pagehide", () => sessionStorage.setItem("tab", tab));
addEventListener("pageshow", () => sessionStorage.removeItem("tab"));

async function awaitReturn() {
  if (waiting) return;
  waiting = true;
  $("offline").hidden = false;
  let found;
  while (!(found = await fetch("run").then((reply) => reply.json()).catch(() => null))) {
    await new Promise((wake) => setTimeout(wake, RETRY_MS));
  }
  if (found.id !== run.id) return location.reload();
  Object.assign(run, found);
  waiting = false;
  $("offline").hidden = true;
  connection.dispatchEvent(new Event("back"));
}

// An error has the reply's `status`. That is 0, with no message, if this review did not answer.
async function request(name, query, options) {
  const timer = setTimeout(() => {
    if (!PATIENT.includes(name)) overdue.add(timer);
    $("slow").hidden = !overdue.size;
  }, SLOW_MS);
  const [status, text] = await fetch(`${base}/${name}${query}`, options)
    .then(async (reply) => [reply.status, await reply.text()])
    .catch(() => [0]);
  clearTimeout(timer);
  overdue.delete(timer);
  $("slow").hidden = !overdue.size;
  if (status === 200) return JSON.parse(text);
  if (![0, 403, 410].includes(status)) throw Object.assign(new Error(text), { status });
  awaitReturn();
  throw Object.assign(new Error(""), { status: 0 });
}

export const given = (query) =>
  Object.fromEntries(Object.entries(query).filter(([, v]) => v !== ""));
export const ask = (name, query = {}) => request(name, `?${new URLSearchParams(given(query))}`);

// Returns a function that asks, and passes the reply to `show` unless a newer one has been shown.
export function refresher(name, show) {
  let [asked, shown] = [0, 0];
  return async (query) => {
    const turn = ++asked;
    const reply = await ask(name, query);
    if (turn < shown) return;
    shown = turn;
    show(reply);
  };
}

export function tell(name, message, options = {}) {
  const body = JSON.stringify({ ...message, tab, reviewer: $("reviewer").value });
  const headers = { "Content-Type": "application/json" };
  return request(name, "", { method: "POST", headers, body, ...options });
}

export const tileUrl = (layer, zoom, left, top, side) =>
  `${base}/tiles/${layer}/${zoom}/${left}/${top}/${side}`;
