// One output's errors: against the band, and by place.

const LEVELS = [
  "exact",
  "under 10% of the band",
  "in the band",
  "undecided",
  "overflowed",
  "beyond the band",
  "far beyond the band",
];
const levelColour = (level) => `var(--l${level})`;

function indexText(flat, shape) {
  const index = [];
  for (const size of [...shape].reverse()) {
    index.unshift(flat % size);
    flat = Math.floor(flat / size);
  }
  return `[${index}]`;
}

function pointText([at, level, got, expected, , margin], picture, truth) {
  const [ours, theirs] = toldApart(got, expected);
  const band = margin === "inf" ? LEVELS[level] : `band ±${show(margin, 2)}`;
  return `${indexText(at, picture.shape)}\ngot ${ours}, ${truth} ${theirs}\n${band}`;
}

function bandPlot(picture, truth, bandName) {
  const exact = picture.points.every(([, , , , , margin]) => margin === 0);
  const ratio = ([, level, , , error, margin]) =>
    level === 0
      ? 0
      : level === 4
        ? Infinity
        : level === 3
          ? NaN
          : num(error) / (exact ? 1 : num(margin));
  const series = LEVELS.map((_, level) => ({
    colour: levelColour(Math.max(level, 2)),
    dots: true,
    points: picture.points
      .filter((point) => point[1] === level)
      .map((point) => ({ x: point[0], y: ratio(point), tip: pointText(point, picture, truth) })),
  }));
  const errors = valuesOf(series, "y");
  const elements = picture.sizes.reduce((a, b) => a * b);
  return plot({
    title: exact ? "Error" : "Error, as a multiple of the band",
    caption: [
      exact && "The band has no width here, so any error is wrong. ",
      picture.run > 1 && `Each dot is the worst of ${grouped(picture.run)} elements in a row.`,
    ],
    x: linearScale([elements - 1], { from: 0, whole: true }),
    y: exact
      ? logScale([0, ...errors])
      : logScale([0.1, 10, ...errors], { floor: errors.some((y) => y > 0 && y < 1e-6) ? 1e-6 : 0 }),
    xLabel: "element",
    limit: !exact && { y: 1, name: bandName },
    series,
    height: 220,
  });
}

// The planes are laid side by side, in as many columns as give the largest cells.
function mapLayout(planes, rows, columns) {
  const [room, tallest, gap] = [500, 210, planes > 16 ? 5 : planes > 1 ? 10 : 0];
  const options = Array.from({ length: planes }, (_, i) => {
    const [across, down] = [i + 1, Math.ceil(planes / (i + 1))];
    const width = Math.min((room - gap * i) / across / columns, 34);
    const height = Math.min((tallest - gap * (down - 1)) / down / rows, 34);
    return { across, down, gap, width, height };
  });
  const best = options.sort(descending(({ width, height }) => Math.min(width, height)))[0];
  // Cells are square, unless that would make them too small to see.
  const side = Math.max(Math.min(best.width, best.height), 9);
  return { ...best, width: Math.min(best.width, side), height: Math.min(best.height, side) };
}

function errorMap(picture, truth) {
  const { sizes, steps, cells, shape } = picture;
  let [planes, rows, columns] = sizes.map((size, axis) => Math.ceil(size / steps[axis]));
  const [ownRows, ownColumns] = [rows, columns];
  if (sizes[1] === 1 && columns > 20) {
    columns = [10, 20, 50, 100].find((count) => count * count >= 2 * ownColumns) ?? 100;
    rows = Math.ceil(ownColumns / columns);
  }
  const { across, down, gap, width, height } = mapLayout(planes, rows, columns);
  const [planeWidth, planeHeight] = [columns * width + gap, rows * height + gap];
  const seam = Math.min(width, height) >= 7 ? 1 : 0;
  const paths = LEVELS.map(() => "");
  [...cells].forEach((level, cell) => {
    const plane = Math.floor(cell / (rows * columns));
    const x = (plane % across) * planeWidth + (cell % columns) * width;
    const y =
      Math.floor(plane / across) * planeHeight + (Math.floor(cell / columns) % rows) * height;
    // A fault must show, however small its cell.
    const [w, h] = [width, height].map((side) =>
      Math.max(side - seam, level >= 4 ? 3 : 0).toFixed(2),
    );
    paths[level] += `M${x.toFixed(2)} ${y.toFixed(2)}h${w}v${h}h-${w}z`;
  });
  const title = "Where in the tensor";
  const drawing = svg(
    "svg",
    {
      viewBox: `0 0 500 ${down * planeHeight + 2}`,
      class: "map",
      role: "img",
      "aria-label": title,
    },
    paths.map((d, level) => d && svg("path", { d, fill: levelColour(level) })),
  );

  withTip(drawing, (x, y) => {
    const [column, row] = [
      Math.floor((x % planeWidth) / width),
      Math.floor((y % planeHeight) / height),
    ];
    const plane = Math.floor(y / planeHeight) * across + Math.floor(x / planeWidth);
    const cell = (plane * rows + row) * columns + column;
    if (
      x < 0 ||
      y < 0 ||
      x >= across * planeWidth ||
      column >= columns ||
      row >= rows ||
      cell >= cells.length
    )
      return null;
    const [own, last] = [Math.floor(cell / ownColumns) % ownRows, cell % ownColumns];
    const first = (plane * steps[0] * sizes[1] + own * steps[1]) * sizes[2] + last * steps[2];
    if (picture.run === 1 && steps.every((step) => step === 1))
      return pointText(picture.points[first], picture, truth);
    return `${steps.some((step) => step > 1) ? "from " : ""}${indexText(first, shape)}\n${LEVELS[cells[cell]]}`;
  });

  const block = steps.reduce((a, b) => a * b);
  const caption = [
    sizes[1] > 1 &&
      `${sizes[0] > 1 ? counted(sizes[0], "plane") + " of " : ""}${sizes[1]} × ${sizes[2]}.`,
    sizes[1] === 1 && rows > 1 && `Rows of ${grouped(columns * block)} elements.`,
    block > 1 && `Each cell is the worst of ${grouped(block)} elements.`,
  ];
  const used = LEVELS.map((name, level) => ({ name, colour: levelColour(level) })).filter(
    (_, level) => paths[level],
  );
  return el(
    "figure",
    el("h3", title),
    drawing,
    legend(used),
    el("figcaption", caption.filter(Boolean).join(" ")),
  );
}
