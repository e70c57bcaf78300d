// The side-by-side page: two trials of one task, scrolled to their first difference.
"use strict";

/** Intermediate messages, which accompany tool calls, are not compared: they differ in almost every pair of trials. */
const COMPARED_STEP_KINDS = ["user", "call", "agent"];
const COMPLETED_OUTCOME_CODES = "PFU";
const MAX_LISTED_FAILED_CHECKS = 4;

async function buildPairPage({ suite, query }) {
  const task = await loadTask(suite, query.task);
  const trialRefs = getConfigurationNames(suite).flatMap((name) =>
    [...getOutcomeCodes(task, name)].map((outcomeCode, index) => ({ name, outcomeCode, trialNumber: index + 1 })),
  );
  const [left, right] = selectTrialPair(trialRefs, query);
  const [leftTrial, rightTrial] = await Promise.all(
    [left, right].map(({ name, trialNumber }) => loadTrial(suite, name, task, trialNumber)),
  );
  const leftGroups = groupSteps(leftTrial.attempts.at(-1) ?? []);
  const rightGroups = groupSteps(rightTrial.attempts.at(-1) ?? []);
  const rowCount = Math.max(leftGroups.length, rightGroups.length);
  const differences = Array.from({ length: rowCount }, (_, rowIndex) =>
    describeStepDifference(leftGroups[rowIndex]?.at(-1).step, rightGroups[rowIndex]?.at(-1).step),
  );
  const firstDifferenceIndex = differences.findIndex(Boolean);
  const renderRow = (difference, rowIndex) => {
    const isFirstDifference = rowIndex === firstDifferenceIndex;
    const isIdentical = firstDifferenceIndex < 0 || rowIndex < firstDifferenceIndex;
    return [
      isFirstDifference && h("p.difference-marker", { id: "first-difference" }, `First difference: ${difference}`),
      h(
        isIdentical ? "div.pair.identical" : "div.pair",
        renderStepGroup(task, left, leftGroups[rowIndex], isFirstDifference),
        renderStepGroup(task, right, rightGroups[rowIndex], isFirstDifference),
      ),
    ];
  };
  const columnHeaders = [
    renderColumnHeader(task, trialRefs, left, leftTrial, "of", "n"),
    renderColumnHeader(task, trialRefs, right, rightTrial, "versus", "m"),
  ];
  return {
    title: `${task.id}, side by side`,
    targetId: firstDifferenceIndex > 0 ? "first-difference" : null,
    resolvedQuery: { of: left.name, n: left.trialNumber, versus: right.name, m: right.trialNumber },
    content: [
      renderHeading(
        joinNodes([renderSuiteLink(suite), renderTaskLink(task.id), "Side by side"], " / "),
        task.title || task.id,
        h("p.page-summary", describeDivergence(rowCount, firstDifferenceIndex)),
      ),
      h("div.pairs", h("div.pair.pair-header", columnHeaders), differences.map(renderRow)),
    ],
  };
}

function describeDivergence(rowCount, firstDifferenceIndex) {
  if (rowCount === 0) return "Neither trial has a trace.";
  if (firstDifferenceIndex < 0) return "The two trials make the same calls and give the same answer.";
  return `The trials diverge after ${formatCount(firstDifferenceIndex, "identical step")}.`;
}

/** Return the pair of `trialRefs` that matches `query` and has the highest `scoreTrialPair`. */
function selectTrialPair(trialRefs, query) {
  const findCandidates = (name, trialNumber) => {
    const nameMatches = trialRefs.filter((trialRef) => !name || trialRef.name === name);
    const exactMatches = nameMatches.filter((trialRef) => trialRef.trialNumber === Number(trialNumber));
    return exactMatches.length ? exactMatches : nameMatches;
  };
  // Trying one left trial per outcome keeps the search linear in the number of trials.
  const leftCandidatesByOutcome = Map.groupBy(findCandidates(query.of, query.n), (trialRef) => trialRef.outcomeCode);
  const rightCandidates = findCandidates(query.versus, query.m);
  let bestPair = null;
  for (const [left] of leftCandidatesByOutcome.values()) {
    for (const right of rightCandidates) {
      if (!bestPair || scoreTrialPair(left, right) > scoreTrialPair(...bestPair)) bestPair = [left, right];
    }
  }
  return requireValue(bestPair, "such pair of trials");
}

