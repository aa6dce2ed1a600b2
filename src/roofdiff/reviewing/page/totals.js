// The review's progress counts and precision estimate.

import { $, number, percent } from "./page.js";
import { refresher, run } from "./server.js";

export const refreshTotals = refresher("totals", ({ rows, estimate, hidden, stacks }) => {
  const count = (wanted) => rows.filter(wanted).reduce((sum, row) => sum + row.count, 0);
  const detected = (status) =>
    count((r) => r.source !== "drawn" && (!status || r.status === status));
  const [accepted, rejected, total] = ["accepted", "rejected", ""].map(detected);
  const drawn = count((row) => row.source === "drawn" && row.status !== "rejected");
  const reviewed = accepted + rejected;
  for (const [id, value] of Object.entries({ accepted, rejected, total, drawn, reviewed })) {
    $(id).textContent = number(value);
  }
  const sampled = estimate && reviewed < total;
  $("precision-title").textContent = sampled
    ? `Precision, from ${estimate.sample} at random`
    : "Precision so far";
  $("precision").textContent = reviewed ? percent(accepted / reviewed) : "–";
  if (sampled) {
    const { precision, low, high } = estimate;
    $("precision").textContent = `${percent(precision)} (${number(100 * low)}–${percent(high)})`;
  }
  for (const [name, step] of Object.entries(stacks)) $(name).classList.toggle("idle", !step);
  $("hidden").hidden = !hidden;
  $("hidden-count").textContent = number(hidden);
  $("bar-accepted").style.width = `${(100 * accepted) / (total || 1)}%`;
  $("bar-rejected").style.width = `${(100 * rejected) / (total || 1)}%`;
  for (const kind of Object.keys(run.colours)) {
    const standing = count((row) => row.change === kind && row.status !== "rejected");
    $("legend").querySelector(`.${kind} b`).textContent = number(standing);
  }
});
