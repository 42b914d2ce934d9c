// A grid over any two axes, filtered by the others.

// No axis can have this name, since it holds brackets.
const SUITE = "(suite)";
const NOT_VARIED = "(not varied)";
const axisTitle = (name) => (name === SUITE ? "suite" : name);
const valueOf = (entry, name) => (name === SUITE ? entry.suite : Object.hasOwn(entry.cell, name) ? entry.cell[name] : NOT_VARIED);

// 0 false, 1 unknown, 2 true, as in the matrix file's own evaluation.
function truth(condition, cell) {
  if (condition.in) return !cell.has(condition.axis) ? 1 : condition.in.includes(cell.get(condition.axis)) ? 2 : 0;
  const operands = (condition.not ?? condition.and ?? condition.or).map((operand) => truth(operand, cell));
  return condition.not ? 2 - operands[0] : condition.and ? Math.min(2, ...operands) : Math.max(0, ...operands);
}

// A stale pass still says what its evidence was.
function wordOf(look, entries) {
  const word = LOOKS.get(look)[1];
  return look === "stale" ? `${word}: ${unique(entries.map((entry) => entry.evidence)).join(", ")}` : word;
}

function buildGrid(source) {
  const axes = [...source.axes, { name: SUITE, values: [] }].map(({ name, values }) =>
    ({ name, values: unique([...values, ...source.cells.map((entry) => valueOf(entry, name))]) }));
  const named = (name) => axes.find((axis) => axis.name === name);
  const down = named(param("rows")) ?? named("gpu") ?? axes[0];
  const rest = axes.filter((axis) => axis !== down);
  const across = rest.find((axis) => axis.name === param("columns")) ??
    rest.find((axis) => axis.name === SUITE && axis.values.length > 1) ?? rest.find((axis) => axis.values.length > 1) ?? rest[0] ?? down;
  const others = rest.filter((axis) => axis !== across && axis.values.length > 1);
  const filters = others.map((axis) => [axis.name, param(`is.${axis.name}`)]).filter(([, value]) => value);
  const shown = source.cells.filter((entry) => filters.every(([name, value]) => valueOf(entry, name) === value));
  const boxes = groupBy(shown, (entry) => JSON.stringify([valueOf(entry, down.name), valueOf(entry, across.name)]));
  const entriesAt = (row, column) => boxes.get(JSON.stringify([row, column])) ?? [];
  const exclusionAt = (row, column) => source.exclusions.find(({ when }) =>
    truth(when, new Map([...filters, [down.name, row], [across.name, column]].filter(([, value]) => value !== NOT_VARIED))) === 2);
  // Each look in the box with its number of cells and its word, the most alarming first.
  const looksAt = (row, column) => {
    const groups = groupBy(entriesAt(row, column), lookOf);
    if (!groups.size) return [exclusionAt(row, column) ? "excluded" : "never"].map((look) => [look, 0, wordOf(look, [])]);
    return [...LOOKS.keys()].filter((look) => groups.has(look)).map((look) =>
      [look, groups.get(look).length, wordOf(look, groups.get(look))]);
  };
  return { axes, down, across, others, filters, entriesAt, exclusionAt, looksAt };
}

