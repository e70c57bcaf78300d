// The leaderboard page: the ranking, and the analyses of its stability.
"use strict";

const SHORT_HASH_CHARS = 8;

function buildLeaderboardPage({ index, suite }) {
  const { leaderboard } = suite;
  const scope = [
    formatCount(leaderboard.rows.length, "configuration"),
    formatCount(leaderboard.tasks, "shared task"),
    `${formatCount(leaderboard.k, "trial")} each`,
  ];
  const summary = h("p.page-summary", describeLeader(leaderboard));
  return {
    title: suite.name,
    content: [
      renderHeading("Leaderboard", suite.name, summary, renderNote(joinNodes(scope))),
      h("section.card.ranking", renderRankingTable(suite), renderRankingNotes(leaderboard)),
      renderVersionChanges(suite, getConfigurationNames(suite)),
      h("div.cards.charts", renderOverviewCharts(suite)),
      h(
        "div.cards",
        renderAgreements([...leaderboard.agreements, ...index.agreements]),
        renderSensitivity(leaderboard.sensitivity),
        renderVariation(leaderboard.variation),
      ),
    ],
  };
}

/** Describe the highest-ranked model, or the highest-ranked scripted baseline if there is no model. */
function describeLeader(leaderboard) {
  const rankedRows = leaderboard.rows.filter((row) => row.rank);
  const modelRows = rankedRows.filter((row) => !row.baseline);
  const [leader, ...otherRows] = modelRows.length ? modelRows : rankedRows;
  if (!leader) return "No trial of a shared task has a score yet.";
  const metricName = formatMetricName(leaderboard.metric, leaderboard.k);
  if (!otherRows.length) {
    return [h("b", leader.name), ` has a ${metricName} of ${formatMetric(leader.figure)} out of 100.`];
  }
  const tiedNames = otherRows.map((row) => row.name).filter((name) => leader.rank.ties.includes(name));
  const verb = otherRows[0].rank.place === leader.rank.place ? "shares" : "has";
  const scope = modelRows.length && modelRows.length < rankedRows.length ? " of the models" : "";
  const significance = tiedNames.length
    ? `but is not significantly different from ${formatNameList(tiedNames)}`
    : "by a significant margin";
  return [h("b", leader.name), ` ${verb} the highest ${metricName}${scope}, ${significance}.`];
}

/** Return the mean cost per trial of `row` in the leaderboard's cost unit, or undefined if it is unknown. */
function getMeanCost(leaderboard, row) {
  const field = leaderboard.cost_unit === "dollars" ? "cost" : "tokens";
  return row.efficiency?.[field]?.mean;
}

function renderRankingTable(suite) {
  const { leaderboard } = suite;
  const rankingMetricName = formatMetricName(leaderboard.metric, leaderboard.k);
  const otherColumns = [
    { name: "score", field: "score" },
    { name: `pass@${leaderboard.k}`, field: "pass_at_k" },
    { name: `pass^${leaderboard.k}`, field: "pass_hat_k" },
  ].filter(({ name }) => name !== rankingMetricName);
  const hasCosts = leaderboard.rows.some((row) => getMeanCost(leaderboard, row));
  const hasPrices = leaderboard.cost_unit === "dollars";
  const formatMeanCost = hasPrices ? formatCost : formatQuantity;

  const headers = ["Rank", "Configuration", `>${rankingMetricName}`, renderScale(["0", "50", "100"])];
  headers.push(...otherColumns.map(({ name }) => `>${name}`));
  if (hasCosts) headers.push(hasPrices ? ">cost per trial" : ">tokens per trial");

  const buildRow = (row) => {
    const cells = [
      renderRank(row.rank),
      renderConfigurationLabel(suite, row),
      renderMetric(row.figure),
      renderErrorBar(row.figure, { colour: `var(--${getColourProperty(suite, row.name)})` }),
      ...otherColumns.map(({ field }) => renderMetric(row[field])),
    ];
    if (hasCosts) {
      const meanCost = getMeanCost(leaderboard, row);
      cells.push(renderEstimate(meanCost == null ? MISSING_VALUE : formatMeanCost(meanCost)));
    }
    return { id: `row-${getConfigurationKey(suite, row.name)}`, cells };
  };
  return renderTable(headers, leaderboard.rows.map(buildRow));
}

function renderRank(rank) {
  if (!rank) return MISSING_VALUE;
  return renderEstimate(rank.place, rank.best < rank.worst && `range ${rank.best}–${rank.worst}`);
}

