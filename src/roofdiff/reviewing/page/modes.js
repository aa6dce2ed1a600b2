// The page is in one mode at a time, which determines what each key and button does.
//
// A mode maps the ids of buttons to actions. A button's key is its <kbd>; KEYS has the others.

import { $ } from "./page.js";

const KEYS = { arrowdown: "skip", arrowup: "back", backspace: "corner", delete: "delete" };
const WITH_CONTROL = { z: "undo", y: "redo" };
const DOUBLE_CLICKABLE = ["undo", "redo", "skip", "hidden", "outlines"];
const REPEATING = ["skip", "back"]; // only these repeat, so a held key decides nothing

const buttons = [...document.querySelectorAll("button[id]:not(dialog *)")];
const keyOf = (button) =>
  button.querySelector("kbd")?.textContent.toLowerCase().replace("esc", "escape");
const withKey = (among, key) => [...among].find((one) => !one.disabled && keyOf(one) === key);

export const everywhere = {}; // the actions of every mode
export const modes = new EventTarget(); // fires "enter"
let actions = {};
let resting;

export function enter(name, given) {
  document.body.dataset.mode = name;
  actions = { ...everywhere, ...given };
  for (const button of buttons) button.disabled = !actions[button.id];
  $("filters").inert = isDrafting(); // the card must stay on the building that is edited
  modes.dispatchEvent(new Event("enter"));
}

export function rest(given = resting) {
  resting = given;
  enter("review", resting);
}

export const isResting = () => document.body.dataset.mode === "review";
export const isDrafting = () => !isResting() && document.body.dataset.mode !== "lookup";

for (const button of buttons) {
  button.onclick = (event) => {
    if (event.detail) document.activeElement.blur(); // or Enter would press it again
    const again = event.detail > 1 && !DOUBLE_CLICKABLE.includes(button.id);
    if (!again) actions[button.id]?.();
  };
}

document.onkeydown = (event) => {
  const { target } = event;
  const key = event.key.toLowerCase();
  if (event.repeat && target.tagName === "BUTTON") event.preventDefault();
  const control = event.ctrlKey || event.metaKey;
  const dialog = document.querySelector("dialog[open]");
  if (dialog) return void (control || withKey(dialog.querySelectorAll("button"), key)?.click());
  if (target.matches("input, select")) {
    if (key === "enter" || key === "escape") target.blur();
    return;
  }
  if (key === "enter" && target.matches("button, a")) return;
  const plain = KEYS[key] ?? withKey(buttons, key)?.id;
  let name = event.altKey ? null : control ? WITH_CONTROL[key] : plain;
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
