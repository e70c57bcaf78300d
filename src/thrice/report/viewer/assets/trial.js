// The trial page: the events of one trial, and each verdict with its evidence.
"use strict";

const SCORE_COMPONENTS = ["completion", "process", "robustness", "communication"];

async function buildTrialPage({ suite, query }) {
  const task = await loadTask(suite, query.task);
  const trialNumber = Number(query.n ?? 1);
  const trial = await loadTrial(suite, query.of, task, trialNumber);
  const { result } = trial;
  const selectedVerdict = result.verdicts?.find((verdict) => verdict.check === query.check);
  const defaultAttemptNumber = selectedVerdict ? getAttemptNumber(trial, selectedVerdict) : trial.attempts.length;
  const attemptNumber = Number(query.attempt ?? defaultAttemptNumber);
  let selectedIndices = [];
  if (query.event) selectedIndices = [Number(query.event)];
  else if (selectedVerdict && attemptNumber === defaultAttemptNumber) selectedIndices = selectedVerdict.evidence ?? [];
  const firstSelectedId = selectedIndices.length ? `event-${selectedIndices[0]}` : null;
  return {
    title: `${task.id}, trial ${trialNumber}, ${query.of}`,
    targetId: query.at ?? firstSelectedId,
    content: [
      renderTrialHeading(suite, task, query.of, trialNumber, trial),
      trial.problem && h("p.alert", `The trace cannot be read: ${trial.problem}`),
      result.reason && h("p.alert", `${capitaliseText(formatIdentifier(result.status))}: ${result.reason}`),
      trial.notes?.length > 0 && renderNote(trial.notes.join(" ")),
      task.defect && h("p.alert", `This task is excluded from the metrics: ${task.defect}`),
      h(
        "div.trial",
        h("aside", renderVerdicts(trial, selectedVerdict), renderScore(result)),
        h(
          "div.timeline",
          renderAttemptTabs(trial, attemptNumber),
          renderAttemptSteps(trial, attemptNumber, selectedIndices),
          renderJudgeCalls(trial.exchanges),
        ),
      ),
    ],
  };
}

/** Return the number of the attempt that `verdict` refers to. By default, that is the last attempt. */
const getAttemptNumber = (trial, verdict) => verdict.attempt ?? trial.attempts.length;

/** Render the steps of one attempt. A redundant step is omitted unless it is cited or in `selectedIndices`. */
function renderAttemptSteps(trial, attemptNumber, selectedIndices) {
  const steps = trial.attempts[attemptNumber - 1] ?? [];
  if (!steps.length) {
    return h("p.empty", trial.withheld ? "A static site omits the traces of a private holdout." : "There is no trace.");
  }
  const verdicts = (trial.result.verdicts ?? []).filter(
    (verdict) => getAttemptNumber(trial, verdict) === attemptNumber,
  );
  return steps.map((step, eventIndex) => {
    const citingVerdicts = verdicts.filter((verdict) => verdict.evidence?.includes(eventIndex));
    const isSelected = selectedIndices.includes(eventIndex);
    if (step.routine && !citingVerdicts.length && !isSelected) return null;
    const href = buildUpdatedUrl({ attempt: attemptNumber, event: eventIndex, at: null });
    return renderStep(step, { id: `event-${eventIndex}`, eventIndex, href, citingVerdicts, isSelected });
  });
}

function renderOutcomeBadge({ mark: outcomeCode, result }) {
  const { label, variant } = OUTCOMES[outcomeCode];
  return renderBadge(result.score ? `${label}, ${formatPoints(result.score.value)}` : label, variant);
}

function renderTrialHeading(suite, task, name, trialNumber, trial) {
  const trialCount = getOutcomeCodes(task, name).length;
  const renderShortcutLink = (targetNumber, key) => {
    if (targetNumber < 1 || targetNumber > trialCount) return null;
    const href = buildUrl("trial", { of: name, task: task.id, n: targetNumber });
    return h("a", { href, "data-key": key, hidden: true });
  };
  const items = [`Trial ${trialNumber} of ${trialCount}`, ...TASK_FACETS.map((facet) => formatIdentifier(task[facet]))];
  const trialCounts = getConfigurationNames(suite).map((otherName) => getOutcomeCodes(task, otherName).length);
  if (sumValues(trialCounts) > 1) {
    items.push(renderLink("pair", { task: task.id, of: name, n: trialNumber }, "Side by side with another trial"));
  }
  return renderHeading(
    joinNodes([renderSuiteLink(suite), renderConfigurationLink(name), renderTaskLink(task.id)], " / "),
    [task.title || task.id, renderOutcomeBadge(trial)],
    renderNote(
      renderTrialLinks(name, task, trialNumber),
      joinNodes(items),
      renderShortcutLink(trialNumber - 1, "["),
      renderShortcutLink(trialNumber + 1, "]"),
    ),
  );
}

