// Sending edits one at a time, and undoing them. The page shows only what the server has stored.

import { $, say } from "./page.js";
import { advance, present, restartQueue, show, synchronise, update } from "./queue.js";
import { run, tell } from "./server.js";

export const steps = new EventTarget(); // fires "stored" after each saved edit

// Shows an error. With no reply its message is empty, because the offline banner is shown instead.
export const report = (error) => say(error.message, true);

let pending = Promise.resolve();
let waiting = 0;
export const isBusy = () => waiting > 0;

export function inTurn(action) {
  waiting += 1;
  pending = pending.then(action).catch(report).finally(() => (waiting -= 1));
  return pending;
}

// The numbers of this tab's steps in the history; they survive a page reload.
const stacks = JSON.parse(sessionStorage.getItem(run.id)) ?? { undo: [], redo: [] };
function keepStacks() {
  sessionStorage.setItem(run.id, JSON.stringify(stacks));
  for (const name of ["undo", "redo"]) $(name).classList.toggle("idle", !stacks[name].length);
}
keepStacks();

async function send(name, message) {
  try {
    const reply = await tell(name, message);
    update(reply.buildings);
    say(reply.message ?? "");
    steps.dispatchEvent(new Event("stored"));
    return reply;
  } catch (error) {
    if (error.status === 409) await synchronise();
    if (error.status === 409) steps.dispatchEvent(new Event("stored"));
    throw error;
  }
}

// `then` is what to show next: "next" building, the "same", or the queue from its "start".
export async function edit(name, message, then = "same") {
  const reply = await send(name, message);
  if (reply.step) [stacks.undo, stacks.redo] = [[...stacks.undo, reply.step], []];
  keepStacks();
  if (then === "start") return restartQueue();
  if (reply.buildings[reply.id]) return present(reply.buildings[reply.id], false);
  return then === "next" ? advance(1) : show(false);
}

// An undo is itself a step, and a redo undoes that step. A step that conflicts is dropped.
export async function reverse(name) {
  const opposite = name === "undo" ? "redo" : "undo";
  if (!stacks[name].length) return say(`There is nothing to ${name}.`);
  try {
    const reply = await send(name, { step: stacks[name].at(-1) });
    stacks[name].pop();
    stacks[opposite].push(reply.step);
    if (reply.touched > 5) await restartQueue();
    else await (reply.buildings[reply.id] ? present(reply.buildings[reply.id]) : show(false));
  } catch (error) {
    if (error.status === 409) stacks[name].pop();
    throw error;
  } finally {
    keepStacks();
  }
}
