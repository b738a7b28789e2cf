// A small graph, drawn from top to bottom.

const [LETTER, LINE, LAYER_GAP, BOX_GAP, LONGEST_LINE, MOST_LINES] = [6.7, 15, 30, 22, 36, 8];

function makeBox(head, lines, kind) {
  const tip = [head, ...lines].join("\n");
  if (lines.length > MOST_LINES) lines = [...lines.slice(0, MOST_LINES - 1), "…"];
  [head, ...lines] = [head, ...lines].map((line) => clipped(legible(line), LONGEST_LINE));
  const width = largest([head.length * 1.2, ...lines.map((line) => line.length)]) * LETTER + 26;
  return { head, lines, kind, tip, width, height: 29 + lines.length * LINE, from: [] };
}

// Constants are written in the node that reads them; every other value is an edge.
function boxesOf(graph) {
  const boxes = [];
  const makers = new Map();
  const add = (box) => (boxes.push(box), box);
  const port = (value, kind) => add(makeBox(value.name, value.type ? [value.type] : [], kind));
  for (const node of graph.nodes) {
    const fed = node.inputs.filter((value) => !("constant" in value));
    for (const value of fed.filter(({ name }) => !makers.has(name))) {
      if (!makers.has(value.name))
        makers.set(value.name, port(value, value.input ? "port" : "port elsewhere"));
    }
    const constants = node.inputs
      .filter((value) => "constant" in value)
      .map(({ name, constant }) => `${name} = ${constant}`);
    const inner = node.outputs
      .filter((value) => !value.output && value.type)
      .map(({ type }) => "→ " + type);
    const kind = node.suspect ? "suspect" : node.marked ? "marked" : "node";
    const box = add(
      makeBox(node.op, [node.name, ...node.attributes, ...constants, ...inner], kind),
    );
    box.from = [...new Set(fed.map(({ name }) => makers.get(name)))];
    for (const value of node.outputs) {
      makers.set(value.name, box);
      if (value.output) port(value, "port").from = [box];
    }
  }
  return boxes;
}

// An edge that skips layers gets a waypoint in each, so that it goes round the boxes there.
function layersOf(boxes) {
  for (const box of boxes) box.layer = largest([-1, ...box.from.map(({ layer }) => layer)]) + 1;
  for (const box of boxes.filter(({ from }) => from.length === 0)) {
    const readers = boxes.filter(({ from }) => from.includes(box));
    if (readers.length > 0) box.layer = smallest(readers.map(({ layer }) => layer)) - 1;
  }
  const layers = [];
  const place = (box) => ((layers[box.layer] ??= []).push(box), box);
  for (const box of boxes) {
    place(box).from = box.from.map((source) => {
      while (source.layer < box.layer - 1)
        source = place({ layer: source.layer + 1, width: 0, height: 0, from: [source] });
      return source;
    });
  }
  return layers.filter(Boolean);
}

function arrange(layers) {
  const mean = (values) => values.reduce((a, b) => a + b, 0) / values.length;
  let top = 4;
  for (const layer of layers) {
    const fed = layer.filter(({ from }) => from.length > 0);
    for (const box of fed) box.wish = mean(box.from.map(({ x }) => x));
    const row = [
      ...fed.sort((a, b) => a.wish - b.wish),
      ...layer.filter(({ from }) => from.length === 0),
    ];
    const height = largest(row.map((box) => box.height));
    let edge = -Infinity;
    for (const box of row) {
      box.x = Math.max(
        box.wish ?? (box === row[0] ? 0 : -Infinity),
        edge + BOX_GAP + box.width / 2,
      );
      Object.assign(box, { y: top + (height - box.height) / 2, top, bottom: top + height });
      edge = box.x + box.width / 2;
    }
    const pushed = fed.length > 0 ? mean(fed.map(({ x, wish }) => x - wish)) : 0;
    for (const box of row) box.x -= pushed;
    top += height + LAYER_GAP;
  }
  return top - LAYER_GAP + 4;
}

function edgesInto(box) {
  const sources = [...box.from].sort((a, b) => a.x - b.x);
  return sources.map((source, i) => {
    const x = box.x + (i - (sources.length - 1) / 2) * Math.min(22, box.width / sources.length);
    const middle = (source.bottom + box.top) / 2;
    const curve =
      `M${source.x} ${source.y + source.height}V${source.bottom}` +
      `C${source.x} ${middle} ${x} ${middle - 6} ${x} ${box.top - 6}V${box.y}`;
    return [
      svg("path", { d: curve, class: "edge" }),
      box.head !== undefined && svg("path", { d: `M${x} ${box.y}l-4 -7h8z`, class: "arrow" }),
    ];
  });
}

function boxView({ head, lines, kind, tip, x, y, width, height }) {
  return svg(
    "g",
    { class: kind },
    svg("title", {}, tip),
    svg("rect", { x: x - width / 2, y, width, height, rx: kind.startsWith("port") ? 14 : 6 }),
    svg("text", { x, y: y + 19, class: "head" }, head),
    lines.map((line, i) => svg("text", { x, y: y + 19 + (i + 1) * LINE }, line)),
  );
}

function graphView(graph) {
  if (graph?.problem) return notice("warn", "There is no graph: ", graph.problem);
  if (!graph || graph.nodes.length === 0) return null;
  const layers = layersOf(boxesOf(graph));
  const height = arrange(layers);
  const boxes = layers.flat();
  const left = smallest(boxes.map(({ x, width }) => x - width / 2)) - 4;
  const width = largest(boxes.map(({ x, width }) => x + width / 2)) + 4 - left;
  const drawing = svg(
    "svg",
    { viewBox: `${left} 0 ${width} ${height}`, class: "graph", role: "img", "aria-label": "graph" },
    boxes.map(edgesInto),
    boxes.filter(({ head }) => head !== undefined).map(boxView),
  );
  const keys = [
    graph.nodes.some((node) => node.suspect) && { name: "the suspect", colour: "var(--bad)" },
    graph.nodes.some((node) => node.marked && !node.suspect) && {
      name: "needed for it to fail",
      colour: "var(--warn)",
    },
  ];
  return el(
    "figure",
    el("div.scroll", styled(drawing, { maxWidth: width + "px", minWidth: 0.7 * width + "px" })),
    styled(legend(keys.filter(Boolean)), { justifyContent: "center" }),
    graph.nodes.length < graph.total &&
      styled(el("figcaption", `${graph.nodes.length} of ${counted(graph.total, "node")}`), {
        textAlign: "center",
      }),
  );
}
