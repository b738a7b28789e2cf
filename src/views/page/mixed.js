// The page of precision --keep-f32.

function mixedView(doc) {
  const amount = (error) =>
    doc.relative && Number.isFinite(num(error)) ? percent(error) : show(error);
  const nodes = doc.nodes.filter(({ fixed, effect, overflows }) => !fixed && (overflows || effect !== null));
  const marks = (name, colour, kept) => ({
    name,
    colour,
    dots: true,
    points: nodes
      .filter((node) => node.kept === kept)
      .map((node) => ({
        x: node.index,
        y: node.overflows ? Infinity : num(node.effect),
        tip: `${node.op} ${node.node}\neffect ${amount(node.effect)}`,
      })),
  });
  const series = [
    marks(doc.dtype, seriesColour(0), false),
    marks("kept in float32", seriesColour(1), true),
  ];
  const rows = [...nodes]
    .sort(descending((node) => num(node.effect)))
    .sort(descending((node) => 2 * node.overflows + node.kept))
    .map((node) => [
      code(node.node),
      node.op,
      [node.overflows && badge("overflows", "bad"), node.kept && badge("float32", "warn")],
      show(node.largest),
      show(node.own_error),
      amount(node.effect),
    ]);
  return [
    heading(
      doc.met ? badge("met", "good") : badge("not met", "bad"),
      doc.quantised ? `${doc.model} as in ${doc.quantised}` : `${doc.model} in ${doc.dtype}`,
      `The error may be ${amount(doc.max_error)}.`,
      doc.path && [" The mixed model is ", code(doc.path)],
    ),
    tiles(
      [`of ${counted(nodes.length, "node")} stay float32`, grouped(doc.keep_f32.length)],
      ["overflow", grouped(doc.overflows.length), doc.overflows.length > 0 && "bad"],
      [`error all ${doc.quantised ? "" : "in "}${doc.dtype}`, amount(doc.narrow_error)],
      ["error of the mixed model", amount(doc.error)],
      doc.held_out_error !== null && ["on other inputs", amount(doc.held_out_error)],
    ),
    doc.backends.map((run) =>
      notice(
        toneOf(run.verdict),
        badge(run.verdict),
        backendTitle(run),
        run.error !== null && `: error ${amount(run.error)}`,
        " ",
        run.message,
        " ",
        run.note,
      ),
    ),
    card(
      null,
      plot({
        title: "Each node's effect on the outputs",
        xLabel: "node",
        series,
        wide: true,
        x: linearScale(valuesOf(series, "x"), { from: 0, whole: true }),
        y: logScale(valuesOf(series, "y"), { format: amount }),
      }),
      table(["node", "operator", "", ">largest value", ">own error", ">effect"], rows, 15),
    ),
  ];
}
