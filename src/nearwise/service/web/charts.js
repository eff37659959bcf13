// Small charts. Widths are percentages, so that text keeps its size on any screen.

import { element } from "./elements.js";

const HEIGHT = 150, DAY_MS = 86_400_000;
const along = (share) => `${(100 * Math.min(Math.max(share, 0), 1)).toFixed(2)}%`;

// The next round number whose half is round too.
function ceiling(number) {
  const power = 10 ** Math.floor(Math.log10(number));
  return power * [1, 2, 3, 4, 6, 8, 10].find((times) => times * power >= number * 0.9999);
}

export function timeLabel(time, spanMs, isUtcDay = false) {
  const day = { month: "short", day: "numeric" }, clock = { hour: "numeric", minute: "2-digit" };
  const parts = isUtcDay ? { ...day, timeZone: "UTC" }
    : spanMs > DAY_MS / 2 ? { ...day, ...clock }
      : spanMs > 300_000 ? clock : { ...clock, second: "2-digit" };
  return new Date(time).toLocaleString([], parts);
}

function frame(description, top, format, [first, last], marks) {
  const levels = [0, 0.5, 1].flatMap((share) => [
    element("line", { class: "grid", x2: "100%", y1: HEIGHT * (1 - share), y2: HEIGHT * (1 - share) }),
    element("text", { x: -8, y: HEIGHT * (1 - share) + 4, "text-anchor": "end" }, format(share * top)),
  ]);
  return element("div", { class: "chart" },
    element("svg", { height: HEIGHT + 24, role: "img", "aria-label": description }, ...levels, ...marks,
      element("text", { y: HEIGHT + 20 }, first),
      last !== first && element("text", { x: "100%", y: HEIGHT + 20, "text-anchor": "end" }, last)));
}

// `points` have a time in milliseconds, a value and a label for the time.
export function lineChart(description, points, format) {
  const top = ceiling(Math.max(...points.map(({ value }) => value)) || 0.1);
  const start = points[0].time, span = points.at(-1).time - start || 1;
  const spots = points.map(({ time, value }) => [along((time - start) / span), HEIGHT * (1 - value / top)]);
  const lines = spots.slice(1).map(([x2, y2], at) =>
    element("line", { class: "trend", x1: spots[at][0], y1: spots[at][1], x2, y2 }));
  const dots = spots.map(([cx, cy], at) => element("circle", { class: "mark", cx, cy, r: 2.5 },
    element("title", {}, `${points[at].label}: ${format(points[at].value)}`)));
  return frame(description, top, format, [points[0].label, points.at(-1).label], [...lines, ...dots]);
}

// For counts in equal steps. `points` have a value and a label.
export function barChart(description, points, format) {
  const top = 2 * Math.ceil(ceiling(Math.max(...points.map(({ value }) => value), 2)) / 2);
  const bars = points.map(({ value, label }, at) => element("rect", {
    class: "mark", rx: 1.5,
    x: along((at + 0.12) / points.length), width: along(0.76 / points.length),
    y: HEIGHT * (1 - value / top), height: HEIGHT * value / top,
  }, element("title", {}, `${label}: ${format(value)}`)));
  return frame(description, top, format, [points[0].label, points.at(-1).label], bars);
}

// An estimate in its interval, on a line from 0 to `top`.
export const band = ({ estimate, low, high }, top) => element("svg", { height: 14, "aria-hidden": true },
  element("line", { class: "grid", x2: "100%", y1: 7, y2: 7 }),
  element("line", { class: "band", x1: along(low / top), x2: along(high / top), y1: 7, y2: 7 }),
  element("circle", { class: "mark", cx: along(estimate / top), cy: 7, r: 4 }));

export const bar = (share) => element("svg", { height: 8, "aria-hidden": true },
  element("rect", { class: "track", width: "100%", height: 8, rx: 4 }),
  element("rect", { class: "mark", width: along(share), height: 8, rx: 4 }));
