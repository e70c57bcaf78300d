// Applies the light or dark theme. This script runs before the first paint, so that the page does not flash.
"use strict";

const THEME_STORAGE_KEY = "thrice-theme";
const darkSchemeQuery = matchMedia("(prefers-color-scheme: dark)");

/** Store and apply `theme`. Without an argument, apply the stored theme, or else the system's. */
function applyTheme(theme) {
  try {
    if (theme) localStorage.setItem(THEME_STORAGE_KEY, theme);
    theme = localStorage.getItem(THEME_STORAGE_KEY);
  } catch {
    // If localStorage is blocked, `theme` applies until the page is reloaded.
  }
  document.documentElement.dataset.theme = theme ?? (darkSchemeQuery.matches ? "dark" : "light");
  dispatchEvent(new Event("themechange"));
}

function toggleTheme() {
  applyTheme(document.documentElement.dataset.theme === "dark" ? "light" : "dark");
}

darkSchemeQuery.addEventListener("change", () => applyTheme());
applyTheme();
