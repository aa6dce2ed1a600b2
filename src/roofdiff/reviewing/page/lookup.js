// The panel that shows search results, a parcel or a footprint in place of the queue.

import { PERMITTED } from "./card.js";
import { drawOutline } from "./drafts.js";
import { spot } from "./map.js";
import { enter, modes, rest } from "./modes.js";
import { $, element, link, number, percent, phrased, say } from "./page.js";
import { Viewer } from "./pictures.js";
import { jumpTo, present } from "./queue.js";
import { ask, run } from "./server.js";
import { inTurn, isBusy, send } from "./steps.js";

const viewer = new Viewer($("lookup-pictures"));
const isOpen = () => document.body.dataset.mode === "lookup";
const capitalised = (text) => text[0].toUpperCase() + text.slice(1);
let lastHidden = ""; // the key of the hidden footprint that was shown last

modes.addEventListener("enter", () => isOpen() || spot(null));

// Opens the panel. `sections` maps each heading to rows of two cells. Empty sections are left out.
function open({ title, summary, shape, sections, actions }) {
  $("lookup-title").textContent = title;
  $("lookup-facts").textContent = summary;
  $("lookup-pictures").hidden = !shape?.is_imaged;
  $("lookup").classList.toggle("of-footprint", Boolean(shape?.finding));
  viewer.show(shape?.is_imaged ? shape : null);
  $("details").replaceChildren(...Object.entries(sections).flatMap(([heading, rows]) => {
    const lines = rows.map(([name, value]) => {
      const line = element("div", "");
      line.append(name instanceof Node ? name : element("span", name), element("span", value));
      return line;
    });
    return lines.length ? [element("h2", heading), ...lines] : [];
  }));
  enter("lookup", {
    close: () => inTurn(() => (rest(), present([]))),
    draw: () => isBusy() || drawOutline("draw"),
    hidden: () => isBusy() || inTurn(nextHidden),
    undo: () => inTurn(() => reverse("undo")),
    redo: () => inTurn(() => reverse("redo")),
    ...actions,
  });
  spot(shape);
}

const matchRow = (match) =>
  [link(`${capitalised(match.kind)} ${match.label ?? "with no number"}`, match), match.detail];

function changeRow({ id, change, area_m2, status, permitted, parcel }, label = parcel) {
  const elsewhere = label !== parcel && (parcel ? `counted on parcel ${parcel}` : "on no parcel");
  const detail = phrased(change, `${number(area_m2)} m²`, status, PERMITTED[permitted], elsewhere);
  return matchRow({ kind: "building", key: id, label: id, detail });
}

function permitRow({ number: name, date, type, area_m2, excluded }) {
  const area = area_m2 && `${number(area_m2)} m²`;
  return [name, phrased(date, type, area, excluded && `not counted: ${excluded}`)];
}

async function showParcel(key) {
  const parcel = await ask("parcel", { key });
  const { analysed, label } = parcel;
  const count = parcel.changes.filter((b) => b.status !== "rejected" && b.parcel === label).length;
  const found = count ? `${count} change${count > 1 ? "s" : ""}` : "No change";
  const where = analysed < 0.99 ? ` in the ${percent(analysed)} that was analysed` : "";
  const permits = parcel.permits.map(permitRow);
  open({
    title: `Parcel ${label ?? "with no number"}`,
    summary: analysed < 0.01 && !count ? "Not analysed." : `${found}${where}.`,
    shape: parcel,
    sections: {
      Changes: parcel.changes.map((change) => changeRow(change, label)),
      Permits: run.has_permits && !permits.length ? [["None", ""]] : permits,
      "In the parcel layer": parcel.columns,
      Footprints: parcel.footprints.map(matchRow),
    },
  });
}

async function showFootprint(key) {
  const footprint = await ask("footprint", { key });
  const { seen, finding, area_m2 } = footprint;
  if (finding === "hidden") lastHidden = key;
  // Like any verdict, this counts only while the pictures are on screen.
  const mark = (verdict) => () => !isBusy() && viewer.isReady && inTurn(async () => {
    await send("mark-footprint", { key, seen, finding: verdict }).catch(async (error) => {
      if (error.status === 409) await showFootprint(key);
      throw error;
    });
    if (finding !== "hidden" || !(await nextHidden())) await showFootprint(key);
  });
  open({
    title: `Footprint ${footprint.label ?? "with no number"}`,
    summary: capitalised(`${finding.replace("assessed", "analysed")} · ${number(area_m2)} m²`),
    shape: { ...footprint, is_imaged: true },
    sections: {
      Changes: footprint.changes.map((change) => changeRow(change)),
      Parcels: footprint.parcels.map(matchRow),
    },
    actions: { standing: mark("standing"), gone: mark("gone") },
  });
}

// Shows the next hidden footprint, and returns whether there is one.
export async function nextHidden() {
  const key = await ask("hidden", { key: lastHidden });
  if (key) await showFootprint(key);
  else say("No hidden footprints are left.");
  return Boolean(key);
}

async function showBuilding(key) {
  const building = await ask("building", { key });
  rest();
  await present(building ? [building] : []);
}

// Lists the matches, or opens the only one if it is certainly what was meant.
async function showMatches(title, { matches, remark }) {
  if (matches.length === 1 && !remark) return lookUp(matches[0]);
  const summary = remark || (matches.length ? "" : "No footprint or building has this number.");
  open({ title, summary, sections: { Matches: matches.map(matchRow) } });
}

async function search(text) {
  say("Searching…");
  const found = await ask("search", { key: text });
  say("");
  await showMatches(`Search for "${text}"`, found);
}

async function showNumbered(text) {
  const { matches, remark } = await ask("search", { key: text });
  const parcels = matches.filter(({ kind }) => kind === "parcel");
  await showMatches(`Parcel ${text}`, { matches: parcels, remark });
}

export async function lookAt([x, y]) {
  const found = await ask("at", { x, y });
  if (found.matches.length) await showMatches("At this place", found);
}

const KINDS = {
  search, number: showNumbered, parcel: showParcel,
  footprint: showFootprint, building: showBuilding,
};
export const lookUp = ({ kind, key }) => KINDS[kind](key);

// Undoes or redoes this tab's last step, and shows what that changed.
export async function reverse(name) {
  const reply = await send(name);
  if (isOpen() && reply.footprint) return showFootprint(reply.footprint);
  rest();
  jumpTo(reply.show[0]);
  await present(reply.show);
}
