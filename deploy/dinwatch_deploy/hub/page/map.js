// A Web Mercator map that needs no tiles.
import { $, colour, cross, number, svg, tip } from "./drawing.js";

const EQUATOR_M = 40_075_017;
const LABELLED = 40;
let view, last, drag;

const project = ({ latitude, longitude }) => ({
  x: longitude / 360 + 0.5,
  y: 0.5 - Math.asinh(Math.tan((Math.max(-85, Math.min(85, latitude)) * Math.PI) / 180)) / (2 * Math.PI),
});

function fitted(points, width, height) {
  const span = (key) => points.reduce(([low, high], p) => [Math.min(low, p[key]), Math.max(high, p[key])], [Infinity, -Infinity]);
  const [[left, right], [top, bottom]] = [span("x"), span("y")];
  const size = Math.min((0.72 * width) / (right - left), (0.78 * height) / (bottom - top), 2 ** 24);
  return { x: (left + right) / 2, y: (top + bottom) / 2, size };
}

function background({ x, y, size }, width, height, tiles) {
  const zoom = Math.max(0, Math.min(19, Math.round(Math.log2(size / (tiles ? 256 : 64)))));
  const side = size / 2 ** zoom;
  const [left, top] = [x * size - width / 2, y * size - height / 2];
  const parts = [];
  for (let column = Math.floor(left / side); column * side < left + width; column++) {
    for (let row = Math.floor(top / side); row * side < top + height; row++) {
      const box = { x: column * side - left, y: row * side - top, width: side, height: side };
      const href = tiles?.replace("{z}", zoom).replace("{x}", column).replace("{y}", row);
      parts.push(tiles ? svg("image", { ...box, href, opacity: 0.6 }) : svg("rect", { ...box, fill: "none", stroke: "#dfe6ed" }));
    }
  }
  return parts;
}

function scaleBar({ y, size }, height) {
  const metresPerPixel = EQUATOR_M / size / Math.cosh(2 * Math.PI * (0.5 - y));
  const unit = 10 ** Math.floor(Math.log10(120 * metresPerPixel));
  const metres = unit * [5, 2, 1].find((step) => step * unit <= 120 * metresPerPixel);
  return [
    svg("path", { d: `M12 ${height - 16}v5h${metres / metresPerPixel}v-5`, fill: "none", stroke: "#5b6775" }),
    svg("text", { x: 16, y: height - 17 }, metres >= 1000 ? `${metres / 1000} km` : `${metres} m`),
    svg("text", { x: 12, y: 20 }, "↑ N"),
  ];
}

function marker(node, x, y, radius, { quantity, usualModel, chosen }) {
  const value = node[quantity];
  const outline = { stroke: node.node === chosen ? "#1f62b3" : "#1d273388", "stroke-width": node.node === chosen ? 4 : 1 };
  const disc = (style) => svg("circle", { cx: x, cy: y, r: radius, ...outline, ...style });
  let shapes = [disc({ fill: colour(quantity, value) })];
  if (node.state === "stale") shapes = [disc({ fill: "#fff0", stroke: "#5b6775", "stroke-dasharray": "3 2" })];
  else if (value === null) shapes = [disc({ fill: "#fff" }), cross(x, y, radius / 2)];
  else if (quantity === "annoyance" && node.model !== usualModel) {
    shapes = [svg("rect", { x: x - radius, y: y - radius, width: 2 * radius, height: 2 * radius, fill: colour(quantity, value), ...outline })];
  }
  const text = `${node.node}: ${node.state === "live" ? number(value) : node.state}`;
  return svg("a", { href: `#${encodeURIComponent(node.node)}`, class: `node ${node.state}`, tabindex: -1 }, tip(text), ...shapes);
}

export function drawMap(nodes, options) {
  last = [nodes, options];
  const { width, height } = $("map").getBoundingClientRect();
  const placed = nodes.filter((node) => node.latitude !== null && node.longitude !== null).map((node) => ({ node, ...project(node) }));
  if (!placed.length) {
    $("map").replaceChildren(svg("text", { x: width / 2, y: height / 2, "text-anchor": "middle" }, "No node has given its location."));
    return;
  }
  if (!view?.moved) view = fitted(placed, width, height);
  const visible = placed
    .map(({ node, x, y }) => ({ node, x: (x - view.x) * view.size + width / 2, y: (y - view.y) * view.size + height / 2 }))
    .filter(({ x, y }) => x > -20 && x < width + 20 && y > -20 && y < height + 20);
  const radius = Math.max(2.5, Math.min(12, Math.sqrt((width * height) / visible.length) / 6));
  const labels = visible.length > LABELLED ? [] : visible.map(({ node, x, y }) =>
    svg("text", { x, y: y + radius + 14, class: "label", "text-anchor": "middle" }, node.site ?? node.node));
  const layers = svg("g", {}, ...background(view, width, height, options.tiles), ...labels);
  // Where markers overlap, the worst and the chosen one lie on top.
  const rank = ({ node }) => (node.node === options.chosen ? 1000 : node[options.quantity] ?? 500);
  for (const { node, x, y } of visible.sort((a, b) => rank(a) - rank(b))) layers.append(marker(node, x, y, radius, options));
  $("map").replaceChildren(layers, ...scaleBar(view, height));
}

function move(change) {
  if (!view) return;
  view = { ...view, ...change(view), moved: true };
  drawMap(...last);
}
const zoom = (factor) => () => move(({ size }) => ({ size: Math.max(256, Math.min(2 ** 27, size * factor)) }));
$("zoom-in").onclick = zoom(2);
$("zoom-out").onclick = zoom(0.5);
$("map").onpointerdown = (event) => (drag = event);
$("map").ondragstart = () => false;
$("map").onpointermove = (event) => {
  if (!event.buttons || !drag) return;
  const [right, down] = [event.clientX - drag.clientX, event.clientY - drag.clientY];
  if (Math.hypot(right, down) < 4) return;
  drag = event;
  move(({ x, y, size }) => ({ x: x - right / size, y: y - down / size }));
};
