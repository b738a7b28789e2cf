// The page of drift.

const MOST_LAYER_CURVES = 6;

function curve(run, name, colour, value, more) {
  const points = run.history
    .map((row) => ({ x: row.step, y: num(value(row)) }))
    .map((point) => ({ ...point, tip: `${name}, step ${point.x}\n${show(point.y, 4)}` }));
  return { name, colour, points, ...more };
}

function curves(title, series, scale, caption) {
  const x = linearScale(valuesOf(series, "x"), { from: 0, whole: true });
  return plot({ title, caption, series, x, y: scale(valuesOf(series, "y")), xLabel: "step" });
}

const HARM_TONES = { harmless: "good", undecided: "warn", harmful: "bad" };

function effectView({ verdict, change, low, high, loss, spread, ranking }) {
  return [
    notice(
      HARM_TONES[verdict],
      badge(verdict, HARM_TONES[verdict]),
      `The test loss changes by ${show(change)} (${show(low)} to ${show(high)}). `,
      `Over the seeds, float32's own is ${show(loss)} ± ${show(spread)}.`,
    ),
    ranking.length > 0 &&
      table(
        ["alone", ">change", ">from", ">to", ""],
        ranking.map((part) => [
          part.name,
          ...[part.change, part.low, part.high].map((value) => show(value)),
          badge(part.verdict, HARM_TONES[part.verdict]),
        ]),
      ),
  ];
}

function trainingView(run, doc) {
  const last = run.history.at(-1);
  const twins = [
    ["narrow", doc.swaps?.length ? "swapped" : doc.dtype, 1],
    ["nudged", "one ulp away", 5],
    ["baseline", "float32", 0],
  ];
  const of = (key, count) =>
    twins
      .slice(0, count)
      .map(([twin, name, colour]) =>
        curve(run, name, seriesColour(colour), (row) => row[twin][key], {
          dashed: twin === "baseline",
        }),
      );
  // All twins start with no drift but the nudge, which a log scale would make much of.
  const moved = (series) =>
    series.map((one) => ({ ...one, points: one.points.filter(({ x, y }) => x > 0 || y > 0) }));
  const layers = run.layers
    .map((layer, i) => ({ ...layer, i, drift: last.narrow.layers[i] }))
    .sort(descending(({ drift }) => (drift === "nan" ? Infinity : num(drift))));
  const byLayer = layers
    .slice(0, MOST_LAYER_CURVES)
    .map(({ name, i }, rank) =>
      curve(run, name, seriesColour(rank), (row) => row.narrow.layers[i]),
    );
  const calls = (counts) =>
    Object.entries(counts)
      .map(([name, count]) => `${name} ×${count}`)
      .join(", ");
  const classifies = last.baseline.accuracy !== null;
  return [
    el(
      "p.soft",
      calls(run.narrowed) && `In ${doc.dtype}: ${calls(run.narrowed)}.`,
      calls(run.kept) && ` Left in float32: ${calls(run.kept)}.`,
    ),
    tiles(
      [`drift after ${counted(run.steps, "step")}`, show(run.drift)],
      ["drift from one ulp", show(run.ulp_drift)],
      [`test loss; ${show(last.baseline.loss, 4)} in float32`, show(last.narrow.loss, 4)],
      classifies && [
        `accuracy; ${percent(last.baseline.accuracy)} in float32`,
        percent(last.narrow.accuracy),
      ],
    ),
    columns(
      curves(
        "Drift from the float32 twin",
        moved(of("drift", 2)),
        logScale,
        "The mean squared difference of the weights, summed over the layers.",
      ),
      curves(
        layers.length > byLayer.length ? "The layers that drift most" : "Drift of each layer",
        moved(byLayer),
        logScale,
      ),
      curves("Test loss", of("loss", 3), logScale),
      classifies
        ? curves("Test accuracy", of("accuracy", 3), (values) =>
            linearScale([...values, 1], { format: percent }),
          )
        : curves("Training loss", of("train_loss", 3), logScale),
    ),
    table(
      ["layer", ">weights", ">drift", "", ">from one ulp"],
      layers.map(({ name, weights, drift, i }) => [
        code(name),
        grouped(weights),
        show(drift),
        bar(num(drift) / num(layers[0].drift)),
        show(last.nudged.layers[i]),
      ]),
      10,
    ),
  ];
}

function render(doc) {
  const operators = doc.operators.includes("all") ? "All operators" : doc.operators.join(", ");
  return [
    heading(
      null,
      [operators && `${operators} in ${doc.dtype}`, ...(doc.swaps ?? [])].filter(Boolean).join(", "),
      `${doc.model ?? "The built-in CNN"} on ${doc.data}; ${doc.optimizer} at ${show(doc.learning_rate)}, seed ${doc.seed}`,
    ),
    doc.results.map((run) =>
      card(
        [run.outcome !== "finished" && badge(run.outcome), backendTitle(run)],
        run.message && notice(toneOf(run.outcome), run.message),
        run.effect && effectView(run.effect),
        run.history.length > 0 && trainingView(run, doc),
      ),
    ),
  ];
}
