// Draws the page that the address names, and keeps it up to date while a run goes.
"use strict";

const POLL_MS = 2000;
/** Each takes {index, suite, query} and gives {title, content}; `target` names an element to scroll to. */
const PAGES = new Map([
  ["leaderboard", leaderboardPage],
  ["configuration", configurationPage],
  ["tasks", tasksPage],
  ["compare", comparePage],
  ["trial", trialPage],
  ["pair", pairPage],
  ["audit", auditPage],
]);
const main = document.querySelector("main");
const scrolls = new Map();
let shown = {};
let renders = 0;

async function build() {
  const { page, query } = route();
  let index, suite;
  try {
    index = await load("index");
    suite = index.suites.find((each) => !query.suite || each.name === query.suite);
    const name = page === "leaderboard" && !index.suites.length && index.audited ? "audit" : page;
    if (name !== "audit") found(suite, query.suite ? `suite “${query.suite}”` : "run");
    return { index, suite, name, ...(await found(PAGES.get(name), `page “${name}”`)({ index, suite, query })) };
  } catch (error) {
    const back = link("leaderboard", { suite: null }, "Back to the first page");
    return {
      index,
      suite,
      title: "Not found",
      content: heading("", "Nothing to show", h("p.lede", error.message), note(back)),
    };
  }
}

function navigation({ index, suite, name }) {
  const tab = (page, text) =>
    h("a", { href: address(page), "data-key": page[0], "aria-current": page === name && "page" }, text);
  return h(
    "nav",
    suite && [
      tab("leaderboard", "Leaderboard"),
      tab("tasks", "Tasks"),
      suite.keys.length > 1 && tab("compare", "Compare"),
    ],
    index?.audited && tab("audit", "Audit"),
    index?.suites.length > 1 &&
      menu(
        "Suite",
        "suite",
        index.suites.map((each) => each.name),
        suite?.name,
      ),
  );
}

/** A page with the same title is updated in place. `reveal` scrolls to its target, or to `scroll` if that is given. */
async function render({ reveal = false, scroll } = {}) {
  const turn = ++renders;
  inUse.clear();
  const page = await build();
  if (turn !== renders) return;
  const made =
    page.index && h("footer", joined([`Made with Thrice ${page.index.version}`, page.index.runs.join(", ")]));
  const fresh = h("main", page.content, made);
  morphChildren(document.querySelector("nav"), navigation(page));
  if (page.title === shown.title) morphChildren(main, fresh);
  else {
    forgetCharts();
    main.replaceChildren(...fresh.childNodes);
    scrollTo(0, 0);
  }
  shown = page;
  document.title = `${page.title} · Thrice`;
  if (scroll != null) scrollTo(0, scroll);
  else if (reveal && page.target) revealTarget(document.getElementById(page.target));
  requestAnimationFrame(() => setTimeout(drawCharts));
}

async function revealTarget(element) {
  const turn = renders;
  element?.scrollIntoView();
  element?.focus({ preventScroll: true });
  // Images above it take up room only once they have loaded.
  await Promise.allSettled([...main.querySelectorAll("img")].map((image) => image.decode()));
  if (turn === renders) element?.scrollIntoView();
}

/** Entries of the history that were seen before are marked, so that Back returns to the same place on the page. */
function navigated({ oldURL }) {
  scrolls.set(oldURL, scrollY);
  const scroll = history.state?.seen ? scrolls.get(location.href) : undefined;
  history.replaceState({ seen: true }, "");
  return render({ reveal: true, scroll });
}

async function follow() {
  const status = document.getElementById("connection");
  try {
    if (!document.hidden && ((await refreshDocuments()) || !shown.name)) await render();
    Object.assign(status, { className: "live", textContent: "Live", title: "The page follows the run's folder" });
  } catch (error) {
    Object.assign(status, { className: "lost", textContent: "Not updating", title: error.message });
  }
  setTimeout(follow, POLL_MS);
}

history.scrollRestoration = "manual";
addEventListener("hashchange", navigated);
addEventListener("themechange", drawCharts);
navigated({}).then(() => LIVE && follow());
