// Plotly charts. The library is large, so it is loaded after the rest of the page has been rendered.
"use strict";

const SERIES_COLOUR_COUNT = 10;
const MAX_LABEL_CHARS = 28;
const MAX_CURVE_TICKS = 12;
/** The cost axis is logarithmic if the highest cost exceeds the lowest by more than this factor. */
const LOG_SCALE_COST_RATIO = 20;
const MAX_SPACED_HEAT_MAP_COLUMNS = 100;
const specBuildersByChartId = new Map();
let plotlyPromise;

const getCssProperty = (name) => getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();
/** Escape `text` for Plotly, which interprets tags in labels and `%{…}` in templates. */
const escapeLabel = (text) => text.replace(/[&<>%]/g, (character) => `&#${character.charCodeAt(0)};`);
const getChartHeight = (legendEntryCount) => Math.min(480, Math.max(300, 70 + 20 * legendEntryCount));
const buildAxisTitle = (text) => ({ text, standoff: 8, font: { size: 12 } });

function formatShortLabel(text) {
  return escapeLabel(text.length > MAX_LABEL_CHARS ? `${text.slice(0, MAX_LABEL_CHARS - 1)}…` : text);
}

/** Return the CSS property for the colour of the configuration `name`. It depends on the run order, not on the rank. */
function getColourProperty(suite, name) {
  return `series-${suite.profiles.indexOf(getProfile(suite, name)) % SERIES_COLOUR_COUNT}`;
}

/**
 * Render a placeholder for `drawCharts` to fill. `buildSpec` returns {traces, layout}, and optionally `getPointUrl`,
 * which maps a clicked point to a URL.
 */
function renderChart(id, label, heightPx, buildSpec) {
  specBuildersByChartId.set(id, buildSpec);
  const placeholder = h("div.chart", { id, role: "figure", "aria-label": label });
  return h("div.chart-container", { style: { height: `${heightPx}px` } }, placeholder);
}

async function drawCharts() {
  if (!document.querySelector(".chart")) return;
  plotlyPromise ??= loadScript("assets/plotly.min.js");
  await plotlyPromise;
  for (const element of document.querySelectorAll(".chart")) {
    const { traces, layout, getPointUrl } = await specBuildersByChartId.get(element.id)();
    if (!element.isConnected) continue;
    const config = { displayModeBar: false, responsive: true, showTips: false };
    await Plotly.react(element, traces, buildThemedLayout(layout), config);
    element.removeAllListeners("plotly_click");
    if (getPointUrl) element.on("plotly_click", ({ points: [point] }) => (location.hash = getPointUrl(point)));
  }
}

function purgeCharts() {
  for (const element of document.querySelectorAll(".js-plotly-plot")) Plotly.purge(element);
}

function buildThemedLayout(layout) {
  const font = { family: getCssProperty("sans"), size: 12, color: getCssProperty("muted") };
  const axisDefaults = {
    gridcolor: getCssProperty("border"),
    zeroline: false,
    automargin: true,
    fixedrange: true,
    ticks: "",
    ticklabelstandoff: 6,
  };
  return {
    font,
    paper_bgcolor: "transparent",
    plot_bgcolor: "transparent",
    margin: { l: 8, r: 12, t: 8, b: 8 },
    hovermode: "closest",
    hoverlabel: {
      bgcolor: getCssProperty("card-background"),
      bordercolor: getCssProperty("border"),
      font: { ...font, color: getCssProperty("text") },
      align: "left",
    },
    // A constant value preserves the legend selection when a chart is redrawn.
    uirevision: "constant",
    ...layout,
    xaxis: { ...axisDefaults, ...layout.xaxis },
    yaxis: { ...axisDefaults, ...layout.yaxis },
  };
}

function buildErrorBars(metrics, color) {
  const array = metrics.map((metric) => (metric ? metric.high - metric.value : null));
  const arrayminus = metrics.map((metric) => (metric ? metric.value - metric.low : null));
  return { array, arrayminus, color, thickness: 1, width: 3 };
}

/** Each of `curves` is {name, metricName, metrics, colourProperty}, with one metric for each k from 1. */
function renderCurveChart(curves, { showIntervals = false } = {}) {
  const maxK = Math.max(...curves.map((curve) => curve.metrics.length));
  const buildTrace = ({ name, metricName, metrics, colourProperty }, curveIndex) => {
    const color = getCssProperty(colourProperty);
    const formatHoverText = (metric, index) => {
      if (!metric) return null;
      const value = `${formatMetric(metric)} ${formatInterval(metric)}`;
      return `${escapeLabel(name)}<br>${formatMetricName(metricName, index + 1)} ${value}`;
    };
    return {
      name: formatShortLabel(name),
      x: metrics.map((_, index) => index + 1),
      y: metrics.map((metric) => metric?.value),
      text: metrics.map(formatHoverText),
      hoverinfo: "text",
      mode: "lines+markers",
      line: { color, width: 2, dash: curveIndex < SERIES_COLOUR_COUNT ? "solid" : "dot" },
      marker: { size: 7 },
      error_y: showIntervals ? buildErrorBars(metrics, color) : undefined,
    };
  };
  const xaxis = {
    title: buildAxisTitle("k, the number of trials"),
    dtick: Math.ceil(maxK / MAX_CURVE_TICKS),
    showgrid: false,
  };
  return renderChart("curves", "Pass rates by the number of trials", getChartHeight(curves.length), () => ({
    traces: curves.map(buildTrace),
    layout: { xaxis, yaxis: { range: [-0.04, 1.05], tickformat: ".0%", dtick: 0.25 }, showlegend: true },
  }));
}

