// Moves a page's times on, so that the server need not draw it again for them. The words are those of `when` and `rows`.
const MINUTE = 60, HOUR = 3600, DAY = 86400;
let skew = 0; // of this machine's clock, in milliseconds

function relative(seconds) {
  const span = Math.abs(seconds);
  if (span < MINUTE) return "just now";
  const [unit, noun] = span >= 1.5 * DAY ? [DAY, "days"] : span >= 1.5 * HOUR ? [HOUR, "hours"] : [MINUTE, "min"];
  const words = `${Math.round(span / unit).toLocaleString("en")} ${noun}`;
  return seconds > 0 ? `${words} ago` : `in ${words}`;
}

function brief(seconds) {
  if (seconds < MINUTE) return `${Math.floor(seconds)}s`;
  const parts = [[seconds / DAY, "d"], [(seconds % DAY) / HOUR, "h"], [(seconds % HOUR) / MINUTE, "m"]].map(([count, unit]) => count >= 1 && Math.floor(count).toLocaleString("en") + unit);
  return parts.slice(parts.findIndex(Boolean)).slice(0, 2).filter(Boolean).join(" ");
}

export function secondsSince(moment) {
  return (Date.now() - skew - Date.parse(moment)) / 1000;
}

// `serverTime` is a Date header.
export function showTimes(serverTime) {
  if (serverTime) skew = Date.now() - Date.parse(serverTime);
  const say = (element, words) => element.textContent === words || (element.textContent = words);
  for (const time of document.querySelectorAll("time[datetime]")) say(time, relative(secondsSince(time.dateTime)));
  for (const ran of document.querySelectorAll("[data-since]")) say(ran, brief(Math.max(0, secondsSince(ran.dataset.since))));
}
