// The page of precision.

const subjectOf = ({ op, backward, dtype }) => `${op}${backward ? " backward" : ""} in ${dtype}`;

// A bin is drawn across its inputs, and a gap between two bins stays one.
function profileSeries(result, colour) {
  const { low, high, count, max_ulp, mean_ulp, non_finite } = result.profile;
  const points = [];
  const lost = [];
  low.forEach((_, i) => {
    const inputs = `${result.backend}, inputs ${show(low[i])} to ${show(high[i])}\n${counted(count[i], "result")}`;
    const tip = `${inputs}: at most ${show(max_ulp[i])} ulp, ${show(mean_ulp[i])} on average`;
    const ends = [num(low[i]), num(high[i])];
    points.push(...ends.map((x) => ({ x, y: num(max_ulp[i]), tip })));
    if (non_finite[i] > 0)
      lost.push({
        x: ends[0],
        y: Infinity,
        tip: `${inputs}: ${grouped(non_finite[i])} infinite or NaN`,
      });
  });
  return [
    { name: backendTitle(result), colour, points },
    { colour, points: lost, dots: true },
  ];
}

function profilePlot(results) {
  const drawn = results.filter(({ profile }) => profile?.low.length > 0);
  if (drawn.length === 0) return null;
  const series = drawn.flatMap((result, i) => profileSeries(result, seriesColour(i)));
  return plot({
    title: "The largest error in ulps, against the input",
    caption:
      valuesOf(series, "y").includes(Infinity) &&
      "A dot at ∞ is infinity or NaN in place of the right answer.",
    x: floatScale(valuesOf(series, "x")),
    y: logScale([0.2, 2, ...valuesOf(series, "y")], { floor: 0.01 }),
    xLabel: drawn[0].profile.input ?? "input",
    limit: { y: 0.5, name: "correctly rounded" },
    series,
    wide: true,
    height: 300,
  });
}

function worstLine(result) {
  if (!result.worst) return null;
  const { inputs, got, exact } = result.worst;
  const [ours, theirs] = toldApart(got, exact);
  const given = Object.entries(inputs).map(
    ([name, values]) => `${name} = ${clipped(values.map((x) => show(x, 9)).join(", "), 60)}`,
  );
  return el(
    "p",
    el("span.soft", `Worst on ${result.backend}: `),
    given.length > 0 && [code(given.join("; ")), " "],
    "gives ",
    code(ours),
    ", and the exact result is ",
    code(theirs),
    result.path && el("span.soft", "; saved in ", code(result.path)),
  );
}

function subjectView(results, titled) {
  const rows = results.map((result) => [
    [result.verdict !== "measured" && badge(result.verdict), backendTitle(result)],
    el("b", show(result.max_ulp)),
    show(result.mean_ulp),
    show(result.max_abs_error),
    show(result.max_rel_error),
    percent(result.correctly_rounded),
    grouped(result.evaluations),
    result.complete ? "every input" : result.strategy,
  ]);
  return card(
    titled && subjectOf(results[0]),
    profilePlot(results),
    table(
      [
        "backend",
        ">max ulps",
        ">mean ulps",
        ">max absolute",
        ">max relative",
        ">correctly rounded",
        ">evaluations",
        "tried",
      ],
      rows,
    ),
    results.map(worstLine),
    results.map((result) =>
      [result.message, result.hint, ...result.notes]
        .filter(Boolean)
        .map((text) =>
          notice(isFinding(result.verdict) ? "bad" : "plain", code(result.backend), ": ", text),
        ),
    ),
  );
}

function render(doc) {
  if ("keep_f32" in doc) return mixedView(doc);
  const subjects = groupBy(doc.results, subjectOf);
  return [
    heading(
      null,
      subjects.length === 1
        ? "Precision of " + subjectOf(doc.results[0])
        : counted(doc.results.length, "measurement"),
      "Errors are from the exact result for the already rounded input.",
    ),
    list(subjects, (results) => subjectView(results, subjects.length > 1), 20),
  ];
}
