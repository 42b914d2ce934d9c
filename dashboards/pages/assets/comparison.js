// Any two commits, GPUs or option sets side by side.

function sideOf(letter, axes, fallbackRun) {
  const runs = site.tier.runs;
  const run = runs.find((candidate) => String(candidate.row) === param(letter)) ?? fallbackRun;
  const fixed = [...axes.keys()].map((axis) => [axis, param(`${letter}.${axis}`)]).filter(([, value]) => value);
  const controls = h("fieldset.controls", {}, h("legend", {}, letter.toUpperCase()),
    selector("Commit", letter, runs.toReversed().map((option) => [option.row, `${option.name} (${timeOf(option.time)})`]), run.row),
    [...axes].map(([axis, values]) => selector(axis, `${letter}.${axis}`, [["", "any"], ...values], param(`${letter}.${axis}`))));
  return { run, fixed, controls };
}

// Two measurements are a pair if they agree on every axis that the sides do not both fix.
async function measurementsOf(side, differing, metric, data) {
  const { values, capped } = await load(`metrics-${side.run.row}`);
  const found = new Map();
  for (const [identity, test, name, value] of values) {
    const owner = data.cells[identity];
    if (name !== metric || !owner || side.fixed.some(([axis, wanted]) => owner.cell[axis] !== wanted)) continue;
    const cell = Object.fromEntries(Object.entries(owner.cell).filter(([axis]) => !differing.includes(axis)));
    found.set(JSON.stringify([owner.suite, test, cell]), { name: `${owner.suite} ${data.tests[test]}`, cell, value });
  }
  return { found, capped };
}

async function sideBySide(data) {
  const settingsSeen = Object.values(data.cells).flatMap(({ cell }) => Object.entries(cell));
  const axes = new Map([...groupBy(settingsSeen, ([axis]) => axis)]
    .map(([axis, pairs]) => [axis, unique(pairs.map(([, value]) => value))]).filter(([, values]) => values.length > 1));
  const runs = site.tier.runs;
  const [a, b] = [sideOf("a", axes, runs.at(-2) ?? runs[0]), sideOf("b", axes, runs.at(-1))];
  const metrics = sortMetrics(data.series.map((series) => series[2]));
  const metric = metrics.includes(param("metric")) ? param("metric") : metrics[0];
  const differing = a.fixed.map(([axis]) => axis).filter((axis) => b.fixed.some(([other]) => other === axis));
  const [left, right] = await Promise.all([a, b].map((side) => measurementsOf(side, differing, metric, data)));
  const distance = ([before, after]) => Math.abs(Math.log(after.value / before.value)) || 0;
  const pairs = [...left.found].filter(([key]) => right.found.has(key)).map(([key, before]) => [before, right.found.get(key)])
    .sort((p, q) => distance(q) - distance(p));
  return [
    h("div.controls", {}, selector("Metric", "metric", metrics.map((name) => [name, metricTitle(name)]), metric)),
    a.controls, b.controls,
    card(`${metricTitle(metric)}, largest differences first`, pairs.length
      ? [table(["Test", "Cell", "#A", "#B", "#B against A"], pairs.slice(0, 100).map(([before, after]) =>
        [before.name, settings(before.cell), measure(metric, before.value), measure(metric, after.value), change(metric, before.value, after.value)])),
      moreNote(100, pairs.length),
      h("p.muted", {}, "These are single runs, so small differences in timings are noise.", (left.capped || right.capped) && " Only a run's first 30,000 measurements are compared.")]
      : empty("The two sides have nothing in common", "Cells pair up when they agree on every axis that is left at “any”. A sampled plan has few such pairs, so fix more axes on both sides.")),
  ];
}
