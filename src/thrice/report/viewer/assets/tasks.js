// The tasks page: every trial by task and configuration, with search and filters.
"use strict";

const TASK_FACETS = ["dimension", "difficulty", "category", "language"];
/** Each pattern is matched against the outcome codes of one task's trials by one configuration. */
const OUTCOME_FILTERS = new Map([
  ["failed", /[FU]/],
  ["flaky", /P.*[FU]|[FU].*P/],
  ["unsafe", /U/],
  ["unscored", /[ESN]/],
]);

async function buildTasksPage({ suite, query }) {
  const names = getConfigurationNames(suite).filter((name) => !query.of || name === query.of);
  const allTasks = await loadTasks(suite);
  const tasks = allTasks.filter((task) => matchesTaskFilters(task, names, query));
  const heatMap = tasks.length > 1 ? renderHeatMap(names, () => tasks) : null;
  return {
    title: `Tasks of ${suite.name}`,
    content: [
      renderHeading(renderSuiteLink(suite), "Tasks"),
      renderTaskControls(suite, allTasks, query),
      heatMap && h("section.card", { id: "overview" }, heatMap),
      renderTaskMatrix(tasks, names),
    ],
  };
}

function renderTaskControls(suite, tasks, query) {
  const stages = suite.profiles.flatMap((profile) => profile.priorities.map((priority) => priority.stage));
  const hasFilter = Object.keys(query).some((parameter) => parameter !== "suite" && parameter !== "page");
  const renderFacetMenu = (facet) => {
    const values = tasks.map((task) => task[facet]);
    return renderFilterMenu(capitaliseText(facet), facet, values);
  };
  return h(
    "div.controls",
    renderSearchBox("Search tasks and failed checks"),
    renderFilterMenu("Configuration", "of", getConfigurationNames(suite)),
    renderMenu("Trials", "show", [["", "all"], ...OUTCOME_FILTERS.keys()]),
    renderFilterMenu("Failed at", "stage", stages),
    TASK_FACETS.map(renderFacetMenu),
    hasFilter && renderLink("tasks", {}, "Clear"),
  );
}

/** Return true if `task`, with its results for the configurations `names`, satisfies every filter in `query`. */
function matchesTaskFilters(task, names, query) {
  if (query.task && task.id !== query.task) return false;
  if (TASK_FACETS.some((facet) => query[facet] && task[facet] !== query[facet])) return false;
  const cells = names.map((name) => task.cellsByName.get(name)).filter(Boolean);
  const outcomePattern = OUTCOME_FILTERS.get(query.show) ?? /./;
  const matchesCell = (cell) => outcomePattern.test(cell.marks) && (!query.stage || cell.stages?.includes(query.stage));
  if (!cells.some(matchesCell)) return false;
  if (!query.q) return true;
  const facetValues = TASK_FACETS.map((facet) => task[facet]);
  const failedChecks = cells.flatMap((cell) => cell.checks ?? []);
  return matchesSearch(query.q, [task.id, task.title, ...facetValues, ...failedChecks]);
}

function renderTaskMatrix(tasks, names) {
  const { pageItems, pagination } = paginateItems(tasks, "task");
  const rows = pageItems.map((task) => buildTaskRow(task, names));
  const table = rows.length
    ? renderTable(["Task", ...names.map(renderConfigurationLink)], rows)
    : h("p.empty", "No task matches.");
  const legendItems = Object.values(OUTCOMES).map(({ label, symbol, variant }) =>
    h("span", h(`span.outcome.${variant}`, symbol), label),
  );
  return h("section.card.matrix", table, h("div.table-footer", pagination, h("p.legend", legendItems)));
}

function buildTaskRow(task, names) {
  const linkedName =
    names.find((name) => UNSUCCESSFUL_OUTCOME_PATTERN.test(getOutcomeCodes(task, name))) ??
    names.find((name) => task.cellsByName.get(name));
  const taskCell = [
    h("a", { href: buildDefaultTrialUrl(task, linkedName) }, task.id),
    task.defect && renderBadge("defective", "warning", task.defect),
    h("small", joinNodes([task.title, task.difficulty])),
  ];
  const renderResultCell = (name) => {
    const cell = task.cellsByName.get(name);
    if (!cell) return null;
    const captionItems = [formatPoints(cell.score)];
    if (names.length === 1 && cell.checks) captionItems.push(formatNameList(cell.checks));
    return [renderTrialLinks(name, task), h("small", joinNodes(captionItems))];
  };
  return { id: `task-${task.key}`, cells: [taskCell, ...names.map(renderResultCell)] };
}
