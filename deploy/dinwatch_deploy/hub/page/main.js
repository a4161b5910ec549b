import { drawDays, drawDrivers, drawTimeline, drawWeek } from "./charts.js";
import { $, colour, html, number, rampSteps } from "./drawing.js";
import { drawMap } from "./map.js";

const REFRESH_MS = 4000;
const PAST_MS = 60_000;
const LISTED = 200;

let hub = {}, nodes = [], detail = null, now, quantity = "annoyance", order = { key: "annoyance", sign: -1 };

async function get(path) {
  const response = await fetch(`api/${path}`);
  if (!response.ok) throw new Error(response.statusText);
  now = Date.parse(response.headers.get("Date")) / 1000 + 1; // the hub's clock, not this computer's
  return response.json();
}

const ago = (at) => {
  const minutes = Math.round((now - at) / 60);
  return minutes < 120 ? `${minutes} min` : minutes < 2880 ? `${Math.round(minutes / 60)} h` : `${Math.round(minutes / 1440)} days`;
};

function troubles(node) {
  const state = { stale: node.start_s === null ? "no readings" : `silent for ${ago(node.start_s)}`, invalid: "not valid" }[node.state];
  return [state, ...node.faults.map((fault) => fault.replaceAll("_", " ")), node.missing && `${node.missing} missing`].filter(Boolean).join(", ");
}

function sorted() {
  // Nodes with no value go last either way, since they are not quiet ones.
  const { key, sign } = order;
  return nodes.toSorted((a, b) => (a[key] === null) - (b[key] === null) || sign * ((a[key] > b[key]) - (a[key] < b[key])));
}

function drawList() {
  const wanted = $("filter").value.toLowerCase();
  const matching = sorted().filter((node) => `${node.node} ${node.site ?? ""} ${node.health}`.toLowerCase().includes(wanted));
  const focused = document.activeElement.closest("#list a")?.hash;
  $("list").replaceChildren(...matching.slice(0, LISTED).map((node) => {
    const dot = html("span", { class: "dot" });
    if (node[quantity] !== null) dot.style.background = colour(quantity, node[quantity]);
    return html("tr", { class: node.node === detail?.node ? "chosen" : node.state },
      html("td", {}, dot, html("a", { href: `#${encodeURIComponent(node.node)}` }, node.node)),
      html("td", { class: "number" }, number(node.annoyance)),
      html("td", { class: "number" }, number(node.laeq_db)),
      html("td", { class: node.health ? "trouble" : "" }, node.health || "good"));
  }));
  if (focused) [...$("list").querySelectorAll("a")].find((link) => link.hash === focused)?.focus({ preventScroll: true });
  $("more").textContent = matching.length > LISTED ? `The first ${LISTED} of ${matching.length}. Sort or search for the others.` : "";
  for (const button of document.querySelectorAll("th button")) {
    button.parentNode.ariaSort = button.dataset.key !== order.key ? "none" : order.sign > 0 ? "ascending" : "descending";
  }
}

function drawLegend(usualModel, modelCount) {
  $("ramp").replaceChildren(...rampSteps(quantity).map(({ fill, from, to }, index) => {
    const open = quantity === "laeq_db" && { 0: `<${to}`, 9: `>${from}` }[index];
    const step = html("span", {}, open || `${from}–${to}`);
    step.style.borderTopColor = fill;
    return step;
  }));
  const squares = quantity === "annoyance" && modelCount > 1 ? "\u2003■ another model, whose scale may differ" : "";
  $("symbols").textContent = `◌ no recent reading\u2003⊗ not valid${squares}`;
  const jury = usualModel?.startsWith("default-")
    ? "It follows loudness and level, fitted to one public jury's ratings of city sounds at about 46 to 77 dB(A). Other juries differ by two points."
    : "Its scale rests on the listeners that this model was fitted to.";
  $("basis").textContent = quantity === "annoyance"
    ? `Annoyance of the last 8 s, from 0 (not at all) to 10 (extremely), as predicted by the model ${usualModel ?? ""}. ${jury}`
    : "The measured A-weighted equivalent sound level of the last 8 s, in decibels.";
}