/** Prefer, in this order: distinct trials, two completed trials, exactly one pass, and the same configuration. */
function scoreTrialPair(left, right) {
  let score = 0;
  if (left !== right) score += 8;
  if ([left, right].every(({ outcomeCode }) => COMPLETED_OUTCOME_CODES.includes(outcomeCode))) score += 4;
  if ((left.outcomeCode === "P") !== (right.outcomeCode === "P")) score += 2;
  if (left.name === right.name) score += 1;
  return score;
}

/** Split `steps` into groups of {step, eventIndex}: any intermediate messages, followed by one compared step. */
function groupSteps(steps) {
  const groups = [[]];
  for (const [eventIndex, step] of steps.entries()) {
    if (COMPARED_STEP_KINDS.includes(step.kind)) {
      groups.at(-1).push({ step, eventIndex });
      groups.push([]);
    } else if (step.kind === "intermediate" && !step.routine) {
      groups.at(-1).push({ step, eventIndex });
    }
  }
  return groups.filter((group) => group.length);
}

/** Name the first property in which two steps differ, or return null if they are equal. Either may be undefined. */
function describeStepDifference(left, right) {
  if (!left || !right) return "one trial has ended";
  if (left.kind !== right.kind) {
    return [left.kind, right.kind].includes("call") ? "only one trial calls a tool" : "the message's role";
  }
  if (left.title !== right.title) return "the tool";
  if (left.arguments !== right.arguments) return "the arguments";
  if (left.status === right.status && left.text === right.text && `${left.media}` === `${right.media}`) return null;
  return { call: "the result", user: "the user's message" }[left.kind] ?? "the agent's answer";
}

/** Render one cell of a row. `group` is undefined after the trial's last step. */
function renderStepGroup(task, trialRef, group, isFirstDifference) {
  const steps = group?.map(({ step, eventIndex }) => {
    const href = buildUrl("trial", { of: trialRef.name, task: task.id, n: trialRef.trialNumber, event: eventIndex });
    const isSelected = isFirstDifference && COMPARED_STEP_KINDS.includes(step.kind);
    return renderStep(step, { eventIndex, href, isSelected });
  });
  return h("div.pair-column", steps);
}

function renderColumnHeader(task, trialRefs, selectedRef, trial, nameParameter, numberParameter) {
  const names = [...new Set(trialRefs.map((trialRef) => trialRef.name))];
  const trialOptions = trialRefs
    .filter((trialRef) => trialRef.name === selectedRef.name)
    .map(({ trialNumber, outcomeCode }) => [`${trialNumber}`, `${trialNumber}: ${OUTCOMES[outcomeCode].label}`]);
  const query = { of: selectedRef.name, task: task.id, n: selectedRef.trialNumber };
  const failedCheckLinks = (trial.result.verdicts ?? [])
    .filter((verdict) => !verdict.passed)
    .slice(0, MAX_LISTED_FAILED_CHECKS)
    .map(({ check }) => renderLink("trial", { ...query, check }, `✕ ${check}`));
  return h(
    "div.pair-column",
    h(
      "div.controls",
      renderMenu("Configuration", nameParameter, names, selectedRef.name),
      renderMenu("Trial", numberParameter, trialOptions, `${selectedRef.trialNumber}`),
    ),
    renderNote(renderLink("trial", query, renderOutcomeBadge(trial)), " ", joinNodes(failedCheckLinks)),
  );
}
