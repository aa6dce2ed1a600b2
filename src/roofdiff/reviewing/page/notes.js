// The note box. Text is kept in the browser as it is typed, until a step has stored it.

import { $ } from "./page.js";
import { run } from "./server.js";

const PREFIX = `${run.id}/note/`;
const unsaved = new Map(); // by building id: that `id`, the note that was `seen`, and the `text`
let owner = null; // the building whose note is in the box

for (const [key, value] of Object.entries(localStorage)) {
  if (key.startsWith(PREFIX)) keep(JSON.parse(value));
}

function keep(note) {
  unsaved.set(note.id, note);
  localStorage.setItem(PREFIX + note.id, JSON.stringify(note));
}

const markUnsaved = () => $("note").classList.toggle("unsaved", unsaved.has(owner?.id));
export const unsavedNotes = () => [...unsaved.values()];
export const isTyping = () => document.activeElement === $("note");

export function showNote(building) {
  owner = building;
  const text = unsaved.get(building?.id)?.text ?? building?.note ?? "";
  if ($("note").value !== text) $("note").value = text;
  markUnsaved();
}

// Forgets notes that the server has stored, unless more has been typed since they were sent.
export function markSaved(notes) {
  for (const note of notes) {
    if (owner?.id === note.id) owner = { ...owner, note: note.text };
    if (unsaved.get(note.id) !== note) {
      keep({ ...unsaved.get(note.id), seen: note.text });
    } else {
      unsaved.delete(note.id);
      localStorage.removeItem(PREFIX + note.id);
    }
  }
  markUnsaved();
}

$("note").oninput = ({ target }) => {
  const seen = unsaved.get(owner.id)?.seen ?? owner.note ?? "";
  keep({ id: owner.id, seen, text: target.value });
  markUnsaved();
};
