// One node's charts.
import { $, QUANTITIES, colour, cross, number, svg, tip } from "./drawing.js";

const [LEFT, TOP, BOTTOM] = [32, 16, 148];
const WEEKDAYS = ["Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun"];
const label = (x, y, text, anchor = "middle") => svg("text", { x, y, "text-anchor": anchor }, text);

// `draw` gets the width and returns the shapes, or nothing if there are no data.
function chart(id, draw) {
  const { width } = $(id).getBoundingClientRect();
  $(id).replaceChildren(...(draw(width - 8) ?? [label(width / 2, 85, "Not enough data yet.")]));
}

function axis(low, high, step, right) {
  const y = (value) => BOTTOM - ((value - low) / (high - low)) * (BOTTOM - TOP);
  const lines = [];
  for (let value = low; value <= high; value += step) {
    lines.push(svg("path", { d: `M${LEFT} ${y(value)}H${right}`, stroke: "#e6eaef" }), label(LEFT - 5, y(value) + 4, value, "end"));
  }
  return [y, lines];
}

function levelAxis(levels, right) {
  const [low, high] = [Math.floor(Math.min(...levels) / 10 - 0.2) * 10, Math.ceil(Math.max(...levels) / 10) * 10];
  return axis(low, high, high - low > 20 ? 10 : 5, right);
}

const mark = (x, change, row) => svg("g", { class: "change" }, tip(`${change.kind}: ${change.to}`),
  svg("path", { d: `M${x} 12V${BOTTOM}`, stroke: "#1f62b3", "stroke-dasharray": "4 3" }), label(x - 3, 10 + 11 * (row % 3), change.kind, "end"));

export function drawTimeline(readings, past, quantity, now) {
  const start = Math.min(now - 300, readings[0]?.start_s ?? now);
  $("timeline-title").textContent = `${QUANTITIES[quantity].name}, last ${Math.min(60, Math.round((now - start) / 60))} minutes`;
  chart("timeline", (right) => {
    if (!readings.length) return null;
    const usable = (reading) => reading.valid && reading[quantity] !== null;
    const values = readings.filter(usable).map((reading) => reading[quantity]);
    const [y, shapes] = quantity === "annoyance" || !values.length ? axis(0, 10, 2, right) : levelAxis(values, right);
    const x = (at) => LEFT + ((at - start) / (now - start)) * (right - LEFT);
    for (const reading of readings) {
      const box = { x: x(reading.start_s), width: x(reading.start_s + reading.duration_s) - x(reading.start_s) + 0.3 };
      const top = usable(reading) ? y(reading[quantity]) : TOP;
      const style = usable(reading) ? { fill: colour(quantity, reading[quantity]) } : { fill: "#5b677533", class: "invalid" };
      shapes.push(svg("rect", { ...box, y: top, height: BOTTOM - top, ...style }, tip(usable(reading) ? number(reading[quantity]) : "not valid")));
      if (usable(reading)) shapes.push(svg("rect", { ...box, y: top, height: 1, fill: "#1d2733" }));
    }
    const clock = new Intl.DateTimeFormat("en-GB", { timeStyle: "short", timeZone: past.timezone });
    for (const [share, anchor] of [[0, "start"], [0.5, "middle"], [1, "end"]]) {
      const at = start + share * (now - start);
      shapes.push(label(x(at), BOTTOM + 15, clock.format(at * 1000), anchor));
    }
    return [...shapes, ...past.changes.filter((change) => change.start_s > start).map((change, row) => mark(x(change.start_s), change, row))];
  });
}

export function drawWeek(past, quantity) {
  $("week-title").textContent = `${QUANTITIES[quantity].name}, by hour and weekday (${past.timezone})`;
  const values = new Map(past.week.map((cell) => [cell.weekday * 24 + cell.hour, cell[quantity]]));
  chart("week", (right) => {
    const [wide, high] = [(right - LEFT) / 24, (BOTTOM - 6) / 7];
    const shapes = WEEKDAYS.map((name, day) => label(LEFT - 5, 6 + (day + 0.7) * high, name, "end"));
    for (let index = 0; index < 168; index++) {
      const [day, hour, value] = [Math.floor(index / 24), index % 24, values.get(index) ?? null];
      const style = value === null ? { fill: "#fff", stroke: "#e6eaef" } : { fill: colour(quantity, value), class: "filled" };
      shapes.push(svg("rect", { x: LEFT + hour * wide, y: 6 + day * high, width: wide - 1, height: high - 1, rx: 2, ...style },
        tip(`${WEEKDAYS[day]} ${hour}:00: ${value === null ? "no data" : number(value)}`)));
    }
    return [...shapes, ...[0, 6, 12, 18].map((hour) => label(LEFT + hour * wide, BOTTOM + 15, `${hour}:00`, "start"))];
  });
}

export function drawDays(past) {
  chart("days", (right) => {
    const levels = past.days.map((day) => day.lden_db).filter((level) => level !== null);
    if (!levels.length) return null;
    const [y, shapes] = levelAxis(levels, right);
    const dates = [...past.days, ...past.changes].map(({ date }) => date).sort();
    const offset = (date) => (Date.parse(date) - Date.parse(dates[0])) / 86_400_000;
    const wide = (right - LEFT) / Math.max(7, offset(dates.at(-1)) + 1);
    const x = (date) => LEFT + (offset(date) + 0.5) * wide;
    for (const day of past.days) {
      const shape = day.lden_db === null ? cross(x(day.date), BOTTOM - 7, 3) : svg("circle", { cx: x(day.date), cy: y(day.lden_db), r: 4.5, fill: "#1d2733", class: "day" });
      shape.append(tip(`${day.date}: ${number(day.lden_db)} dB, ${Math.round(100 * day.coverage)} % covered`));
      shapes.push(shape);
    }
    const ends = [label(LEFT, BOTTOM + 15, dates[0], "start"), label(Math.max(LEFT + 150, x(dates.at(-1))), BOTTOM + 15, dates.at(-1), "end")];
    return [...shapes, ...ends, ...past.changes.map((change, row) => mark(x(change.date), change, row))];
  });
}

export function drawDrivers(past) {
  const shares = Object.entries(past.drivers);
  chart("drivers", (right) => shares.length ? shares.flatMap(([name, share], row) => {
    const [top, width] = [16 + 35 * row, share * (right - 125)];
    return [
      label(74, top + 16, name, "end"),
      svg("rect", { x: 82, y: top, width, height: 24, rx: 3, fill: "#1f62b3" }),
      label(88 + width, top + 16, `${Math.round(100 * share)} %`, "start"),
    ];
  }) : null);
}
