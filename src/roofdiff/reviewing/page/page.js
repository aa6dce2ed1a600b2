// Small helpers for the page. Everything from a run is written as text, never as markup.

export const $ = (id) => document.getElementById(id);
export const number = new Intl.NumberFormat("en", { maximumFractionDigits: 0 }).format;
export const percent = (share) => `${number(100 * share)}%`;
export const phrased = (...facts) => facts.filter(Boolean).join(" · ");

export function element(tag, text, className = "") {
  return Object.assign(document.createElement(tag), { textContent: text, className });
}

export function say(text, error = false) {
  const className = error ? "error" : "";
  Object.assign($("message"), { textContent: text, hidden: !text, className });
}

export function bounds(building) {
  const [xs, ys] = [0, 1].map((axis) => building.outline.flat().map((point) => point[axis]));
  const low = (values) => values.reduce((a, b) => Math.min(a, b));
  const high = (values) => values.reduce((a, b) => Math.max(a, b));
  return [low(xs), low(ys), high(xs), high(ys)];
}

// Returns a building's id and displayed state. The server refuses a step if that state is stale.
export const asShown = ({ id, seen }) => ({ id, seen });

// Returns a link that asks the page to show a `target`, which has a `kind` and a `key`.
export function link(text, target) {
  const made = Object.assign(element("a", text), { href: "#" });
  made.onclick = (event) => {
    event.preventDefault();
    made.blur();
    dispatchEvent(new CustomEvent("look-up", { detail: target }));
  };
  return made;
}