function renderConfigurationLabel(suite, row) {
  const { provenance } = row;
  const runtime = `${provenance["runtime.name"]} ${provenance["runtime.version"] ?? ""}`.trim();
  const items = [provenance["model.name"], runtime].filter((item) => item !== row.name);
  if (provenance["judge.name"]) items.push(`judge ${provenance["judge.name"]}`);
  items.push(h("code", { title: "The configuration's hash" }, row.hash.slice(0, SHORT_HASH_CHARS)));
  const tiedNames = row.rank?.ties ?? [];
  if (tiedNames.length) {
    const label = tiedNames.length > 1 ? `${tiedNames.length} others` : tiedNames[0];
    items.push(h("span", { title: tiedNames.join(", ") }, `tied with ${label}`));
  }
  if (row.forfeited) items.push(`${formatCount(row.forfeited, "skipped task")} counted as failed`);
  return h(
    "div.configuration-label",
    h("div", renderConfigurationLink(row.name), renderRunBadges(suite, row.name)),
    h("small", joinNodes(items)),
  );
}

function renderRankingNotes({ rows, k, left_out: excludedGroups }) {
  const hasUnscoredTrials = rows.some(({ figure: metric }) => metric && metric.value !== metric.best);
  return [
    renderNote(
      `Out of 100, with 95% intervals. pass@${k}: at least one trial passes. pass^${k}: all trials pass. `,
      "Rank range: the ranks that paired tests cannot rule out, after Holm's correction. ",
      hasUnscoredTrials &&
        "A hatched range counts all unscored trials as failed at its lower end, and as passed at its upper end.",
    ),
    renderTaskGroups("Excluded", excludedGroups),
  ];
}

function renderOverviewCharts(suite) {
  const { leaderboard } = suite;
  if (!leaderboard.rows.some((row) => row.figure)) return null;
  const names = getConfigurationNames(suite);
  const curves = names.map((name) => ({
    name,
    metricName: "pass^k",
    metrics: getProfile(suite, name).pass_hat,
    colourProperty: getColourProperty(suite, name),
  }));
  const cards = [
    renderCard("Reliability", "pass^k: the probability that all k trials of a task pass.", renderCurveChart(curves)),
  ];
  const getRowCost = (row) => getMeanCost(leaderboard, row);
  const frontierRows = leaderboard.rows.filter(
    (row) => !row.baseline && row.score && row.pass_hat_k && getRowCost(row) != null,
  );
  const hasFrontier = frontierRows.length > 1;
  if (hasFrontier) {
    const description = "Filled: Pareto-optimal in score, pass^k and cost. Larger: more reliable.";
    cards.push(renderCard("Cost frontier", description, renderFrontierChart(suite, frontierRows, getRowCost)));
  }
  // Without the frontier, the heat map is in the same row as the curves, and matches their height.
  const heatMap = renderHeatMap(names, () => loadTasks(suite), hasFrontier ? 0 : getChartHeight(curves.length));
  const searchLink = renderLink("tasks", {}, "search the tasks");
  const description = ["The mean score of each task. Click a cell to open its trial, or ", searchLink, "."];
  cards.push(renderCard("Scores by task", description, heatMap));
  return cards;
}

/** Return the cells for the largest rank shift and for Spearman's correlation. `agreement` may be null. */
function buildAgreementCells(agreement) {
  if (!agreement) return [MISSING_VALUE, renderEstimate(MISSING_VALUE)];
  const bounds = agreement.interval?.map((bound) => bound.toFixed(2));
  return [
    renderEstimate(agreement.largest_shift, agreement.shifted),
    renderEstimate(agreement.spearman?.toFixed(2) ?? MISSING_VALUE, bounds && `[${bounds.join(", ")}]`),
  ];
}

function renderAgreements(agreements) {
  if (!agreements.length) return null;
  const rows = agreements.map((agreement) => [
    `${agreement.first} against ${agreement.second}`,
    ...buildAgreementCells(agreement),
  ]);
  const table = renderTable(["Rankings", ">Largest shift", ">Spearman"], rows);
  return renderCard("Agreement", "The stability of the ranking under other metrics.", table);
}

function renderSensitivity(rescorings) {
  if (!rescorings.length) return null;
  const rows = rescorings.map((rescoring) => [
    rescoring.name,
    formatSignedPoints(rescoring.largest_change),
    ...buildAgreementCells(rescoring.agreement),
  ]);
  const table = renderTable(["Rescored with", ">Largest change", ">Largest shift", ">Spearman"], rows);
  return renderCard("Sensitivity", "The stability of the ranking under other scoring weights.", table);
}

function renderVariation(variation) {
  if (!variation) return null;
  const rows = variation.factors.map((factor) => [
    formatNameList(factor.settings),
    factor.levels,
    formatPoints(factor.share),
    formatPoints(factor.alone),
  ]);
  rows.push(["interactions and noise", "", formatPoints(variation.unexplained), ""]);
  const table = renderTable(["Setting", ">Levels", ">Share", ">As only factor"], rows);
  return renderCard("Sources of variation", "The percentage associated with each setting that was varied.", table);
}
