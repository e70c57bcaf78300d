// Event handlers for menus, the search box and the keyboard. They listen on the document, which outlives each render.
"use strict";

const FOCUS_STOP_SELECTOR = "main [data-focus-stop], main tbody td:first-child > a, main .configuration-label a";
const SHORTCUT_ACTIONS = {
  "/": focusSearchBox,
  "?": showShortcuts,
  d: toggleTheme,
  j: () => moveFocus(1),
  k: () => moveFocus(-1),
};

/** Copy the value of a control with a `data-parameter` attribute to that query parameter of the URL. */
function handleControlInput({ target, isComposing }) {
  const parameter = target.dataset.parameter;
  if (!parameter || isComposing) return;
  const { page, query } = parseRoute();
  if (parameter === "suite") {
    location.hash = buildUrl(["tasks", "compare"].includes(page) ? page : "leaderboard", { suite: target.value });
    return;
  }
  const isSearch = parameter === "q";
  const url = buildUpdatedUrl({
    ...currentPage.resolvedQuery,
    page: null,
    task: isSearch ? null : query.task,
    [parameter]: target.value,
  });
  history.replaceState(history.state, "", url);
  renderPage({ scrollToTarget: !isSearch });
}

/** Move the focus by `offset` rows or steps. If none has the focus, focus the first visible one. */
function moveFocus(offset) {
  const elements = [...document.querySelectorAll(FOCUS_STOP_SELECTOR)];
  const focusedIndex = elements.findLastIndex((element) => element.contains(document.activeElement));
  if (focusedIndex < 0) elements.find((element) => element.getBoundingClientRect().top > 0)?.focus();
  else elements[focusedIndex + offset]?.focus();
}

async function focusSearchBox() {
  if (!document.getElementById("search")) {
    history.pushState(null, "", buildUrl("tasks"));
    await renderPage();
  }
  document.getElementById("search")?.focus();
}

function showShortcuts() {
  document.getElementById("shortcuts").showModal();
}

/** A link to the current URL fires no `hashchange` event, but must still scroll to its target. */
function handleClick({ target }) {
  if (target.closest("a")?.href === location.href) renderPage({ scrollToTarget: true });
}

/** Follow the link whose `data-key` attribute is the pressed key, or else run the key's action. */
function handleKeyDown(event) {
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  if (event.target.matches("input, select")) {
    if (event.key === "Escape") event.target.blur();
    return;
  }
  const link = [...document.querySelectorAll("[data-key]")].find((element) => element.dataset.key === event.key);
  const action = link ? () => link.click() : SHORTCUT_ACTIONS[event.key];
  if (!action) return;
  event.preventDefault();
  action();
}

document.addEventListener("input", handleControlInput);
document.addEventListener("compositionend", handleControlInput);
document.addEventListener("click", handleClick);
document.addEventListener("keydown", handleKeyDown);
document.getElementById("theme").addEventListener("click", toggleTheme);
document.getElementById("show-shortcuts").addEventListener("click", showShortcuts);