function drawNode() {
  const node = nodes.find((each) => each.node === detail?.node);
  $("node").hidden = !node;
  if (!node) return;
  const { past } = detail;
  const age = node.calibration_age_days === null ? "" : ` ${Math.round(node.calibration_age_days)} days ago`;
  $("node-name").textContent = node.site && node.site !== node.node ? `${node.site} (${node.node})` : node.node;
  $("node-facts").textContent = [node.health || "Healthy", node.model && `model ${node.model}`, node.calibration && `calibration ${node.calibration}${age}`,
    node.microphone_grade && `microphone grade ${node.microphone_grade} of 5`]
    .filter(Boolean).join(" · ");
  drawTimeline(detail.timeline, past, quantity, now);
  drawWeek(past, quantity);
  drawDays(past);
  drawDrivers(past);
  $("events").replaceChildren(
    ...past.changes.slice(-10).map(({ date, kind, to }) => html("li", {}, `${date}: the ${kind} changed to ${to || "none"}.`)),
    ...past.gaps.slice(0, 5).map((gap) => html("li", {}, `Readings ${gap.first_seq} to ${gap.last_seq} are missing.`)),
  );
  const since = new Date((now - 30 * 86_400) * 1000).toISOString();
  $("downloads").replaceChildren("The last 30 days as CSV: ", ...["days", "quarters", "readings"].flatMap((table) => [
    html("a", { href: `api/nodes/${encodeURIComponent(node.node)}/${table}?format=csv&since=${since}`, download: `${node.node}-${table}.csv` }, table), " ",
  ]));
}

function draw() {
  const models = new Map();
  for (const { model } of nodes) if (model) models.set(model, (models.get(model) ?? 0) + 1);
  const usualModel = [...models].sort((a, b) => b[1] - a[1])[0]?.[0];
  const [live, troubled] = [nodes.filter((node) => node.state === "live").length, nodes.filter((node) => node.health).length];
  document.title = $("title").textContent = hub.title;
  $("totals").textContent = `${live} of ${nodes.length} nodes are measuring${troubled ? `; ${troubled} need attention` : ""}`;
  $("notice").textContent = hub.notice;
  $("notice").hidden = !hub.notice;
  for (const button of document.querySelectorAll("[data-quantity]")) button.ariaPressed = button.dataset.quantity === quantity;
  drawLegend(usualModel, models.size);
  drawMap(nodes, { quantity, usualModel, chosen: detail?.node, tiles: hub.tiles });
  drawList();
  drawNode();
}

async function fetchDetail() {
  const wanted = () => nodes.find(({ node }) => `#${encodeURIComponent(node)}` === location.hash)?.node ?? detail?.node ?? sorted()[0]?.node;
  const node = wanted();
  if (node === undefined) return;
  const path = `nodes/${encodeURIComponent(node)}`;
  const kept = detail?.node === node && detail.past.week.length && performance.now() - detail.at < PAST_MS ? detail : null;
  const [timeline, past] = await Promise.all([get(`${path}/timeline`), kept?.past ?? get(`${path}/past`)]);
  if (node === wanted()) detail = { node, timeline, past, at: kept?.at ?? performance.now() };
}

async function refresh() {
  let problem;
  try {
    [hub, nodes] = await Promise.all([get("hub"), get("nodes")]);
    for (const node of nodes) node.health = troubles(node);
    await fetchDetail();
    draw();
    problem = !hub.is_storing && "The hub is not receiving or storing readings at the moment.";
  } catch {
    problem = "The hub does not answer, so what is shown may be out of date.";
  }
  $("problem").textContent = problem || "";
  $("problem").hidden = !problem;
  setTimeout(refresh, REFRESH_MS);
}

for (const button of document.querySelectorAll("[data-quantity]")) {
  button.onclick = () => {
    quantity = button.dataset.quantity;
    draw();
  };
}
for (const button of document.querySelectorAll("th button")) {
  button.onclick = () => {
    const { key } = button.dataset;
    order = { key, sign: key === order.key ? -order.sign : key === "node" ? 1 : -1 };
    drawList();
  };
}
$("filter").oninput = drawList;
onresize = draw;
onhashchange = async () => {
  await fetchDetail();
  draw();
  $("node").scrollIntoView({ behavior: "smooth", block: "nearest" });
};
refresh();
