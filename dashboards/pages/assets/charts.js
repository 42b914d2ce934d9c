// Charts as SVG.

const MARGIN = { left: 68, right: 18, top: 20, bottom: 40 };

function scale(values, from, to, logarithmic = false) {
  const forward = logarithmic ? Math.log10 : (value) => value;
  let low = forward(Math.min(...values));
  let high = forward(Math.max(...values));
  // A range of at least a tenth, so that noise does not look like a cliff.
  const room = Math.max((high - low) * 0.12, logarithmic ? 0.5 : Math.abs(high) * 0.05 - (high - low) / 2) || 1;
  low = logarithmic || low < 0 ? low - room : Math.max(0, low - room);
  high += room;
  const rough = (high - low) / 4;
  const unit = 10 ** Math.floor(Math.log10(rough));
  const step = Math.max(unit * [1, 2, 5, 10].find((factor) => unit * factor >= rough), logarithmic ? 1 : 0);
  const place = (value) => from + ((forward(value) - low) / (high - low)) * (to - from);
  place.ticks = [];
  for (let n = Math.ceil(low / step); n * step <= high; n++) place.ticks.push(logarithmic ? 10 ** (n * step) : n * step);
  return place;
}

function frame(label, width, height, y, metric, ...children) {
  return svg("svg", { class: "chart", viewBox: `0 0 ${width} ${height}`, role: "img", "aria-label": label },
    y.ticks.map((tick) => [
      svg("line", { class: "rule", x1: MARGIN.left, x2: width - MARGIN.right, y1: y(tick), y2: y(tick) }),
      svg("text", { x: MARGIN.left - 8, y: y(tick) + 4, "text-anchor": "end" }, measure(metric, tick)),
    ]), children);
}

// A series over commits: medians, their spread, and the steps that were found.
function seriesChart({ metric, values, changes }) {
  const [width, height] = [440, 210];
  const y = scale(values.flatMap(([, , low, high]) => [low, high]), height - MARGIN.bottom, MARGIN.top);
  if (values.every(([, median]) => Number.isInteger(median))) y.ticks = y.ticks.filter((tick) => Math.abs(tick - Math.round(tick)) < 1e-9);
  const gap = (width - MARGIN.left - MARGIN.right) / values.length;
  const x = (index) => MARGIN.left + (index + 0.5) * gap;
  const line = (column) => values.map((value, i) => `${x(i)},${y(value[column])}`);
  const named = unique([0, values.length >> 1, values.length - 1]);
  return frame(`${metricTitle(metric)} over ${count(values.length, "run")}`, width, height, y, metric,
    svg("polygon", { class: "spread", points: [...line(2), ...line(3).reverse()].join(" ") }),
    values.length === 1 && svg("line", { class: "series", x1: x(0), x2: x(0), y1: y(values[0][2]), y2: y(values[0][3]) }),
    svg("polyline", { class: "series", points: line(1).join(" ") }),
    changes.map(([index, before, after]) => [
      svg("line", { class: "step", x1: x(index - 0.5), x2: x(index - 0.5), y1: MARGIN.top, y2: height - MARGIN.bottom }),
      svg("text", { class: "step-label", x: x(index - 0.5), y: 13, "text-anchor": index > values.length * 0.7 ? "end" : "middle" },
        `${change(metric, before, after).textContent} at ${values[index][0]}`),
    ]),
    values.map(([name, median, low, high], i) => svg("circle", { class: "point", cx: x(i), cy: y(median), r: values.length > 30 ? 2 : 3.5 },
      svg("title", {}, `${name}: ${measure(metric, median)} (${measure(metric, low)} to ${measure(metric, high)})`))),
    named.map((i) => svg("text", {
      x: x(i), y: height - 18, "text-anchor": values.length < 4 ? "middle" : i === 0 ? "start" : i === values.length - 1 ? "end" : "middle",
    }, values[i][0].slice(0, 14))));
}

// Points are {label, latency, error, title}. Each label is written once, above its fastest point.
function tradeOffChart(points) {
  const [width, height] = [Math.min(900, Math.max(360, innerWidth - 80)), 320];
  const floor = (error) => Math.max(error, 1e-9);
  const x = scale(points.map((point) => point.latency), MARGIN.left, width - MARGIN.right - 60);
  const y = scale(points.map((point) => floor(point.error)), height - MARGIN.bottom, MARGIN.top, true);
  const groups = [...groupBy([...points].sort((a, b) => a.latency - b.latency), (point) => point.label)];
  const taken = [];
  const freeHeight = (left, top) => {
    while (taken.some(([l, t]) => Math.abs(l - left) < 80 && Math.abs(t - top) < 12)) top -= 12;
    taken.push([left, top]);
    return top;
  };
  return frame("Error against latency", width, height, y, "error",
    x.ticks.map((tick) => svg("text", { x: x(tick), y: height - 22, "text-anchor": "middle" }, measure("latency_ms", tick))),
    svg("text", { x: width / 2, y: height - 4, "text-anchor": "middle" }, "Latency across, error up: lower left is better"),
    groups.map(([label, group], i) => svg("g", { class: `hue-${i % 6}` },
      group.map((point) => svg("circle", { cx: x(point.latency), cy: y(floor(point.error)), r: 5 }, svg("title", {}, point.title))),
      svg("text", { x: x(group[0].latency) - 5, y: freeHeight(x(group[0].latency), y(floor(group[0].error)) - 9) }, label))));
}

function bars(values, titleOf) {
  const most = Math.max(...values) || 1;
  return svg("svg", { class: "bars", width: values.length * 6, height: 24, role: "img", "aria-label": "Time by run" },
    values.map((value, i) => svg("rect", { x: i * 6, width: 4, y: 23 - (value / most) * 23, height: 1 + (value / most) * 23 },
      svg("title", {}, titleOf(i)))));
}

function share(part, whole) {
  // Rounded down, so that 100% means all.
  const text = `${Math.floor((1000 * part) / whole) / 10}%`;
  return h("span.share", { title: `${part} of ${whole}` }, h("progress", { value: part, max: whole, "aria-label": text }), text);
}
