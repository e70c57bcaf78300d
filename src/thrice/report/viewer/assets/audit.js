// The audit page: the findings of `thrice audit` about a suite's tasks and graders.
"use strict";

const SEVERITIES = new Map([
  ["error", { variant: "failure", description: "the score cannot be trusted" }],
  ["warning", { variant: "warning", description: "some agents are scored wrongly" }],
  ["note", { variant: "neutral", description: "no score is affected" }],
]);
const MAX_EXPANDED_FINDINGS = 25;

async function buildAuditPage({ index, query }) {
  const entries = await loadDocument("audits");
  const selectedEntry = entries.find((entry) => !query.run || entry.label === query.run);
  const { label, audit } = requireValue(selectedEntry, "audit");
  const hasTrials = index.suites.some((suite) => suite.name === audit.suite.name);
  const executedCount = audit.tasks.filter((task) => !task.skipped).length;
  const summary = audit.findings.length
    ? `${formatCount(audit.findings.length, "finding")} in ${formatCount(countDistinctTasks(audit.findings), "task")}.`
    : "No findings.";
  return {
    title: `Audit of ${audit.suite.name}`,
    content: [
      renderHeading(
        "Audit",
        audit.suite.name,
        h("p.page-summary", summary),
        renderNote(`${formatInteger(executedCount)} of ${formatCount(audit.tasks.length, "task")} were executed.`),
      ),
      renderAuditTiles(audit),
      renderAuditControls(audit, entries, label),
      renderFindings(audit, query, hasTrials),
      h("div.cards", renderProbes(audit), renderMutants(audit), renderJudgeAgreement(audit), renderSkippedTasks(audit)),
    ],
  };
}

const countDistinctTasks = (findings) => new Set(findings.map((finding) => finding.task)).size;
const formatRatio = (count, total) => formatPoints(total ? count / total : null);

function renderAuditTiles({ findings, mutants }) {
  const tiles = [...SEVERITIES].map(([severity, { description }]) => {
    const findingCount = findings.filter((finding) => finding.severity === severity).length;
    return renderTile(`${capitaliseText(severity)}s`, formatInteger(findingCount), description);
  });
  const mutantCount = sumValues(Object.values(mutants).map((counts) => counts.made));
  const killedCount = sumValues(Object.values(mutants).map((counts) => counts.killed));
  if (mutantCount > 0) {
    const caption = `${formatInteger(killedCount)} of ${formatInteger(mutantCount)} wrong solutions failed`;
    tiles.push(renderTile("Mutants killed", `${formatRatio(killedCount, mutantCount)}%`, caption));
  }
  return h("div.tiles", tiles);
}

function renderAuditControls({ findings }, entries, selectedLabel) {
  const severities = findings.map((finding) => finding.severity);
  const rules = findings.map((finding) => finding.rule);
  const labels = entries.map((entry) => entry.label);
  return h(
    "div.controls",
    findings.length > 0 && renderSearchBox("Search tasks, rules and evidence"),
    renderFilterMenu("Severity", "severity", severities),
    renderFilterMenu("Rule", "rule", rules),
    labels.length > 1 && renderMenu("Directory", "run", labels, selectedLabel),
  );
}

function matchesFindingFilters(finding, query) {
  if (query.severity && finding.severity !== query.severity) return false;
  if (query.rule && finding.rule !== query.rule) return false;
  return matchesSearch(query.q ?? "", [finding.task, finding.rule, finding.evidence, finding.file]);
}

/** Render the findings that match `query`. If `hasTrials` is set, each links to the trials of its task. */
function renderFindings(audit, query, hasTrials) {
  if (!audit.findings.length) return null;
  const findings = audit.findings.filter((finding) => matchesFindingFilters(finding, query));
  const groups = [...Map.groupBy(findings, ({ severity, rule }) => `${severity}-${rule}`)];
  const open = findings.length <= MAX_EXPANDED_FINDINGS || groups.length === 1;
  const renderTaskName = (task) => (hasTrials ? renderLink("tasks", { suite: audit.suite.name, task }, task) : task);
  return renderCard(
    "Findings",
    findings.length ? "Grouped by rule, highest severity first." : "No finding matches.",
    groups.map(([groupId, ruleFindings]) => renderRuleFindings(groupId, ruleFindings, open, renderTaskName)),
  );
}

function renderRuleFindings(groupId, findings, open, renderTaskName) {
  const [{ severity, rule }] = findings;
  const renderFinding = ({ task = "", file, line, evidence, fix }) =>
    h(
      "div.finding",
      h("p", h("b", renderTaskName(task)), " ", h("small", h("code", joinNodes([file, line], ":")))),
      renderExpandableText("div.detail", evidence, false),
      renderNote(h("b", "Fix: "), fix),
    );
  const summary = h(
    "summary",
    { "data-focus-stop": true },
    renderBadge(severity, SEVERITIES.get(severity).variant),
    h("b", rule),
    h("small", formatCount(countDistinctTasks(findings), "task")),
  );
  return h("details.rule", { id: `rule-${groupId}`, open }, summary, findings.map(renderFinding));
}

function renderProbes({ probes }) {
  if (!probes.length) return null;
  const rows = probes.map(({ name, tasks, passed, mean }) => [
    name,
    formatInteger(tasks),
    passed ? renderBadge(formatInteger(passed), "failure") : "0",
    formatPoints(mean),
  ]);
  const description = "Agents that do no real work, with a judge that gives them 0. None should pass.";
  return renderCard("Probes", description, renderTable(["Probe", ">Tasks", ">Passed", ">Mean score"], rows));
}

function renderMutants({ mutants }) {
  const rows = Object.entries(mutants).map(([kind, { made: mutantCount, killed: killedCount }]) => [
    kind,
    formatInteger(mutantCount),
    formatInteger(killedCount),
    formatRatio(killedCount, mutantCount),
  ]);
  if (!rows.length) return null;
  const description = "Copies of the reference solution with one injected error. Each should fail.";
  return renderCard("Mutants", description, renderTable(["Kind", ">Generated", ">Killed", ">%"], rows));
}

function renderJudgeAgreement({ judge }) {
  if (!judge) return null;
  const comparisons = [
    ["itself, resampled", judge.rerolls],
    ["the labels", judge.labels],
  ];
  if (judge.second) comparisons.push([judge.second, judge.with_second]);
  const rows = comparisons.map(([reference, { agreed: agreedCount, of: caseCount }]) => [
    reference,
    formatInteger(caseCount),
    formatInteger(agreedCount),
    formatRatio(agreedCount, caseCount),
  ]);
  const description = `How often ${judge.name} agrees on pass or fail.`;
  return renderCard("Judge agreement", description, renderTable(["With", ">Cases", ">Agreed", ">%"], rows));
}

function renderSkippedTasks({ tasks }) {
  const skippedTasks = tasks.filter((task) => task.skipped);
  if (!skippedTasks.length) return null;
  const groups = [...Map.groupBy(skippedTasks, (task) => task.skipped)];
  const renderGroup = ([reason, group]) =>
    renderDetails(`${formatCount(group.length, "task")}: ${reason}`, h("p", group.map((task) => task.id).join(", ")));
  return renderCard("Not fully audited", null, groups.map(renderGroup));
}
