// Loads the JSON documents of the pages: fetched from `thrice view`, or loaded as scripts in a static site.
"use strict";

const IS_LIVE = document.documentElement.dataset.mode === "live";
const HTTP_NOT_MODIFIED = 304;
const documentCache = new Map();
const etagsByDocumentName = new Map();
const registeredJsonByName = new Map();
/** The names of the documents that the current page has requested. */
const activeDocumentNames = new Set();

/** Return a promise of the document `name`. A failed load is not cached. */
function loadDocument(name) {
  activeDocumentNames.add(name);
  if (!documentCache.has(name)) {
    const promise = IS_LIVE ? fetchDocument(name) : loadStaticDocument(name);
    documentCache.set(name, promise);
    promise.catch(() => documentCache.delete(name));
  }
  return documentCache.get(name);
}

/** Fetch the document `name`. Resolve to null if its ETag is still `cachedEtag`. */
async function fetchDocument(name, cachedEtag) {
  const headers = cachedEtag ? { "If-None-Match": cachedEtag } : {};
  const response = await fetch(`data/${name}`, { cache: "no-store", headers });
  if (response.status === HTTP_NOT_MODIFIED) return null;
  if (!response.ok) throw new Error(await response.text());
  const content = await response.json();
  etagsByDocumentName.set(name, response.headers.get("ETag"));
  return content;
}

async function loadStaticDocument(name) {
  await loadScript(`data/${name}.js`);
  return JSON.parse(registeredJsonByName.get(name));
}

/** Each data file of a static site consists of one call to this function. */
function registerDocument(name, json) {
  registeredJsonByName.set(name, json);
}

function loadScript(src) {
  return new Promise((resolve, reject) => {
    const script = document.head.appendChild(h("script", { src }));
    script.onload = resolve;
    script.onerror = () => reject(new Error(`${src} is missing from this site.`));
  });
}

/** Fetch the active documents again and evict the others from the cache. Resolve to true if any has changed. */
async function refreshDocuments() {
  for (const name of documentCache.keys()) {
    if (!activeDocumentNames.has(name)) documentCache.delete(name);
  }
  let hasChanged = false;
  for (const name of [...documentCache.keys()]) {
    const content = await fetchDocument(name, etagsByDocumentName.get(name));
    if (content) {
      documentCache.set(name, Promise.resolve(content));
      hasChanged = true;
    }
  }
  return hasChanged;
}

/** Return `value`. If it is null or undefined, throw an error that names `description`. */
function requireValue(value, description) {
  if (value == null) throw new Error(`There is no ${description} in this report.`);
  return value;
}

const getConfigurationKey = (suite, name) => requireValue(new Map(suite.keys).get(name), `configuration “${name}”`);
const getConfigurationNames = (suite) => suite.keys.map(([name]) => name);
const getProfile = (suite, name) => suite.profiles.find((profile) => profile.summary.name === name);
/** Return the descriptions of the component versions that differ from a holdout's frozen versions. */
const getVersionChanges = (suite, name) => getProfile(suite, name).summary.version_changes;
/** Return one key of `OUTCOMES` per trial of `task` by the configuration `name`, as a string. */
const getOutcomeCodes = (task, name) => task.cellsByName.get(name)?.marks ?? "";

/** Load the tasks of `suite`, and give each a `cellsByName` map from configuration name to matrix cell. */
async function loadTasks(suite) {
  const matrix = await loadDocument(`tasks/${suite.key}`);
  for (const task of matrix.tasks) {
    task.cellsByName ??= new Map(matrix.names.map((name, index) => [name, task.cells[index]]));
  }
  return matrix.tasks;
}

async function loadTask(suite, taskId) {
  const tasks = await loadTasks(suite);
  const task = tasks.find(({ id }) => id === taskId);
  return requireValue(task, `task “${taskId}”`);
}

function loadTrial(suite, name, task, trialNumber) {
  const configurationKey = getConfigurationKey(suite, name);
  requireValue(getOutcomeCodes(task, name)[trialNumber - 1], `trial ${trialNumber} of “${task.id}” by “${name}”`);
  return loadDocument(`trial/${configurationKey}/${task.key}-${trialNumber}`);
}
