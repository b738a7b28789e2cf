// Scales, which take a value to a place from 0 to 1, and the one kind of chart.

function linearScale(values, { from, whole, format = show } = {}) {
  const finite = values.filter(Number.isFinite);
  let low = from ?? (finite.length ? smallest(finite) : 0);
  let high = Math.max(largest(finite), low);
  if (high === low) high = low + (Math.abs(low) || 1);
  const rough = (high - low) / 6;
  const unit = 10 ** Math.floor(Math.log10(rough));
  const step = Math.max(unit * [1, 2, 5, 10].find((m) => m * unit >= rough), whole ? 1 : 0);
  const first = Math.ceil(low / step - 1e-9);
  const count = Math.min(Math.floor(high / step + 1e-9) - first + 1, 12);
  const ticks = Array.from({ length: count }, (_, i) => (first + i) * step);
  return { at: (x) => (x - low) / (high - low), ticks: ticks.map((x) => [x, format(x, 8)]) };
}

// Zero, and all below `floor`, get a place of their own under the rest; infinity gets one above.
function logScale(values, { floor = 0, format = show } = {}) {
  const inside = values.filter((x) => x > floor && Number.isFinite(x)).map(Math.log10);
  const low = inside.length ? Math.floor(smallest(inside)) : 0;
  const high = Math.max(Math.ceil(largest(inside)), low + 1);
  const below = values.some((x) => x <= floor) ? 0.12 : 0;
  const above = values.includes(Infinity) ? 0.12 : 0;
  const step = Math.ceil((high - low) / 6);
  const ticks = [];
  for (let power = Math.ceil(low / step) * step; power <= high; power += step) {
    const x = Number("1e" + power);
    if (x > floor) ticks.push([x, power > 3 ? "1e" + power : format(x)]);
  }
  if (below) ticks.push([0, floor ? "≤" + show(floor) : "0"]);
  if (above) ticks.push([Infinity, "∞"]);
  const place = (x) => below + ((1 - below - above) * (Math.log10(x) - low)) / (high - low);
  return { at: (x) => (x <= floor ? 0 : x === Infinity ? 1 : place(x)), ticks };
}

// For floats of either sign and any size. It gives most room to those near 1.
function floatScale(values) {
  const sizes = values.map(Math.abs).filter((x) => x > 0 && Number.isFinite(x));
  if (!sizes.length || largest(sizes) < 100 * smallest(sizes)) return linearScale(values);
  const squeeze = (size) => Math.asinh(Math.log10(size) / 1.5);
  const least = smallest(sizes);
  const stretch = (x) =>
    x && Math.sign(x) * (squeeze(Math.max(Math.abs(x), least)) - squeeze(least) + 0.1);
  const finite = values.filter(Number.isFinite);
  const [low, high] = [smallest(finite), largest(finite)];
  const at = (x) => (stretch(x) - stretch(low)) / (stretch(high) - stretch(low));
  const ticks = [];
  for (const x of [0, 1, 100, 0.01, 1e8, 1e-8, 1e30, 10, 0.1, 1e4, 1e-4].flatMap((x) => [x, -x])) {
    const fits = x >= low && x <= high && (x === 0 || Math.abs(x) >= least);
    if (fits && ticks.every(([other]) => Math.abs(at(other) - at(x)) > 0.045))
      ticks.push([x, show(x)]);
  }
  return { at, ticks };
}

// Each series is { name, colour, points: [{ x, y, tip }], dots?, dashed? }. `limit` draws a line at
// a value of y, and shades what is under it.
function plot({ title, caption, x, y, xLabel, series, limit, wide, height = 240 }) {
  const width = wide ? 1030 : 500;
  const [left, right, top, bottom] = [52, width - 16, 16, height - 42];
  const px = (value) => +(left + 6 + (right - left - 12) * x.at(value)).toFixed(1);
  const py = (value) => +(bottom - 6 - (bottom - top - 6) * y.at(value)).toFixed(1);
  const drawing = svg("svg", {
    viewBox: `0 0 ${width} ${height}`,
    role: "img",
    "aria-label": title,
    class: "plot",
  });

  if (limit) {
    const level = py(limit.y);
    fill(
      drawing,
      svg("rect", {
        x: left,
        y: level,
        width: right - left,
        height: bottom - level,
        fill: "var(--good-wash)",
        opacity: 0.7,
      }),
    );
  }
  for (const [value, label] of y.ticks) {
    fill(
      drawing,
      svg("line", { x1: left, x2: right, y1: py(value), y2: py(value), class: "grid" }),
      svg("text", { x: left - 7, y: py(value) + 4, "text-anchor": "end" }, label),
    );
  }
  for (const [value, label] of x.ticks) {
    fill(
      drawing,
      svg("line", { x1: px(value), x2: px(value), y1: bottom, y2: bottom + 4, class: "axis" }),
      svg("text", { x: px(value), y: bottom + 17, "text-anchor": "middle" }, label),
    );
  }
  fill(
    drawing,
    svg("line", { x1: left, x2: right, y1: bottom, y2: bottom, class: "axis" }),
    svg("text", { x: (left + right) / 2, y: height - 6, "text-anchor": "middle" }, xLabel),
  );
  if (limit) {
    const line = { x1: left, x2: right, y1: py(limit.y), y2: py(limit.y) };
    fill(drawing, svg("line", { ...line, stroke: "var(--good)", "stroke-dasharray": "4 3" }));
  }

  const tips = [];
  for (const { points, colour, dots, dashed } of series) {
    let path = "";
    let joined = false;
    for (const point of points) {
      const [cx, cy] = [px(point.x), py(point.y)];
      const drawn = Number.isFinite(cx + cy);
      if (drawn) path += joined && !dots ? `L${cx} ${cy}` : `M${cx} ${cy}h0`;
      if (drawn && point.tip) tips.push({ cx, cy, text: point.tip });
      joined = drawn;
    }
    fill(
      drawing,
      svg("path", {
        d: path,
        fill: "none",
        stroke: colour,
        "stroke-width": dots ? (tips.length > 300 ? 3.5 : 5.5) : 2,
        "stroke-linecap": "round",
        "stroke-linejoin": "round",
        "stroke-dasharray": dashed ? "3 5" : "none",
      }),
    );
  }
  withTip(drawing, (atX, atY) => {
    const distance = ({ cx, cy }) => Math.hypot(cx - atX, cy - atY);
    const nearest = tips.reduce((a, b) => (distance(b) < distance(a) ? b : a), tips[0]);
    return nearest && distance(nearest) < 40 ? nearest.text : null;
  });

  const named = series.filter(({ name }) => name);
  if (limit)
    named.push({ name: limit.name, colour: "color-mix(in srgb, var(--good) 30%, transparent)" });
  return el(
    "figure",
    el("h3", title),
    drawing,
    legend(named),
    caption && el("figcaption", caption),
  );
}

const valuesOf = (series, axis) =>
  series.flatMap(({ points }) => points.map((point) => point[axis]));
