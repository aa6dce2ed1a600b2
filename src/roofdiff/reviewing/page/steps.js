// Sending steps one at a time. The page shows only what the server has stored.

import { $, say } from "./page.js";
import { markSaved, unsavedNotes } from "./notes.js";
import { update } from "./queue.js";
import { tell } from "./server.js";

export const steps = new EventTarget(); // fires "sent" after each step, whatever its outcome

// Shows an error. With no reply its message is empty, because the offline banner is shown instead.
export const report = (error) => say(error.message, true);

let pending = Promise.resolve();
let waiting = 0;
export const isBusy = () => waiting > 0;

// Runs an action after all earlier ones. The reviewer's keys still count in the meantime.
export const inBackground = (action) => (pending = pending.then(() => action()).catch(report));

// The same for an action that changes what is shown, during which verdicts are ignored.
export function inTurn(action) {
  const count = (more) => ($("side").ariaBusy = (waiting += more) > 0);
  count(1);
  return (pending = inBackground(action).finally(() => count(-1)));
}

// Sends a step, with the notes that were typed since the last, and returns the reply.
export async function send(name, message = {}) {
  const notes = unsavedNotes();
  try {
    const reply = await tell(name, { ...message, notes });
    markSaved(notes);
    update(reply.buildings);
    if (reply.message || name !== "note") say(reply.message);
    return reply;
  } finally {
    steps.dispatchEvent(new Event("sent"));
  }
}

export const saveNotes = async () => unsavedNotes().length && send("note");

addEventListener("pagehide", () => {
  if (unsavedNotes().length) tell("note", { notes: unsavedNotes() }, { keepalive: true });
});
