// The page of scan. The document has its sites gravest first.

const HAZARD_TONES = new Map([
  ["accumulation", "bad"],
  ["overflow", "bad"],
  ["underflow", "bad"],
  ["integer", "bad"],
  ["truncation", "bad"],
  ["round_trip", "bad"],
  ["sensitive", "warn"],
  ["arithmetic", "warn"],
]);
const hazardTone = (hazard) => HAZARD_TONES.get(hazard) ?? "plain";
const hazardName = (hazard) => hazard.replaceAll("_", " ");
const placeOf = ({ file, line }) => (line > 0 ? `${file}:${line}` : file);

function sourceView(site) {
  const { line, lines } = site.context?.lines.length
    ? site.context
    : { line: site.line, lines: site.source ? [site.source] : [] };
  return (
    lines.length > 0 &&
    el(
      "pre.source." + hazardTone(site.hazard),
      lines.map((text, i) =>
        el(line + i === site.line ? "div.here" : "div", el("span", line + i), text),
      ),
    )
  );
}

function siteView(site) {
  return el(
    "div.part.site",
    el(
      "p",
      el("span.soft", site.rank + ". "),
      badge(hazardName(site.hazard), hazardTone(site.hazard)),
      site.new && badge("new", "bad"),
      el("b", code(placeOf(site))),
      " ",
      el("code.soft", clipped(site.function, 120)),
    ),
    el(
      "p",
      site.message,
      site.through?.length > 0 && el("span.soft", ", through ", code(site.through.join(", "))),
    ),
    sourceView(site),
    site.note &&
      el(
        "p.soft",
        code(placeOf(site.note)),
        `: ${site.note.message}, in `,
        code(site.note.source.trim()),
      ),
  );
}

function sitesView(sites) {
  const holder = el("div");
  const search = Object.assign(el("input"), {
    type: "search",
    placeholder: "Filter by file, function or source",
  });
  const chosen = new Set();
  const refresh = () => {
    const words = search.value.toLowerCase();
    const shown = sites.filter(
      (site) =>
        (chosen.size === 0 || chosen.has(site.hazard)) &&
        [placeOf(site), site.function, site.source].join("\n").toLowerCase().includes(words),
    );
    holder.replaceChildren(
      shown.length > 0 ? list(shown, siteView) : el("p.soft", "No site matches."),
    );
  };
  const buttons = groupBy(sites, ({ hazard }) => hazard).map((group) => {
    const { hazard } = group[0];
    const button = el(
      "button",
      swatch("var(--tone)"),
      `${hazardName(hazard)} ${grouped(group.length)}`,
    );
    button.classList.add(hazardTone(hazard));
    button.onclick = () => {
      if (!chosen.delete(hazard)) chosen.add(hazard);
      button.setAttribute("aria-pressed", chosen.has(hazard));
      refresh();
    };
    return button;
  });
  search.oninput = refresh;
  refresh();
  return [el("div.controls", buttons, search), card(null, holder)];
}

function render(doc) {
  const { summary, sites, kernels, remarks, failures } = doc;
  const section = (items, noun, headings, row) =>
    items.length > 0 &&
    foldable(
      el("b", counted(items.length, noun)),
      () => table(headings, items.map(row)),
      items === failures,
    );
  const math = (kernel) =>
    (kernel.math ?? [])
      .map(({ name, approximate }) => name + (approximate ? " (approximate)" : ""))
      .join(", ");
  return [
    heading(
      null,
      `${counted(sites.length, "site")} in ${counted(summary.scanned, "file")}`,
      doc.root,
    ),
    tiles(
      ["sites", grouped(sites.length)],
      "new" in summary && ["not in the baseline", grouped(summary.new), summary.new > 0 && "bad"],
      ["harmless, and left out", grouped(summary.dropped)],
      ["files scanned", grouped(summary.scanned)],
      summary.failed > 0 && ["files that failed", grouped(summary.failed), "bad"],
    ),
    doc.warnings.map((text) => notice("warn", text)),
    section(failures, "failed file", ["file", "error"], ({ file, error, hint }) => [
      code(file),
      [error, hint && el("p.soft", hint)],
    ]),
    sites.length > 0 && sitesView(sites.map((site, i) => ({ ...site, rank: i + 1 }))),
    section(kernels, "kernel", ["place", "function", "mathematics that it calls"], (kernel) => [
      code(placeOf(kernel)),
      code(clipped(kernel.function, 120)),
      math(kernel),
    ]),
    section(remarks, "remark", ["place", "pass", "message"], (remark) => [
      code(placeOf(remark)),
      remark.pass,
      remark.message,
    ]),
  ];
}