function supportTable({ down, across, filters, entriesAt, looksAt }) {
  // A backslash does not stop GitHub from linking a mention or an address. A character reference does.
  const text = (value) => value.replace(/[\\`*_[\]<>|&~#!@$\n]|:(?=\/\/)/g, (sign) => `&#${sign.charCodeAt(0)};`);
  const line = (values) => `| ${values.join(" | ")} |`;
  const rows = down.values.map((row) => {
    const all = across.values.flatMap((column) => entriesAt(row, column)).filter((entry) => entry.time);
    const dates = unique(all.map((entry) => dateOf(entry.time))).sort();
    const boxes = across.values.map((column) => looksAt(row, column).map(([look, n, word], _, looks) =>
      `${LOOKS.get(look)[0]} ${word}${looks.length > 1 ? ` (${n})` : ""}`).join(", ") +
      (entriesAt(row, column).some((entry) => entry.caveats) ? " †" : ""));
    const drivers = unique(all.map((entry) => entry.driver).filter(Boolean));
    return line([text(row), ...boxes, text(drivers.join(", ")), unique([dates[0], dates.at(-1)]).join(" to ")]);
  });
  const headings = [axisTitle(down.name), ...across.values, "Driver", "Date"].map(text);
  return [line(headings), line(headings.map(() => "---")), ...rows,
    ...(rows.some((row) => row.includes("†")) ? ["", "† With a fallback or a simulated number format."] : []),
    ...(filters.length ? ["", `With ${text(filters.map(([name, value]) => `${axisTitle(name)}=${value}`).join(", "))}.`] : []),
  ].join("\n") + "\n";
}

function gridBox(grid, row, column) {
  const entries = grid.entriesAt(row, column);
  const badges = grid.looksAt(row, column).map(([look, n, word]) => badge(look, entries.length > 1 ? n : null, word));
  if (!entries.length) return h("td", { title: grid.exclusionAt(row, column)?.reason }, h("span.box", {}, badges));
  const chosen = param("row") === row && param("column") === column;
  if (entries.some((entry) => entry.caveats))
    badges.push(h("span.marked", {}, badges.pop(), h("span", { title: "With a fallback or a simulated number format" }, "†")));
  return h("td", {}, h("a.box", { href: hrefWith({ row, column }), "aria-current": chosen && "true", id: `box-${row}-${column}` }, badges));
}

function boxDetails(grid) {
  const order = [...LOOKS.keys()];
  const entries = [...grid.entriesAt(param("row"), param("column"))].sort((a, b) => order.indexOf(lookOf(a)) - order.indexOf(lookOf(b)));
  if (!entries.length) return null;
  const title = unique([`${axisTitle(grid.down.name)}=${param("row")}`, `${axisTitle(grid.across.name)}=${param("column")}`]).join(", ");
  return fill(card(title,
    table(["Result", "Suite", "Cell", "Cases", "Commit", "When"], entries.slice(0, 200).map((entry) => [
      resultBadge(entry),
      resultLink(entry.row, null, entry.suite),
      [settings(entry.cell), [entry.caveats, entry.note].map((note) => note && h("div.muted", {}, note))],
      countsText(entry.counts), h("code", {}, entry.commit), entry.time ? ago(entry.time) : "",
    ])), moreNote(200, entries.length, "Filter by another axis to see the rest.")), { "data-reveal": true }, []);
}

pages.set("compatibility", {
  title: "Compatibility",
  async render() {
    const sources = await load("grid");
    const adHoc = site.tier.name === "ad hoc";
    const grid = buildGrid(adHoc ? sources.ad_hoc : sources.tiers);
    const { down, across } = grid;
    const choices = grid.axes.map((axis) => [axis.name, axisTitle(axis.name)]);
    const unselect = { row: null, column: null };
    const used = unique(down.values.flatMap((row) => across.values.flatMap((column) => grid.looksAt(row, column).map(([look]) => look))));
    const markdown = supportTable(grid);
    return [
      pageHead("Which combinations work", adHoc ? "The latest result of each cell in ad hoc runs, which never stand in for a tier's."
        : "The latest result of each cell in any tier. Numbers count cells; choose a box to see them."),
      h("div.controls", {},
        selector("Rows", "rows", choices, down.name, unselect),
        selector("Columns", "columns", choices.filter(([name]) => name !== down.name || down === across), across.name, unselect),
        grid.others.map((axis) => selector(axisTitle(axis.name), `is.${axis.name}`, [["", "any"], ...axis.values], param(`is.${axis.name}`)))),
      card(null, h("div.scroll", {}, h("table.grid", {},
        h("thead", {}, h("tr", {}, h("th.muted", {}, axisTitle(down.name)), across.values.map((value) => h("th", { scope: "col" }, value)))),
        h("tbody", {}, down.values.map((row) => h("tr", {}, h("th", { scope: "row" }, row),
          across.values.map((column) => gridBox(grid, row, column))))))), legend(used),
        markdown.includes("†") && h("p.muted", {}, "† With a fallback or a simulated number format.")),
      boxDetails(grid),
      card(null, h("details", { id: "export" }, h("summary", {}, "Export as a Markdown support table"), copyable(markdown),
        h("a", { download: "support.md", href: `data:text/markdown;charset=utf-8,${encodeURIComponent(markdown)}` }, "Download support.md"))),
    ];
  },
});
