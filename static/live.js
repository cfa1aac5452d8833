// Keeps a page up to date. A redraw never loses ticks, focus, scroll, open folds or typed text.
import { secondsSince, showTimes } from "./clock.js";
import { remember, restore } from "./viewstate.js";

const BUSY = 250, VISIBLE = 1000, HIDDEN = 15000; // milliseconds between polls
const HURRY_FOR = 20000;
const live = document.getElementById("live");
const away = document.getElementById("portal-away");
let timer, kept, busySince, synced, pointerDown = false;

localStorage.setItem("private path", document.documentElement.dataset.privatePath);
document.cookie = `zone=${Intl.DateTimeFormat().resolvedOptions().timeZone}; path=${document.documentElement.dataset.privatePath}; samesite=lax`;

export function redraw() {
  live.dataset.version = "";
  htmx.trigger(live, "poll");
}

function schedule() {
  clearTimeout(timer);
  if (live.querySelector("[data-final]")) return;
  busySince = live.querySelector("[data-busy]") ? busySince ?? Date.now() : null;
  const hurry = busySince && Date.now() - busySince < HURRY_FOR;
  timer = setTimeout(() => htmx.trigger(live, "poll"), document.hidden ? HIDDEN : hurry ? BUSY : Number(live.dataset.every) || VISIBLE);
}

function showAges(header) {
  for (const [cluster, time] of (header ?? "").split(",").map((pair) => pair.split("="))) {
    const seconds = Math.max(0, Math.round(secondsSince(time)));
    const age = document.querySelector(`[data-synced="${cluster}"]`);
    if (!age) continue;
    const [count, unit] = seconds < 90 ? [seconds, "s"] : seconds < 5400 ? [seconds / 60, "min"] : [seconds / 3600, "h"];
    age.textContent = seconds < 5 ? "just now" : `${Math.round(count)} ${unit} ago`;
    age.title = new Date(time).toLocaleString();
  }
}

function showTitle() {
  const title = live.querySelector("[data-title]")?.dataset.title;
  if (title) document.title = `${title} · whyqueued`;
}

function inUse() {
  const selection = getSelection();
  return pointerDown || (!selection.isCollapsed && live.contains(selection.anchorNode));
}

if (live) {
  const on = (name, handle) => live.addEventListener(name, (event) => event.target === live && handle(event.detail));
  on("htmx:configRequest", ({ headers }) => {
    headers["X-Version"] = live.dataset.version;
    if (document.hidden) headers["X-Hidden"] = "1";
  });
  on("htmx:beforeSwap", (detail) => {
    if (!detail.shouldSwap) return;
    detail.shouldSwap = !inUse();
    if (!detail.shouldSwap) return;
    live.dataset.version = detail.xhr.getResponseHeader("X-Version");
    kept = remember(live);
  });
  on("htmx:afterSwap", () => {
    restore(live, kept);
    showTitle();
  });
  on("htmx:afterRequest", ({ xhr, successful }) => {
    if (successful) away.hidden = true;
    if (xhr.status === 204) live.dataset.version = xhr.getResponseHeader("X-Version") ?? live.dataset.version;
    showTimes(xhr.getResponseHeader("Date"));
    // A redraw that was put off names no sync, and what the page shows goes on ageing.
    synced = xhr.getResponseHeader("X-Synced") ?? synced;
    showAges(synced);
    schedule();
  });
  on("htmx:sendError", () => (away.hidden = false));
  on("htmx:responseError", () => (away.hidden = false));
  addEventListener("pointerdown", () => (pointerDown = true));
  for (const name of ["pointerup", "pointercancel", "contextmenu", "blur"]) addEventListener(name, () => (pointerDown = false));
  addEventListener("visibilitychange", () => document.hidden || htmx.trigger(live, "poll"));
  showTitle();
  schedule();
  // The rows came first, and their counts follow.
  if (live.dataset.version === "provisional") addEventListener("load", redraw);
}
restore(document.body, remember(document.createElement("div")));
