// The page of compare.

const decibels = (value) =>
  value === undefined ? "–" : num(value) === Infinity ? "exact" : `${show(value)} dB`;

function differenceCard(difference, i) {
  const side = (key) => {
    const segment = difference[key + "_segment"];
    return [
      key.toUpperCase(),
      code(difference[key]),
      difference[key + "_op"] && ` (${difference[key + "_op"]})`,
      segment.length > 1 && `, in a segment of ${segment.map(({ op }) => op).join(", ")}`,
    ];
  };
  const { worst, problem } = difference;
  const [a, b] = worst ? toldApart(worst.a, worst.b) : [];
  return card(
    [badge(difference.verdict), i === 0 ? "First difference" : "Difference"],
    facts(
      side("a"),
      side("b"),
      problem ? ["problem", problem] : ["fed A's values", decibels(difference.own_sqnr_db)],
      worst && ["worst element", `[${worst.index}]: A ${a}, B ${b}`],
      ["sample", show(difference.sample)],
    ),
  );
}

function outputsCard(outputs) {
  const rows = outputs.map((output) => [
    code(output.name),
    [badge(output.verdict), output.too_lossy && "beyond --max-error", output.problem],
    decibels(output.sqnr_db),
    show(output.cosine, 6),
    show(output.max_abs_error),
    percent(output.top1_agreement),
    percent(output.top5_agreement),
    show(output.kl_divergence),
  ]);
  const numbers = ["SQNR", "cosine", "largest error", "top 1 agrees", "top 5 agree", "KL"];
  return card("Outputs", table(["output", "", ...numbers.map((name) => ">" + name)], rows));
}

function layersCard(layers) {
  const marks = (name, key, i, dots) => ({
    name,
    colour: seriesColour(i),
    dots,
    points: layers
      .map((layer, depth) => ({
        x: depth,
        y: num(layer[key]),
        tip: `${layer.op} ${layer.b}\n${name}: ${decibels(layer[key])}`,
      }))
      .filter(({ y }) => Number.isFinite(y)),
  });
  const series = [
    marks("in B's own run", "sqnr_db", 0, false),
    marks("fed A's values", "own_sqnr_db", 1, true),
    marks("effect on the outputs", "effect_sqnr_db", 2, true),
  ].filter(({ points }) => points.length > 0);
  const rows = [...layers]
    .sort(descending((layer) => -num(layer.own_sqnr_db)))
    .map((layer) => [
      code(layer.b),
      layer.op,
      decibels(layer.own_sqnr_db),
      decibels(layer.sqnr_db),
      decibels(layer.effect_sqnr_db),
      layer.clipped > 0 ? percent(layer.clipped) : "",
    ]);
  return card(
    "Layers",
    series.length > 0 &&
      plot({
        title: "SQNR in dB against depth",
        caption: "Lower is worse. Layers that are exact are not drawn.",
        xLabel: "layer",
        series,
        wide: true,
        x: linearScale([0, layers.length - 1], { from: 0, whole: true }),
        y: linearScale(valuesOf(series, "y")),
      }),
    table(["value", "operator", ">own SQNR", ">in B's run", ">effect", ">clipped"], rows, 15),
  );
}

function render(doc) {
  return [
    heading(
      badge(doc.verdict),
      `${doc.b} against ${doc.a}`,
      `${counted(doc.samples, "sample")}; the losses are those of ${grouped(doc.measured_samples)}.`,
    ),
    doc.message && notice(toneOf(doc.verdict), doc.message),
    doc.notes.map((note) => notice("warn", note)),
    doc.differences.map(differenceCard),
    doc.outputs.length > 0 && outputsCard(doc.outputs),
    doc.layers.length > 0 && layersCard(doc.layers),
  ];
}
