// The comparison page: the paired differences between a candidate and a baseline.
"use strict";

const VARIANTS_BY_VERDICT = { better: "success", worse: "failure", "no clear difference": "neutral" };
const MIN_DISPLAYED_P_VALUE = 0.001;

async function buildComparePage({ index, suite, query }) {
  const names = getConfigurationNames(suite);
  const candidate = query.candidate ?? names.find((name) => name !== query.baseline);
  const baseline = query.baseline ?? names.find((name) => name !== candidate);
  for (const name of [candidate, baseline]) requireValue(name, "second configuration");
  const comparison = await loadComparison(index, suite, baseline, candidate);
  return {
    title: `Comparison on ${suite.name}`,
    content: [
      renderHeading(
        ["Comparison on ", renderSuiteLink(suite)],
        [candidate, h("span.title-separator", " against "), baseline],
      ),
      h(
        "div.controls",
        renderMenu("Candidate", "candidate", names, candidate),
        renderMenu("Baseline", "baseline", names, baseline),
        renderLink("compare", { baseline: candidate, candidate: baseline }, "Swap"),
      ),
      comparison.problem ? h("p.empty", comparison.problem) : renderComparison(comparison),
    ],
  };
}

/** Resolve to the comparison, or to {problem} with the reason why it is unavailable. */
async function loadComparison(index, suite, baseline, candidate) {
  const keys = [baseline, candidate].map((name) => getConfigurationKey(suite, name));
  if (baseline === candidate) return { problem: "Choose two different configurations." };
  const limit = index.most_compared;
  const topNames = getConfigurationNames(suite).slice(0, limit);
  if (!IS_LIVE && !(topNames.includes(baseline) && topNames.includes(candidate))) {
    return {
      problem: `A static site compares only the top ${limit} configurations. Use thrice view or thrice compare.`,
    };
  }
  return loadDocument(`compare/${keys.join("/")}`);
}

function renderComparison(comparison) {
  const [primaryDifference] = comparison.differences;
  const differences = primaryDifference
    ? [renderDifferenceTable(comparison), renderNote(describePower(primaryDifference, comparison.k))]
    : h("p.empty", "There are no metrics to compare.");
  const pairedTasks = formatCount(comparison.tasks, "paired task");
  const description = `Candidate minus baseline over ${pairedTasks}, out of 100, with 95% intervals.`;
  const cards = [
    renderCard("Differences", description, differences, renderTaskGroups("Not compared", comparison.left_out)),
  ];
  if (primaryDifference) {
    const lostCard = renderTaskDifferences("Tasks lost", primaryDifference.lost, comparison);
    const wonCard = renderTaskDifferences("Tasks won", primaryDifference.won, comparison);
    cards.push(h("div.cards", lostCard, wonCard));
  }
  cards.push(renderChangedSettings(comparison));
  return cards;
}

function renderChangedSettings({ changes }) {
  const rows = changes.map(({ setting, baseline, candidate }) => [
    setting,
    formatSetting(setting, baseline),
    formatSetting(setting, candidate),
  ]);
  const content = rows.length
    ? renderTable(["Setting", "Baseline", "Candidate"], rows)
    : renderNote("The settings are the same.");
  return renderCard("Changed settings", null, content);
}

function renderDifferenceTable({ differences, k }) {
  const buildRow = (difference) => {
    const variant = VARIANTS_BY_VERDICT[difference.verdict];
    const range = formatRange(formatSignedPoints(difference.value), formatSignedPoints(difference.best));
    return [
      h("b", formatMetricName(difference.metric, k)),
      formatMetric(difference.baseline),
      formatMetric(difference.candidate),
      renderEstimate(range, formatInterval(difference, formatSignedPoints)),
      renderErrorBar(difference, { minimum: -1, colour: `var(--${variant})` }),
      difference.p_value < MIN_DISPLAYED_P_VALUE ? `<${MIN_DISPLAYED_P_VALUE}` : difference.p_value.toFixed(3),
      renderBadge(difference.verdict, variant),
    ];
  };
  const headers = ["", ">Baseline", ">Candidate", ">Difference", renderScale(["−100", "0", "+100"]), ">p", "Verdict"];
  return renderTable(headers, differences.map(buildRow));
}

/** Describe the minimum detectable difference, and the sample size that the target difference requires. */
function describePower({ metric, value, best, detectable_gap: gap, detectable_even_gap: uniformGap, plan }, k) {
  const sentences = [];
  if (gap == null) {
    sentences.push("There are too few tasks to detect any difference reliably.");
  } else {
    sentences.push(
      `The minimum detectable difference in ${formatMetricName(metric, k)} at 80% power is`,
      `${formatPoints(gap)} points, or ${formatPoints(uniformGap)} if it is uniform across tasks.`,
    );
  }
  if (plan.tasks) {
    const alternative = plan.trials ? `, or ${formatCount(plan.trials, "trial")} of each current task` : "";
    sentences.push(
      `Detecting ${formatPoints(plan.gap)} points requires about ${formatCount(plan.tasks, "task")}${alternative}.`,
    );
  }
  if (value !== best) {
    sentences.push("A range spans the worst and the best outcome of the unscored trials for the candidate.");
  }
  return sentences.join(" ");
}

function renderTaskDifferences(title, taskGaps, { baseline, candidate, differences, k }) {
  const renderChip = ({ task, gap }) => {
    const href = buildUrl("pair", { task, of: baseline.name, versus: candidate.name });
    return h("a.chip", { href }, task, h("small", ` ${formatSignedPoints(gap)}`));
  };
  const metricName = formatMetricName(differences[0].metric, k);
  const description = taskGaps.length
    ? `${formatCount(taskGaps.length, "task")}, by ${metricName}. Open one to see its trials side by side.`
    : "None.";
  return renderCard(title, description, h("div.chips", taskGaps.map(renderChip)));
}
