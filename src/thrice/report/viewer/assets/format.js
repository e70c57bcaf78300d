// Formats numbers and lists as the terminal report does.
"use strict";

const MISSING_VALUE = "–";
const HASH_PREFIX_CHARS = 12;

const formatInteger = (number) => number.toLocaleString("en");
const formatCount = (count, noun) => `${formatInteger(count)} ${noun}${count === 1 ? "" : "s"}`;
/** Format `fraction` as a number out of 100. */
const formatPoints = (fraction) => (fraction == null ? MISSING_VALUE : (100 * fraction).toFixed(1));
const formatRange = (first, last) => (first === last ? `${first}` : `${first} to ${last}`);
const formatInterval = (metric, formatBound = formatPoints) =>
  `[${formatBound(metric.low)}, ${formatBound(metric.high)}]`;
const formatCost = (costUsd) => (costUsd == null ? "unknown" : `$${formatQuantity(costUsd)}`);
const formatIdentifier = (identifier) => identifier.replaceAll("_", " ");
const formatMetricName = (metricName, k) => metricName.replace(/k$/, k);
const capitaliseText = (text) => text[0].toUpperCase() + text.slice(1);
const sumValues = (values) => values.reduce((total, value) => total + value, 0);

/** Format the value of `metric`, which is a range if some trials are unscored. */
function formatMetric(metric) {
  return metric ? formatRange(formatPoints(metric.value), formatPoints(metric.best)) : MISSING_VALUE;
}

function formatQuantity(amount) {
  return amount.toLocaleString("en", amount < 100 ? { maximumSignificantDigits: 3 } : { maximumFractionDigits: 0 });
}

/** Format `difference` as signed percentage points. A value that rounds to zero has a plus sign. */
function formatSignedPoints(difference) {
  const magnitude = formatPoints(Math.abs(difference));
  const sign = difference < 0 && Number(magnitude) > 0 ? "−" : "+";
  return sign + magnitude;
}

/** Join the first `limit` of `names` and count the others. A single remaining name is listed too. */
function formatNameList(names, limit = 3) {
  if (names.length <= limit + 1) return names.join(", ");
  return `${names.slice(0, limit).join(", ")} and ${formatInteger(names.length - limit)} more`;
}

function formatSetting(name, value) {
  if (value == null) return "unset";
  const text = typeof value === "string" ? value : JSON.stringify(value);
  return /(hash|digest)$/.test(name) ? text.slice(0, HASH_PREFIX_CHARS) : text;
}

function formatUsage({ input = 0, output = 0, cost = 0, estimated = false } = {}) {
  return `${estimated ? "about " : ""}${formatCount(input + output, "token")}, cost ${formatCost(cost)}`;
}
