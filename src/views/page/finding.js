// The page of bisect and of reduce.

const CAUSES = {
  optimiser: "an optimisation that cannot be left out by name",
  kernel: "no pass: it fails with optimisation off too, so a kernel or the importer",
  against: "not this backend, which agrees with the reference here; look at the other one",
  backend: "no node: a trivial model fails in the same way, so look at the backend's setup",
  given: "no pass can be named, as the values were made elsewhere",
  unknown: "no pass that can be left out: a kernel, the importer or a fixed optimisation",
};

function culpritPhrase({ cause, passes, verdict }) {
  if (cause === "passes") return el("b", code(passes.join(" and ")));
  const narrow = verdict === "overflow" && ["kernel", "unknown"].includes(cause);
  return narrow ? "no pass: the model's own type is too narrow" : CAUSES[cause];
}

// `blame` has the keys that bisect's suspects and reduce's document share.
function blameView(blame, node, graph, ...more) {
  const details = facts(
    node && [
      "Suspect",
      el("b", node.op),
      " ",
      code(node.node),
      el("span.soft", ` (node ${node.index})`),
    ],
    (node || blame.cause !== "unknown") && ["Culprit", culpritPhrase(blame)],
    blame.cure && ["Right on", code(blame.cure)],
    blame.other_cures?.length > 0 && [
      "Also cured without",
      code(blame.other_cures.map((set) => set.join("+")).join(", ")),
    ],
    blame.flaky && [
      "Flaky",
      `it failed in ${blame.repeats.failures} of ${counted(blame.repeats.runs, "run")}`,
    ],
    ["Backend", backendTitle(blame.result)],
    ["Symptom", resultPhrase(blame.result)],
    ...more,
  );
  return card(null, columns(el("div", el("h2", "Where it goes wrong"), details), graphView(graph)));
}

function headline(blame, node, fallback) {
  if (!node) return fallback;
  return blame.passes.length > 0 ? `${node.op}, through ${blame.passes.join(" and ")}` : node.op;
}

function reductionView(doc, page) {
  const stopped = !doc.finished && notice("warn", "The search was stopped before its end.");
  if (!doc.fails) {
    const top = heading(doc.verdict && badge(doc.verdict), doc.model, "Nothing was reduced.");
    return [top, stopped, doc.result && card(null, resultView(doc.result, page))];
  }
  return [
    heading(
      badge(doc.verdict),
      headline(doc, doc.suspect, doc.model),
      `${backendTitle(doc.result)} on ${doc.model}`,
    ),
    stopped,
    blameView(
      doc,
      doc.suspect,
      page.graphs[0],
      [
        "Reduced",
        `from ${counted(doc.original_nodes, "node")} to ${doc.nodes}, in ${counted(doc.runs, "run")}`,
      ],
      ["Saved in", code(doc.path)],
    ),
    card(null, resultView(doc.result, page)),
  ];
}

function bisectionView(doc, page) {
  const wholes = groupBy(doc.results, (result) => result.backend)
    .map(([gravest]) => gravest)
    .sort(descending((result) => gravity(result.verdict)));
  const [worst] = wholes;
  if (!worst) return heading(null, "No search was made");
  const [first] = doc.suspects;
  const title =
    doc.suspects.length > 1
      ? counted(doc.suspects.length, "suspect")
      : headline(first, first, worst.model);
  return [
    heading(
      badge(worst.verdict),
      title,
      `${wholes.map(backendTitle).join(", ")} on ${worst.model}`,
    ),
    doc.suspects.map((suspect, i) =>
      blameView(suspect, suspect, page.graphs[i], [
        "Fails",
        suspect.fails_alone
          ? "alone"
          : `only in a group of ${counted(suspect.group.length, "node")}`,
      ]),
    ),
    wholes.map((result) =>
      card(
        wholes.length > 1 ? [badge(result.verdict), backendTitle(result)] : "The whole model",
        resultView(result, page),
      ),
    ),
  ];
}

function render(doc, page) {
  return [
    page.verb === "reduce" ? reductionView(doc, page) : bisectionView(doc, page),
    doc.more_faults &&
      notice("warn", "The model fails without this fault too; bisect --all lists the others."),
  ];
}