/** Plot the score of each leaderboard row in `rows` against `getMeanCost(row)`. */
function renderFrontierChart(suite, rows, getMeanCost) {
  const { k, cost_unit: costUnit } = suite.leaderboard;
  const costs = rows.map(getMeanCost);
  const minCost = Math.min(...costs);
  const useLogScale = minCost > 0 && Math.max(...costs) > LOG_SCALE_COST_RATIO * minCost;
  const buildTrace = (row) => {
    const color = getCssProperty(getColourProperty(suite, row.name));
    const hoverLines = [
      escapeLabel(row.name),
      `score ${formatMetric(row.score)}`,
      `pass^${k} ${formatMetric(row.pass_hat_k)}`,
      `${formatQuantity(getMeanCost(row))} ${costUnit} per trial`,
    ];
    return {
      name: formatShortLabel(row.name),
      x: [getMeanCost(row)],
      y: [row.score.value],
      text: [hoverLines.join("<br>")],
      hoverinfo: "text",
      mode: "markers",
      marker: {
        color,
        size: 8 + 12 * row.pass_hat_k.value,
        symbol: row.frontier ? "circle" : "circle-open",
        line: { color, width: 1.5 },
      },
      error_y: buildErrorBars([row.score], `${color}77`),
    };
  };
  const xaxis = { title: buildAxisTitle(`${costUnit} per trial`), type: useLogScale ? "log" : "linear" };
  return renderChart("frontier", "Score against cost", getChartHeight(rows.length), () => ({
    traces: rows.map(buildTrace),
    getPointUrl: (point) => buildUrl("configuration", { of: rows[point.curveNumber].name }),
    layout: {
      xaxis,
      yaxis: { tickformat: ".0%", title: buildAxisTitle("score") },
      showlegend: true,
      legend: { itemsizing: "constant" },
    },
  }));
}

/** Render the scores of the configurations `names`. `getTasks` may be async, so that the page need not wait for it. */
function renderHeatMap(names, getTasks, minHeightPx = 0) {
  const heightPx = Math.max(minHeightPx, 44 + 26 * names.length);
  const buildSpec = async () => buildHeatMapSpec(names, sortTasksByScore(await getTasks(), names));
  return renderChart("heat-map", "Mean score by task and configuration", heightPx, buildSpec);
}

/** Return `tasks` in descending order of their total score over the configurations `names`. */
function sortTasksByScore(tasks, names) {
  const getTotalScore = (task) => sumValues(names.map((name) => task.cellsByName.get(name)?.score ?? 0));
  const totalScores = new Map(tasks.map((task) => [task, getTotalScore(task)]));
  return tasks.toSorted((first, second) => totalScores.get(second) - totalScores.get(first));
}

function buildHeatMapSpec(names, tasks) {
  const mapCells = (getValue) =>
    names.map((name) =>
      tasks.map((task) => {
        const cell = task.cellsByName.get(name);
        return cell ? getValue(cell, name, task) : null;
      }),
    );
  const trace = {
    type: "heatmap",
    z: mapCells((cell) => cell.score),
    text: mapCells(
      (cell, name, task) => `${escapeLabel(task.id)}<br>${escapeLabel(name)}: ${formatPoints(cell.score)}`,
    ),
    hoverinfo: "text",
    hoverongaps: false,
    zmin: 0,
    zmax: 1,
    xgap: tasks.length <= MAX_SPACED_HEAT_MAP_COLUMNS ? 2 : 0,
    ygap: 2,
    colorscale: [0, 0.5, 1].map((stop, index) => [stop, getCssProperty(`heat-${index}`)]),
    colorbar: { thickness: 8, outlinewidth: 0, tickvals: [0, 0.5, 1], ticktext: ["0", "50", "100"], ypad: 4 },
  };
  const xaxis = {
    showticklabels: false,
    showgrid: false,
    title: buildAxisTitle(`${formatCount(tasks.length, "task")}, easiest first`),
  };
  const yaxis = {
    autorange: "reversed",
    showgrid: false,
    tickvals: names.map((_, index) => index),
    ticktext: names.map(formatShortLabel),
  };
  const getPointUrl = ({ x, y }) => buildDefaultTrialUrl(tasks[x], names[y]);
  return { traces: [trace], layout: { xaxis, yaxis }, getPointUrl };
}
