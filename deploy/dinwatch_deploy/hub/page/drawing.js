// What the map and the charts share. Text from nodes only ever goes in as text nodes.
export const $ = (id) => document.getElementById(id);

function filled(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.append(...children);
  return element;
}
export const html = (tag, attributes, ...children) => filled(document.createElement(tag), attributes, children);
export const svg = (tag, attributes, ...children) =>
  filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
export const tip = (text) => svg("title", {}, text);
export const number = (value) => value?.toFixed(1) ?? "–";

// Ever darker, so the order survives any kind of colour blindness and a grey print.
const RAMP = ["#fcf6bd", "#f9e07f", "#fbc052", "#f99b35", "#ee7433", "#d65245", "#b23a5a", "#86286a", "#571b6b", "#251047"];

export const QUANTITIES = {
  annoyance: { name: "Annoyance, 0 to 10", low: 0, high: 10 },
  laeq_db: { name: "Sound level, dB(A)", low: 35, high: 85 },
};

export function colour(quantity, value) {
  const { low, high } = QUANTITIES[quantity];
  return RAMP[Math.max(0, Math.min(RAMP.length - 1, Math.floor(((value - low) / (high - low)) * RAMP.length)))];
}

export function rampSteps(quantity) {
  const { low, high } = QUANTITIES[quantity];
  const step = (high - low) / RAMP.length;
  return RAMP.map((fill, index) => ({ fill, from: low + index * step, to: low + (index + 1) * step }));
}

export const cross = (x, y, size) =>
  svg("path", { d: `M${x - size} ${y - size}l${2 * size} ${2 * size}m0 ${-2 * size}l${-2 * size} ${2 * size}`, stroke: "#5b6775", "stroke-width": 2 });
