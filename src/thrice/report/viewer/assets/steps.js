// Renders the events of a trace: messages, tool calls, media and diffs.
"use strict";

const MAX_COLLAPSED_CHARS = 1200;
const MAX_COLLAPSED_LINES = 14;
/** Text is collapsed only if that hides at least this many characters. */
const MIN_HIDDEN_CHARS = 90;
const RESULT_PREVIEW_CHARS = 360;
const MAX_EXPANDED_DIFF_LINES = 40;
const MIN_ERROR_STATUS = 400;
const DIFF_CLASSES_BY_PREFIX = { "+": "added", "-": "removed", "@": "hunk-separator", " ": "unchanged" };
const VARIANTS_BY_OPERATION = { created: "success", deleted: "failure" };

/** `citingVerdicts` are the verdicts that cite `step` as evidence. `isSelected` expands and highlights the step. */
function renderStep(step, { id, eventIndex, href, citingVerdicts = [], isSelected = false }) {
  const eventTitle = `Event ${eventIndex}, at ${(step.at ?? 0).toFixed(2)} s`;
  const header = [
    h("b.title", step.title),
    step.status >= MIN_ERROR_STATUS && renderBadge(`error ${step.status}`, "failure"),
    step.fault && renderBadge(`injected: ${step.fault}`, "warning"),
    citingVerdicts.map(renderEvidenceBadge),
    h("small", joinNodes(step.facts ?? [])),
    h("a.event-index", { href, title: eventTitle }, `#${eventIndex}`),
  ];
  const attachments = [
    renderMediaList(step.media),
    step.diffs?.map(renderDiff),
    step.folds?.map(([title, text]) => renderDetails(title, h("pre", text))),
  ];
  const attributes = { id, tabindex: -1, "data-focus-stop": true, "aria-current": isSelected && "true" };
  const selector = `article.step.${step.kind}`;
  if (step.kind === "note" || step.kind === "system") {
    const content = [h("summary.step-header", header), step.text && h("pre", step.text), attachments];
    return h(selector, attributes, h("details", { open: isSelected }, content));
  }
  return h(selector, attributes, h("div.step-header", header), renderStepBody(step, isSelected), attachments);
}

function renderEvidenceBadge(verdict) {
  const { symbol, variant } = verdict.passed ? OUTCOMES.P : OUTCOMES.F;
  return renderBadge(`${symbol} ${verdict.check}`, variant, "Evidence for this check");
}

function renderStepBody({ kind, arguments: callArguments, text = "", diffs }, isSelected) {
  if (kind !== "call") return text ? renderExpandableText("div.message-text", text, isSelected) : null;
  const preview = text.slice(0, RESULT_PREVIEW_CHARS).replace(/\s+/g, " ");
  const summary = h("summary", h("span", "Result"), h("code", preview || "(empty)"));
  return [
    callArguments && renderExpandableText("pre", callArguments, isSelected),
    h("details.result", { open: isSelected && !diffs }, summary, h("pre", text)),
  ];
}

/** Render `text` in an element that matches `selector`. Long text is collapsed to its start unless `open` is set. */
function renderExpandableText(selector, text, open) {
  const preview = text.slice(0, MAX_COLLAPSED_CHARS).split("\n", MAX_COLLAPSED_LINES).join("\n");
  if (text.length - preview.length < MIN_HIDDEN_CHARS) return h(selector, text);
  const summary = h(
    "summary",
    h(selector, `${preview}…`),
    h("span.expand-label", `Show all ${formatCount(text.length, "character")}`),
    h("span.collapse-label", "Show less"),
  );
  return h("details.expandable", { open }, summary, h(selector, text));
}

/** The server chooses the suffix of `src`, and uses `.bin` for every type that could contain a script. */
function renderMedia(src, name = "attachment") {
  if (/\.(png|jpg|gif|webp)$/.test(src)) return h("a", { href: src, target: "_blank" }, h("img", { src, alt: name }));
  if (/\.(mp4|webm)$/.test(src)) return h("video", { src, controls: true, preload: "metadata" });
  if (/\.bin$/.test(src)) return h("a", { href: src, download: name }, `Download ${name}`);
  return h("audio", { src, controls: true, preload: "metadata" });
}

function renderMediaList(urls) {
  if (!urls?.length) return null;
  const elements = urls.map((url) => renderMedia(url));
  return h("div.media", elements);
}

function renderDiff({ name, how: operation, lines = [], note, before, after }) {
  const versions = Object.entries({ before, after }).filter(([, url]) => url);
  const isMedia = versions.some(([, url]) => !url.endsWith(".bin"));
  const summary = [renderBadge(operation, VARIANTS_BY_OPERATION[operation]), h("code", name)];
  const body = [lines.length > 0 && h("pre", lines.map(renderDiffLine)), note && renderNote(note)];
  if (isMedia) {
    const figures = versions.map(([label, url]) => h("figure", renderMedia(url, name), h("figcaption", label)));
    body.push(h("div.media", figures));
  } else if (versions.length) {
    const fileName = name.split("/").at(-1);
    const links = versions.map(([label, href]) => h("a", { href, download: fileName, title: "Download" }, label));
    summary.push(h("small", "download ", joinNodes(links)));
  }
  return h("details.diff", { open: lines.length <= MAX_EXPANDED_DIFF_LINES }, h("summary", summary), body);
}

function renderDiffLine(line) {
  const prefix = line[0];
  return h(`span.${DIFF_CLASSES_BY_PREFIX[prefix]}`, prefix === "@" ? "⋯" : `${prefix} ${line.slice(1)}`);
}
