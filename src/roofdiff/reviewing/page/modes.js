// The page is in one mode at a time, which determines what each key and button does.
//
// A mode maps the ids of buttons to actions. A button's key is its <kbd>; KEYS has the others.

import { $ } from "./page.js";

const KEYS = {
  arrowdown: "skip", arrowup: "back", backspace: "corner", delete: "delete",
  enter: "save", escape: "cancel",
};
const WITH_CONTROL = { z: "undo", y: "redo" };
const REPEATING = ["skip", "back"]; // only these repeat, so a held key decides nothing

const buttons = [...document.querySelectorAll("button[id]:not(dialog *)")];
for (const button of buttons) {
  const key = button.querySelector("kbd")?.textContent.toLowerCase();
  if (key) KEYS[key] ??= button.id;
}

let actions = {};
let resting;

export function enter(name, given) {
  document.body.dataset.mode = name;
  actions = given;
  for (const button of buttons) button.disabled = !actions[button.id];
}

export function rest(given = resting) {
  resting = given;
  enter("review", resting);
}

export const isResting = () => actions === resting;

for (const button of buttons) {
  button.onclick = (event) => {
    if (event.detail) button.blur(); // or Enter would press it again
    const again = event.detail > 1 && !["undo", "redo", "skip"].includes(button.id);
    if (!again) actions[button.id]?.();
  };
}

document.onkeydown = (event) => {
  const { target } = event;
  const key = event.key.toLowerCase();
  if (event.repeat && target.tagName === "BUTTON") event.preventDefault();
  if (document.querySelector("dialog[open]")) return;
  if (target.matches("input, select")) {
    if (key === "enter" || key === "escape") target.blur();
    return;
  }
  if (key === "enter" && target.tagName === "BUTTON") return;
  const control = event.ctrlKey || event.metaKey;
  let name = event.altKey ? null : (control ? WITH_CONTROL : KEYS)[key];
  if (name === "undo" && event.shiftKey) name = "redo";
  if (!actions[name]) return;
  event.preventDefault();
  if (!event.repeat || REPEATING.includes(name)) actions[name]();
};

// A menu keeps the focus when it is changed by keyboard, and loses it when changed by mouse.
for (const menu of document.querySelectorAll("select")) {
  let typing = false;
  menu.onpointerdown = () => (typing = false);
  menu.onkeydown = () => (typing = true);
  menu.addEventListener("change", () => typing || menu.blur());
}
$("filters").onsubmit = (event) => event.preventDefault();
