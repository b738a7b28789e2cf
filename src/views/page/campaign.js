// The page of a campaign.

function findingsOverTime(doc) {
  const points = [{ x: 0, y: 0 }];
  const found = [...doc.findings]
    .sort((a, b) => a.seconds - b.seconds)
    .map((finding, i) => {
      const tip = `${finding.id} at ${duration(finding.seconds)}\n${finding.verdict}: ${finding.ops.join(", ")}`;
      points.push({ x: finding.seconds, y: i }, { x: finding.seconds, y: i + 1 });
      return { x: finding.seconds, y: i + 1, tip };
    });
  points.push({ x: Math.max(doc.seconds, points.at(-1).x), y: found.length });
  const [size, unit] =
    doc.seconds > 7200 ? [3600, "hours"] : doc.seconds > 240 ? [60, "minutes"] : [1, "seconds"];
  const series = [{ points }, { points: found, dots: true }].map((one) => ({
    ...one,
    colour: "var(--bad)",
    points: one.points.map((point) => ({ ...point, x: point.x / size })),
  }));
  return plot({
    title: "Findings over time",
    xLabel: unit,
    series,
    x: linearScale(valuesOf(series, "x"), { from: 0 }),
    y: linearScale([found.length], { from: 0, whole: true }),
  });
}

function testsSoFar(progress) {
  const series = ["showed a finding", "made a pass do something new"].map((name, i) => ({
    name,
    colour: seriesColour(1 - i),
    points: progress.map((counts) => ({
      x: counts[0],
      y: counts[i + 1],
      tip: `${grouped(counts[i + 1])} of ${counted(counts[0], "test")} ${name}`,
    })),
  }));
  const counting = { from: 0, whole: true };
  return plot({
    title: "Tests so far that…",
    xLabel: "tests",
    series,
    x: linearScale(valuesOf(series, "x"), counting),
    y: linearScale(valuesOf(series, "y"), counting),
  });
}

function coverageCard(parts) {
  const sum = (key) => parts.reduce((total, part) => total + part[key], 0);
  const rows = [...parts]
    .sort(descending(({ size, reached }) => size - reached))
    .sort(descending(({ reached }) => reached === 0))
    .map(({ part, size, reached }) => [
      code(part),
      grouped(size - reached),
      grouped(size),
      reached === 0 ? "never" : `${Math.floor((100 * reached) / size)}%`,
    ]);
  return card(
    `Coverage: ${grouped(sum("reached"))} of ${grouped(sum("size"))} blocks or lines`,
    table(["pass or file", ">not reached", ">of", ">reached"], rows),
  );
}

function findingView(finding, place) {
  const summary = [
    finding.known ? badge("known " + finding.verdict, "plain") : badge(finding.verdict),
    el("b", finding.title || finding.ops.join(", ") || finding.id),
    el(
      "span.soft",
      finding.class && " · " + finding.class,
      " · ",
      counted(finding.tests, "test"),
    ),
  ];
  const details = () =>
    columns(
      facts(
        ["Symptom", finding.summary],
        finding.bug && ["Bug", code(finding.bug)],
        ["Backend", code(finding.backend)],
        finding.backend !== "converter" && [
          "Culprit",
          finding.passes.length > 0
            ? el("b", code(finding.passes.join(" and ")))
            : "no pass that can be named",
        ],
        [
          "First seen",
          `in test ${grouped(finding.first_test)}, after ${duration(finding.seconds)}`,
        ],
        ["Saved in", code(finding.path)],
      ),
      graphView(finding.graph),
    );
  return foldable(summary, details, place === 0);
}

function render(doc, page) {
  const fresh = doc.findings.filter(({ known }) => !known).length;
  const ranked = (doc.bugs ?? []).flatMap(({ findings }) => findings);
  const colours = {
    ok: "var(--s2)",
    wrong: "var(--l6)",
    error: "var(--s1)",
    crash: "var(--s4)",
    timeout: "var(--s3)",
    overflow: "var(--warn)",
    inconclusive: "var(--s0)",
    unsupported: "var(--s5)",
  };
  const outcomes = Object.entries(doc.outcomes)
    .sort(descending(([, count]) => count))
    .map(([name, count]) => ({
      name,
      count,
      colour: gravity(name) < 0 ? "var(--l3)" : colours[name],
    }));
  return [
    heading(
      null,
      `${counted(doc.findings.length, "finding")} in ${counted(doc.tests, "test")}`,
      doc.findings.length > 0 &&
        "Found in " +
          [...new Set(doc.findings.map(({ backend }) => backend.split(":")[0]))].join(", "),
    ),
    tiles(
      [
        fresh < doc.findings.length ? "new findings" : "findings",
        grouped(fresh),
        fresh > 0 && "bad",
      ],
      ["tests", grouped(doc.tests)],
      ["in all", duration(doc.seconds)],
      doc.seconds > 0 && ["tests a second", show(doc.tests / doc.seconds)],
    ),
    card(
      "Outcomes of the tests",
      shares(outcomes),
      columns(findingsOverTime(doc), page.progress && testsSoFar(page.progress)),
    ),
    doc.coverage && coverageCard(doc.coverage),
    doc.baseline &&
      notice(
        "plain",
        `Against ${doc.baseline.backend}: ${counted(doc.baseline.old.length, "test")} failed there too, and ${grouped(doc.baseline.fixed.length)} only there.`,
      ),
    doc.baseline?.lost?.length > 0 &&
      notice("bad", `${counted(doc.baseline.lost.length, "test")} that the baseline runs got no support.`),
    staleNotices(doc),
    filtered(
      doc.findings
        .map((finding, i) => ({ ...finding, graph: page.graphs[i] }))
        .sort(descending(({ id }) => -ranked.indexOf(id)))
        .sort(descending(({ known }) => !known)),
      ({ id, bug, title, verdict, ops, passes, backend, summary, known }) => [id, bug, title, verdict, ops, passes, backend, summary, known ? "known" : "new"],
      findingView,
    ),
  ];
}