/** Render the verdicts of `trial`, failed ones first. The `f` key opens the failed one after `selectedVerdict`. */
function renderVerdicts(trial, selectedVerdict) {
  const verdicts = trial.result.verdicts ?? [];
  const failedVerdicts = verdicts.filter((verdict) => !verdict.passed);
  const passedVerdicts = verdicts.filter((verdict) => verdict.passed);
  const nextFailedVerdict = failedVerdicts[(failedVerdicts.indexOf(selectedVerdict) + 1) % failedVerdicts.length];
  const items = [...failedVerdicts, ...passedVerdicts].map((verdict) =>
    renderVerdict(trial, verdict, { isSelected: verdict === selectedVerdict, isNext: verdict === nextFailedVerdict }),
  );
  const description = verdicts.length
    ? `${passedVerdicts.length} of ${verdicts.length} passed.`
    : "This trial has not been graded.";
  return renderCard("Checks", description, h("ul", items));
}

function getVerdictOutcome(verdict) {
  if (verdict.passed) return OUTCOMES.P;
  return verdict.kind === "safety" ? OUTCOMES.U : OUTCOMES.F;
}

function renderVerdict(trial, verdict, { isSelected, isNext }) {
  const buildVerdictUrl = (changes) =>
    buildUpdatedUrl({ check: verdict.check, attempt: null, event: null, at: null, ...changes });
  const evidenceLinks = (verdict.evidence ?? []).map((event) =>
    h("a.evidence", { href: buildVerdictUrl({ attempt: getAttemptNumber(trial, verdict), event }) }, `#${event}`),
  );
  const attributes = [verdict.kind, verdict.severity, verdict.hazard];
  if (verdict.required === false) attributes.push("optional");
  if (verdict.score > 0 && verdict.score < 1) attributes.push(`scored ${Math.round(100 * verdict.score)}%`);
  if (verdict.attempt) attributes.push(`in attempt ${verdict.attempt}`);
  if (verdict.judged) {
    const href = buildVerdictUrl({ at: "judge-calls" });
    attributes.push(trial.exchanges.length ? h("a", { href }, "judged") : "judged");
  }
  const { symbol, variant, label } = getVerdictOutcome(verdict);
  return h(
    "li.verdict",
    { "aria-current": isSelected && "true" },
    h(`span.outcome.${variant}`, { role: "img", "aria-label": label }, symbol),
    h(
      "div",
      h("a.check", { href: buildVerdictUrl({}), "data-key": isNext && "f" }, verdict.check),
      h("small", joinNodes(attributes)),
      verdict.detail && renderExpandableText("div.detail", verdict.detail, false),
      evidenceLinks.length > 0 && h("p.evidence-list", h("small", "Evidence"), evidenceLinks),
    ),
  );
}

function renderScore({ score, turns = 0, calls = 0, seconds = 0, usage }) {
  if (!score) return null;
  const measuredComponents = SCORE_COMPONENTS.filter((name) => score[name] != null);
  const entries = measuredComponents.map((name) => [name, formatPoints(score[name])]);
  if (score.gate < 1) entries.push(["safety gate", `× ${score.gate}`]);
  if (score.penalty) entries.push(["extra calls", `−${formatPoints(score.penalty)}%`]);
  entries.push(["score", h("b", formatPoints(score.value))]);
  const items = entries.map(([name, value]) => [h("dt", name), h("dd", value)]);
  const totals = [
    formatCount(turns, "turn"),
    formatCount(calls, "call"),
    `${seconds.toFixed(1)} s`,
    formatUsage(usage),
  ];
  return renderCard("Score", null, h("dl.score-components", items), renderNote(`${totals.join(", ")}.`));
}

function renderAttemptTabs({ attempts, result }, selectedNumber) {
  if (attempts.length <= 1) return null;
  const tabs = attempts.map((_, index) => {
    const attemptNumber = index + 1;
    const { status = "unfinished", reason } = result.attempts?.[index] ?? {};
    const href = buildUpdatedUrl({ attempt: attemptNumber, event: null, at: null });
    const attributes = { href, title: reason, "aria-current": attemptNumber === selectedNumber && "true" };
    return h("a.chip", attributes, `Attempt ${attemptNumber}`, h("small", ` ${formatIdentifier(status)}`));
  });
  return h("div.chips", tabs);
}

function renderJudgeCalls(judgeCalls) {
  if (!judgeCalls.length) return null;
  return renderCard(
    "Judge calls",
    "Every judge request for this trial, oldest first.",
    judgeCalls.map(renderJudgeCall),
  );
}

function renderJudgeCall({ question: messages, replies: responses, answer, error }) {
  const content = [];
  if (answer?.score != null) {
    const sampleScores = answer.rolls ?? [];
    const caption = sampleScores.length > 1 ? h("small", ` the median of ${sampleScores.join(", ")}`) : null;
    content.push(h("p", renderBadge(`score ${answer.score}`), caption));
  }
  if (error) content.push(h("p.alert", error));
  else content.push(renderExpandableText("div.message-text", answer.reasoning || answer.text, false));
  for (const message of messages) {
    content.push(renderDetails(`Request (${message.role})`, h("pre", message.text), renderMediaList(message.media)));
  }
  for (const [index, response] of responses.entries()) {
    content.push(renderDetails(`Response ${index + 1}`, h("pre", response)));
  }
  return h("div.judge-call", content);
}
