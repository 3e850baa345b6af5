// A line chart in SVG, drawn at the width that it has so that its text keeps its size.

const HEIGHT = 180;
const MARGIN = { left: 44, right: 8, top: 6, bottom: 22 };
const compact = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 4 });

function svg(tag, attributes, ...children) {
  const node = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children);
  return node;
}

// Round values from at or below `low` to at or above `high`.
function ticks(low, high, most) {
  const power = 10 ** Math.floor(Math.log10((high - low) / most));
  const step = power * [1, 2, 5, 10].find((factor) => (high - low) / (factor * power) <= most);
  const first = Math.floor(low / step + 1e-9);
  const length = Math.ceil(high / step - 1e-9) - first + 1;
  return Array.from({ length }, (_, index) => (first + index) * step);
}

// `lines` have a `name`, a `style` and a `value` for each point, which is null where there is none.
export function lineChart({ points, lines, width, span, format }) {
  const values = lines.flatMap((line) => points.map(line.value)).filter((value) => value !== null);
  const levels = ticks(Math.min(span[0], ...values), Math.max(span[1], ...values), 5);
  const last = points.at(-1).labelled;
  const first = Math.min(points[0].labelled, last - 1);
  const right = width - MARGIN.right;
  const bottom = HEIGHT - MARGIN.bottom;
  const x = (labelled) => MARGIN.left + ((labelled - first) / (last - first)) * (right - MARGIN.left);
  const y = (value) => bottom - ((value - levels[0]) / (levels.at(-1) - levels[0])) * (bottom - MARGIN.top);

  const names = lines.map((line) => line.name).join(", ");
  const chart = svg("svg", { height: HEIGHT, role: "img", "aria-label": `Over time: ${names}` });
  for (const level of levels) {
    chart.append(
      svg("line", { class: "grid", x1: MARGIN.left, x2: right, y1: y(level), y2: y(level) }),
      svg("text", { x: MARGIN.left - 8, y: y(level) + 4, "text-anchor": "end" }, format(level)),
    );
  }
  for (const mark of ticks(first, last, width / 90)) {
    if (mark >= first && mark <= last && Number.isInteger(mark)) {
      chart.append(svg("text", { x: x(mark), y: HEIGHT - 4, "text-anchor": "middle" }, compact.format(mark)));
    }
  }
  for (const line of [...lines].reverse()) {
    const known = points.filter((point) => line.value(point) !== null);
    const places = known.map((point) => [x(point.labelled), y(line.value(point))]);
    if (places.length) {
      const [cx, cy] = places.at(-1);
      chart.append(svg("path", { class: line.style, d: `M${places.join("L")}` }));
      if (line === lines[0]) chart.append(svg("circle", { class: line.style, cx, cy, r: 3.5 }));
    }
  }
  return chart;
}
