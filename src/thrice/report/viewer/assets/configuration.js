// The configuration page: the metrics, failures, slices and costs of one configuration.
"use strict";

const MAX_LISTED_FLAKY_TASKS = 40;
const EFFICIENCY_LABELS = {
  turns: "turns",
  calls: "tool calls",
  tokens: "tokens",
  seconds: "seconds",
  cost: "US dollars",
};

function buildConfigurationPage({ suite, query }) {
  const profile = requireValue(getProfile(suite, query.of), `configuration “${query.of}”`);
  const { summary } = profile;
  return {
    title: summary.name,
    content: [
      renderConfigurationHeading(suite, summary),
      renderMetricTiles(profile),
      summary.stopped_early &&
        renderNote(
          `The run stopped early. Only pass^${summary.k} is reported, because the other metrics would be biased.`,
        ),
      renderVersionChanges(suite, [summary.name]),
      renderPriorities(profile),
      renderUnscoredTrials(summary),
      h(
        "div.cards",
        summary.pass_hat_k && [renderPassCurves(profile), renderScoreComponents(profile)],
        renderOfficialMetrics(profile),
        renderFlakyTasks(profile),
      ),
      renderSlices(profile),
      h("div.cards", renderEfficiency(profile), renderProvenance(profile)),
    ],
  };
}

function renderConfigurationHeading(suite, summary) {
  const items = [formatCount(summary.tasks, "task")];
  for (const [status, trialCount] of Object.entries(summary.statuses)) {
    items.push(`${formatInteger(trialCount)} ${formatIdentifier(status)}`);
  }
  if (summary.malformed_call_count) items.push(formatCount(summary.malformed_call_count, "malformed call"));
  if (summary.blocked_response_count) items.push(formatCount(summary.blocked_response_count, "blocked response"));
  for (const [status, retryCount] of Object.entries(summary.retry_counts)) {
    items.push(`${formatCount(retryCount, "new attempt")} after ${formatIdentifier(status)}`);
  }
  for (const { field, trials } of summary.adjustments) {
    items.push(`${field} adjusted in ${formatCount(trials, "trial")}`);
  }
  items.push(renderLink("tasks", { of: summary.name }, "All trials"));
  if (suite.keys.length > 1) items.push(renderLink("compare", { candidate: summary.name }, "Compare"));
  return renderHeading(
    ["Configuration on ", renderSuiteLink(suite)],
    [summary.name, renderRunBadges(suite, summary.name)],
    renderNote(joinNodes(items)),
  );
}

function renderMetricTiles({ summary, floor, final_score: finalScore }) {
  const renderMetricTile = (label, metric, caption) =>
    renderTile(label, formatMetric(metric), joinNodes([metric && formatInterval(metric), caption]));
  return h(
    "div.tiles",
    renderMetricTile("Score", summary.score, floor && `idle scores ${formatMetric(floor)}`),
    renderMetricTile(`pass@${summary.k}`, summary.pass_at_k, "at least one passes"),
    renderMetricTile(`pass^${summary.k}`, summary.pass_hat_k, "all pass"),
    finalScore && renderMetricTile("FinalScore", finalScore.open),
  );
}

function renderPriorities({ summary, priorities }) {
  if (!priorities.length) return null;
  const renderExample = ({ task, check, trial, trials, verdict }) => {
    const href = buildUrl("trial", { of: summary.name, task, n: trial, check });
    return h(
      "li",
      h("a", { href, "data-focus-stop": true }, h("b", check), ` in ${task}`),
      h("small", ` · ${formatCount(trials, "trial")}`),
      verdict.detail && h("p.detail", verdict.detail),
    );
  };
  const renderPriority = ({ stage, trials, tasks, examples }) => {
    const counts = `${formatCount(trials, "trial")} of ${formatCount(tasks, "task")}`;
    return h(
      "div.priority",
      { id: `stage-${stage.replace(" ", "-")}` },
      h("div", h("h3", capitaliseText(stage)), renderLink("tasks", { of: summary.name, stage }, counts)),
      h("ul", examples.map(renderExample)),
    );
  };
  const description = "The stages at which checks failed. They are not proven causes.";
  return renderCard("Priorities to inspect", description, priorities.map(renderPriority));
}

function renderUnscoredTrials({ errors, skipped, defective }) {
  const renderCause = ({ status, reason, trials, tasks }) => {
    const label = joinNodes([`${formatCount(trials, "trial")}: ${formatIdentifier(status)}`, reason]);
    return renderDetails(label, renderTaskList(tasks));
  };
  const groups = [
    ...errors.map(renderCause),
    ...renderTaskGroups("Skipped", skipped),
    ...renderTaskGroups("Excluded as defective", defective),
  ];
  if (!groups.length) return null;
  return renderCard("Not scored", "An unscored trial never increases a metric.", groups);
}

