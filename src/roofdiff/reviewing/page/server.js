// Talking to the server. Places are [x, y] in the pixels of the run's grid.

export const run = await (await fetch("run")).json();
export const base = `runs/${run.id}`;

async function request(path, options) {
  const reply = await fetch(`${base}/${path}`, options).catch(() => {
    throw new Error("The server does not answer. Start roofdiff review again, then repeat this.");
  });
  if (!reply.ok) throw new Error(await reply.text());
  return reply.json();
}

export function ask(name, query = {}) {
  const given = Object.entries(query).filter(([, value]) => value !== "");
  return request(`${name}?${new URLSearchParams(given)}`);
}

export function tell(name, message) {
  const headers = { "Content-Type": "application/json" };
  return request(name, { method: "POST", headers, body: JSON.stringify(message) });
}

export const tileUrl = (date, zoom, left, top, side) =>
  `${base}/tiles/${date}/${zoom}/${left}/${top}/${side}.jpg`;
