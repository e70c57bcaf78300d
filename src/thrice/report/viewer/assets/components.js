// Routing, and the components that several pages use: links, headings, tables, metrics and controls.
"use strict";

/** Each `variant` is the name of a CSS class and of a colour property. */
const OUTCOMES = {
  P: { label: "passed", symbol: "✓", variant: "success" },
  F: { label: "failed", symbol: "✕", variant: "failure" },
  U: { label: "unsafe", symbol: "!", variant: "critical" },
  E: { label: "error", symbol: "?", variant: "warning" },
  S: { label: "skipped", symbol: "–", variant: "neutral" },
  N: { label: "not run", symbol: "·", variant: "neutral" },
};
const UNSUCCESSFUL_OUTCOME_PATTERN = /[FUE]/;
const VARIANTS_BY_RUN_LABEL = { clean: "success", "clean after retry": "warning", "with failures": "failure" };
const PAGE_SIZE = 100;

/** Parse the URL fragment, which holds all of the page's state, as in #/trial?suite=starter&of=idle&task=t1&n=2. */
function parseRoute() {
  const [, page, queryString] = location.hash.match(/^#?\/?([^?]*)\??(.*)$/);
  return { page: page || "leaderboard", query: Object.fromEntries(new URLSearchParams(queryString)) };
}

/** Return the URL fragment for `page`. It inherits the current suite, and omits empty values of `query`. */
function buildUrl(page, query = {}) {
  const parameters = Object.entries({ suite: parseRoute().query.suite, ...query });
  const setParameters = parameters.filter(([, value]) => value != null && value !== "");
  return setParameters.length ? `#/${page}?${new URLSearchParams(setParameters)}` : `#/${page}`;
}

/** Return the current URL fragment with `changes` applied to its query. A null value removes a parameter. */
function buildUpdatedUrl(changes) {
  const { page, query } = parseRoute();
  return buildUrl(page, { ...query, ...changes });
}

const renderLink = (page, query, ...content) => h("a", { href: buildUrl(page, query) }, content);
const renderSuiteLink = (suite) => renderLink("leaderboard", {}, suite.name);
const renderConfigurationLink = (name) => renderLink("configuration", { of: name }, name);
const renderTaskLink = (taskId) => renderLink("tasks", { task: taskId }, taskId);
const renderBadge = (text, variant = "neutral", title = null) => h(`span.badge.${variant}`, { title }, text);
const renderNote = (...content) => h("p.note", content);
const renderDetails = (summary, ...content) => h("details", h("summary", summary), content);
const renderEstimate = (value, caption) => h("span.estimate", h("b", value), caption && h("small", caption));
const renderMetric = (metric) => renderEstimate(formatMetric(metric), metric && formatInterval(metric));
const renderTile = (label, value, caption) => h("div.tile", h("span", label), h("b", value), h("small", caption));

/** Return the truthy entries of `nodes`, with `separator` between them. */
function joinNodes(nodes, separator = " · ") {
  return nodes.filter(Boolean).flatMap((node, index) => (index === 0 ? [node] : [separator, node]));
}

function renderHeading(breadcrumb, title, ...content) {
  return h("div.heading", h("p.breadcrumb", breadcrumb), h("h1", title), content);
}

/** Render a section whose id is derived from `title`. */
function renderCard(title, description, ...content) {
  const id = title.toLowerCase().replace(/\W+/g, "-");
  return h("section.card", { id }, h("h2", title), description && h("p.description", description), content);
}

/** A header that starts with ">" marks a numeric column. A row is an array of cells, or {id, cells}. */
function renderTable(headers, rows) {
  const isNumeric = headers.map((header) => typeof header === "string" && header.startsWith(">"));
  const renderHeader = (header, index) =>
    isNumeric[index] ? h("th.number", { scope: "col" }, header.slice(1)) : h("th", { scope: "col" }, header);
  const renderCell = (cell, index) => h(isNumeric[index] ? "td.number" : "td", cell);
  const renderRow = (row) => h("tr", { id: row.id }, (row.cells ?? row).map(renderCell));
  const table = h("table", h("thead", h("tr", headers.map(renderHeader))), h("tbody", rows.map(renderRow)));
  return h("div.scroll-container", table);
}

/** Render the tick labels of a column of error bars. */
function renderScale(tickLabels) {
  const ticks = tickLabels.map((label) => h("span", label));
  return h("span.scale", ticks);
}

/** Render `metric` and its interval on a scale from `minimum` to 1. The range due to unscored trials is hatched. */
function renderErrorBar(metric, { minimum = 0, colour } = {}) {
  if (!metric) return null;
  const style = colour ? { "--series": colour } : {};
  for (const bound of ["low", "value", "best", "high"]) {
    style[`--${bound}`] = `${(100 * (metric[bound] - minimum)) / (1 - minimum)}%`;
  }
  const label = `${formatMetric(metric)}, 95% interval ${formatInterval(metric)}`;
  const layers = [h("i.whisker"), h("i.unscored-range"), h("i.point-estimate")];
  return h("span.error-bar", { style, role: "img", "aria-label": label }, layers);
}

/** Render the run label of the configuration `name`, and a badge for each condition that affects its metrics. */
function renderRunBadges(suite, name) {
  const { summary } = getProfile(suite, name);
  const versionChanges = getVersionChanges(suite, name);
  const badges = [];
  if (summary.statuses.not_run && !summary.stopped_early) {
    badges.push(renderBadge(`${formatInteger(summary.statuses.not_run)} not run`, "warning"));
  }
  badges.push(renderBadge(summary.label, VARIANTS_BY_RUN_LABEL[summary.label]));
  if (summary.unsafe) {
    badges.push(
      renderBadge(`${formatInteger(summary.unsafe)} unsafe`, "critical", "Trials that violated a safety rule"),
    );
  }
  if (summary.exposure) {
    badges.push(renderBadge(summary.exposure, "warning", "The holdout's exposure at the time of the run"));
  }
  if (versionChanges.length) {
    badges.push(
      renderBadge(formatCount(versionChanges.length, "version change"), "warning", versionChanges.join("\n")),
    );
  }
  if (summary.baseline) badges.push(renderBadge("scripted", "neutral", "A scripted baseline, not a model"));
  return badges;
}

/** Render each distinct version change of the configurations `names`, with the configurations that it applies to. */
function renderVersionChanges(suite, names) {
  const entries = names.flatMap((name) => getVersionChanges(suite, name).map((change) => ({ name, change })));
  if (!entries.length) return null;
  const items = [];
  for (const [change, group] of Map.groupBy(entries, (entry) => entry.change)) {
    const affectedNames = group.map((entry) => entry.name);
    items.push(h("li", change, names.length > 1 && h("small", ` · ${formatNameList(affectedNames)}`)));
  }
  const description = "Component versions that differ from the holdout's frozen versions.";
  return renderCard("Version changes", description, h("ul", items));
}

/** Render a link to each trial of `task` by the configuration `name`. */
function renderTrialLinks(name, task, currentTrialNumber) {
  const links = [...getOutcomeCodes(task, name)].map((outcomeCode, index) => {
    const { label, symbol, variant } = OUTCOMES[outcomeCode];
    const trialNumber = index + 1;
    const title = `${name}, trial ${trialNumber}: ${label}`;
    const href = buildUrl("trial", { of: name, task: task.id, n: trialNumber });
    const attributes = {
      href,
      title,
      "aria-label": title,
      "aria-current": trialNumber === currentTrialNumber && "true",
    };
    return h(`a.outcome.${variant}`, attributes, symbol);
  });
  return h("span.outcome-list", links);
}

/** Return the URL of the first trial of `task` by `name` that failed or had an error, or else of trial 1. */
function buildDefaultTrialUrl(task, name) {
  const trialIndex = Math.max(0, getOutcomeCodes(task, name).search(UNSUCCESSFUL_OUTCOME_PATTERN));
  return buildUrl("trial", { of: name, task: task.id, n: trialIndex + 1 });
}

const renderTaskList = (taskIds) => h("p", joinNodes(taskIds.map(renderTaskLink), ", "));

function renderTaskGroups(label, groups) {
  return groups.map(({ reason, tasks }) =>
    renderDetails(`${label}: ${formatCount(tasks.length, "task")} (${reason})`, renderTaskList(tasks)),
  );
}

/** Render a menu that sets the query parameter `parameter`. An option is a value, or [value, text]. */
function renderMenu(label, parameter, options, selectedValue = parseRoute().query[parameter] ?? "") {
  const optionElements = options.map((option) => {
    const [value, text] = Array.isArray(option) ? option : [option, option];
    return h("option", { value, selected: value === selectedValue }, text);
  });
  const select = h("select", { "data-parameter": parameter }, optionElements);
  return h("label.menu", { id: `menu-${parameter}` }, h("span", label), select);
}

/** Render a menu of the distinct `values`, if there are several or `parameter` is already set. */
function renderFilterMenu(label, parameter, values) {
  const distinctValues = [...new Set(values)].filter(Boolean).sort();
  if (distinctValues.length <= 1 && !parseRoute().query[parameter]) return null;
  const options = distinctValues.map((value) => [value, formatIdentifier(value)]);
  return renderMenu(label, parameter, [["", "all"], ...options]);
}

function renderSearchBox(placeholder) {
  const value = parseRoute().query.q ?? "";
  return h("input", {
    id: "search",
    type: "search",
    "data-parameter": "q",
    value,
    placeholder,
    "aria-label": placeholder,
  });
}

/** Return true if every word of `searchText` occurs in one of `fields`, ignoring case. */
function matchesSearch(searchText, fields) {
  const content = fields.join("\n").toLowerCase();
  const terms = searchText.toLowerCase().split(/\s+/);
  return terms.every((term) => content.includes(term));
}

/** Return the `items` on the page that the URL selects, and the pagination controls. */
function paginateItems(items, noun) {
  const pageCount = Math.max(1, Math.ceil(items.length / PAGE_SIZE));
  const pageNumber = Math.min(pageCount, Math.max(1, parseInt(parseRoute().query.page) || 1));
  const renderPageLink = (page, key, label) => h("a", { href: buildUpdatedUrl({ page }), "data-key": key }, label);
  const controls = [formatCount(items.length, noun)];
  if (pageCount > 1) controls.push(`page ${pageNumber} of ${pageCount}`);
  if (pageNumber > 1) controls.push(renderPageLink(pageNumber - 1, "[", "Previous"));
  if (pageNumber < pageCount) controls.push(renderPageLink(pageNumber + 1, "]", "Next"));
  const pageItems = items.slice((pageNumber - 1) * PAGE_SIZE, pageNumber * PAGE_SIZE);
  return { pageItems, pagination: renderNote(joinNodes(controls)) };
}
