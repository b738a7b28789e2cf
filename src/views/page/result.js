// One backend on one sample, as check, bisect and reduce report it.

const truthOf = ({ against }) => (against === "reference" ? "exact" : against);
const hasTolerance = (result) => "atol" in result || "tolerance" in result;
const bandOf = (result) => (hasTolerance(result) ? "the tolerance allows" : "rounding explains");

const pictureOf = (result, page) =>
  page.pictures.find(
    ({ model, backend, sample }) =>
      model === result.model && backend === result.backend && sample === result.sample,
  );

function outputPhrase(output) {
  const of = (count) => `${grouped(count)} of ${counted(output.elements, "element")}`;
  if (output.problem) return output.problem;
  if (output.elements === 0) return "empty";
  if (output.wrong > 0) return `${of(output.wrong)} wrong`;
  if (output.pattern) return output.pattern.text;
  if (output.overflowed > 0) return `${of(output.overflowed)} overflowed`;
  return output.undecided > 0
    ? `${of(output.undecided)} undecided`
    : `none of ${counted(output.elements, "element")} wrong`;
}

const gravestOutputs = (result) =>
  result.outputs
    .map((output, place) => ({ ...output, place }))
    .sort(descending((output) => gravity(output.verdict)));

function resultPhrase(result) {
  const [outer] = gravestOutputs(result);
  const output = outer?.verdict === "wrong" ? outer : (result.inside?.first_wrong?.value ?? outer);
  return output ? outputPhrase(output) : clipped((result.message ?? "").split("\n")[0], 120);
}

function outputFacts(output, result) {
  const lines = [];
  if (output.worst && output.wrong > 0) {
    const { index, got, expected, band } = output.worst;
    const [ours, theirs] = toldApart(got, expected);
    const allowed = num(band) > 0 ? `; ${bandOf(result)} ±${show(band, 2)}` : "";
    lines.push(`Worst at [${index}]: got ${ours}, ${truthOf(result)} ${theirs}${allowed}.`);
  } else if (num(output.detectable) > 0) {
    lines.push(
      `The largest error is ${show(output.max_abs_error, 2)}. A typical element off by ` +
        `${show(output.detectable, 2)} (relative ${show(output.detectable_relative, 2)}) would have been seen.`,
    );
  }
  for (const { reason, elements } of output.undecided_reasons) {
    lines.push(`${grouped(elements)} undecided, because ${reason}.`);
  }
  if (output.doubt_node) lines.push(`The doubt begins at ${output.doubt_node}.`);
  if (num(output.rms_error) > 0) {
    lines.push(
      `RMS error ${show(output.rms_error, 2)}, SQNR ${show(output.sqnr_db, 3)} dB, ` +
        `gain error ${show(output.gain_error, 2)}.`,
    );
  }
  return lines.map((line) => el("p.soft", line));
}

function outputView(output, result, pictures = []) {
  return el(
    "div.part",
    el(
      "p",
      result.outputs.length > 1 && badge(output.verdict),
      el("b", code(output.name)),
      " ",
      el("code.soft", output.type),
      " · ",
      outputPhrase(output),
    ),
    outputFacts(output, result),
    pictures.map((picture) => [
      "item" in picture && el("p", `Item ${picture.item} of the sequence`),
      columns(
        bandPlot(picture, truthOf(result), "what " + bandOf(result)),
        errorMap(picture, truthOf(result)),
      ),
    ]),
  );
}

function layersView(result) {
  const marks = (name, colour, wanted) => ({
    name,
    colour,
    dots: true,
    points: result.layers.filter(wanted).map((layer) => ({
      x: layer.index,
      y: num(layer.max_sigma),
      tip: `${layer.op} ${layer.node}\n${outputPhrase(layer)}`,
    })),
  });
  const series = [
    marks("no finding", levelColour(2), (layer) => layer.verdict === "ok"),
    marks("undecided", levelColour(3), (layer) => layer.verdict === "inconclusive"),
    marks("a finding", levelColour(6), (layer) => isFinding(layer.verdict)),
  ];
  const first = result.layers.find((layer) => isFinding(layer.verdict));
  return el(
    "div.part",
    plot({
      title: "Each node's largest error, in standard deviations of rounding",
      x: linearScale(valuesOf(series, "x"), { from: 0, whole: true }),
      y: logScale(valuesOf(series, "y")),
      xLabel: "node",
      series,
      wide: true,
    }),
    first && el("p", `The first that fails is ${first.op} `, code(first.node), "."),
    result.cured_by_exposing &&
      el("p", "With every node's value exposed, the fault is gone: look at a fusion."),
    result.layers_stopped && notice("warn", "The nodes end early: ", result.layers_stopped),
  );
}

function insideView(result) {
  const { values, faithful, first_wrong: first } = result.inside;
  if (!faithful && !first) {
    return notice("plain", "Not seen from inside: showing inner values changed the outputs.");
  }
  if (!first) return notice("plain", `None of ${counted(values, "inner value")} is wrong.`);
  return [
    notice("bad", `The first wrong value is that of ${first.op} `, code(first.node), "."),
    outputView(first.value, result),
  ];
}

function resultView(result, page) {
  const picture = pictureOf(result, page);
  const trusted = result.trusted_nodes ?? [];
  return [
    result.message && el("pre", result.message),
    result.last_output && el("pre", result.last_output),
    result.overflow_node &&
      notice("bad", "The model's own type is too narrow at ", code(result.overflow_node)),
    trusted.length > 0 &&
      notice(
        "warn",
        `${counted(trusted.length, "node")} trusted, not checked: `,
        clipped(trusted.join(", "), 200),
      ),
    result.unreached &&
      notice(
        "warn",
        "Not tested, as no inputs were found that reach it: ",
        clipped(result.unreached.join(", "), 400),
      ),
    result.platform &&
      notice("plain", `Held to the accuracy of ${result.platform}`, result.device && ` on ${result.device}`),
    result.cause && notice("bad", "Likely cause: ", result.cause),
    (result.notes ?? []).map((note) => notice("plain", "Note: ", note)),
    result.inside && insideView(result),
    result.hint && notice("plain", result.hint),
    picture?.problem && notice("plain", "There are no charts: ", picture.problem),
    list(
      gravestOutputs(result),
      (output) => outputView(output, result, picture?.outputs[output.place]),
      8,
    ),
    result.layers?.length > 0 && layersView(result),
  ];
}