function renderPassCurves(profile) {
  const curves = [
    { name: "pass@k", metricName: "pass@k", metrics: profile.pass_at, colourProperty: "series-1" },
    { name: "pass^k", metricName: "pass^k", metrics: profile.pass_hat, colourProperty: "series-0" },
  ];
  const description = "The probability of passing at least once in k trials, and of passing every time.";
  return renderCard("Pass rates", description, renderCurveChart(curves, { showIntervals: true }));
}

/** Render one row per [name, metric] in `entries` whose metric is not null. */
function renderMetricTable(entries) {
  const rows = entries
    .filter(([, metric]) => metric)
    .map(([name, metric]) => [name, formatInteger(metric.tasks), renderMetric(metric), renderErrorBar(metric)]);
  return renderTable(["", ">Tasks", ">Out of 100", ""], rows);
}

function renderScoreComponents(profile) {
  const components = Object.entries(profile.parts);
  const unmeasuredNames = components.filter(([, metric]) => !metric).map(([name]) => name);
  const hazardCounts = Object.entries(profile.hazards).map(([state, count]) => `${formatInteger(count)} ${state}`);
  return renderCard(
    "Score components",
    "Each covers the tasks to which it applies. Capability is the score before the penalty for extra calls.",
    renderMetricTable([["capability", profile.capability], ...components]),
    renderNote(
      unmeasuredNames.length > 0 && `Not measured: ${unmeasuredNames.join(", ")}. `,
      hazardCounts.length > 0 && `Injected hazards: ${hazardCounts.join(", ")}.`,
    ),
  );
}

function renderOfficialMetrics({ summary: { official }, official_final_score: finalScore }) {
  if (!official?.pass_hat_k) return null;
  const incompleteCount = official.incomplete ? formatInteger(official.incomplete) : "none";
  const scope = `${formatCount(official.tasks, "task")}, ${incompleteCount} of them missing or incomplete`;
  return renderCard(
    "Official metrics",
    `By the suite's own formula, over ${scope}.`,
    renderMetricTable([
      ["score", official.score],
      [`pass@${official.k}`, official.pass_at_k],
      [`pass^${official.k}`, official.pass_hat_k],
      ["FinalScore", finalScore?.open],
    ]),
    official.departures.length > 0 &&
      renderNote(`Deviations from the published protocol: ${official.departures.join("; ")}.`),
  );
}

function renderFlakyTasks({ summary, flaky: flakyTasks }) {
  if (!flakyTasks.length) return null;
  const renderChip = ({ task, passed, scored }) =>
    h("a.chip", { href: buildUrl("pair", { of: summary.name, task }) }, task, h("small", ` ${passed} of ${scored}`));
  const content = [h("div.chips", flakyTasks.slice(0, MAX_LISTED_FLAKY_TASKS).map(renderChip))];
  if (flakyTasks.length > MAX_LISTED_FLAKY_TASKS) {
    const label = `All ${formatCount(flakyTasks.length, "flaky task")}`;
    content.push(renderNote(renderLink("tasks", { of: summary.name, show: "flaky" }, label)));
  }
  const description = "Passed in some trials and failed in others. Open one to see where its trials diverge.";
  return renderCard("Flaky tasks", description, content);
}

function renderSlices({ summary, slices }) {
  const buildRow = ({ facet, value, tasks, score, pass_hat_k: passHatK }) => {
    const label = formatIdentifier(value);
    return [
      TASK_FACETS.includes(facet) ? renderLink("tasks", { of: summary.name, [facet]: value }, label) : label,
      formatInteger(tasks),
      renderMetric(score),
      renderErrorBar(score),
      renderMetric(passHatK),
    ];
  };
  const headers = ["", ">Tasks", ">Score", "", `>pass^${summary.k}`];
  const cards = [];
  for (const [facet, facetSlices] of Map.groupBy(slices, (slice) => slice.facet)) {
    cards.push(renderCard(`By ${facet}`, null, renderTable(headers, facetSlices.map(buildRow))));
  }
  return h("div.cards", cards);
}

function renderEfficiency({ efficiency, spending }) {
  if (!efficiency) return null;
  const renderAmount = (amount) =>
    amount ? renderEstimate(formatQuantity(amount.mean), formatInterval(amount, formatQuantity)) : "unknown";
  const rows = Object.entries(EFFICIENCY_LABELS).map(([field, label]) => [label, renderAmount(efficiency[field])]);
  const usage = `agent ${formatUsage(spending.agent)}; judge ${formatUsage(spending.judge)}`;
  const totals = `Total usage, including retries: ${usage}.`;
  return renderCard("Efficiency", "Per scored trial.", renderTable(["", ">Mean"], rows), renderNote(totals));
}

function renderProvenance({ summary, provenance }) {
  const settings = Object.entries({ hash: summary.hash, ...provenance });
  const items = settings.map(([name, value]) => [h("dt", name), h("dd", formatSetting(name, value))]);
  return renderCard("Provenance", "Every setting that these metrics depend on.", h("dl.settings", items));
}
