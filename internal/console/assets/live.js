// Keeps a page current, and never moves what a person may be about to use: a card
// that is over keeps its place, a new one joins at the end, and the rest waits.

const title = document.title;
const toast = document.getElementById("toast");

function tell(words, act = () => location.reload()) {
  const button = Object.assign(document.createElement("button"), { type: "button", textContent: words });
  button.addEventListener("click", () => {
    toast.replaceChildren();
    act();
  });
  toast.replaceChildren(button);
  return button;
}

const exact = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "medium" });
const clock = new Intl.DateTimeFormat(undefined, { timeStyle: "medium" });

function relative(date) {
  const minutes = (Date.now() - date) / 60000;
  const size = Math.round(Math.abs(minutes));
  if (Math.abs(minutes) < 1) return "just now";
  const words = size < 60 ? `${size} min` : size < 2880 ? `${Math.round(size / 60)} h` : `${Math.round(size / 1440)} days`;
  return minutes > 0 ? `${words} ago` : `in ${words}`;
}

function showTimes(root, which = "time") {
  for (const time of root.querySelectorAll(which)) {
    const date = new Date(time.dateTime);
    const today = date.toDateString() === new Date().toDateString();
    time.title = exact.format(date);
    time.textContent = time.matches(".ago") ? relative(date) : today ? clock.format(date) : time.title;
  }
}

/** Adds a card whose buttons wake a moment later, so that a click meant for something else misses. */
function add(list, item) {
  list.append(item);
  if (!item.matches(".card")) return;
  item.classList.add("fresh");
  item.inert = true;
  setTimeout(() => (item.inert = false), 800);
  if (item.getBoundingClientRect().top < innerHeight - 80) return;
  const notice = tell("Something new waits below", () => item.scrollIntoView({ block: "center" }));
  new IntersectionObserver(([seen]) => seen.isIntersecting && notice.remove()).observe(item);
}

function merge(list, fresh) {
  const byKey = (parent) => new Map([...parent.querySelectorAll(":scope > [data-key]")].map((item) => [item.dataset.key, item]));
  const [shown, now] = [byKey(list), byKey(fresh)];
  // A full page of newer ones can push out a card that still waits.
  const partial = fresh.matches("[data-partial]");
  for (const [key, item] of shown) {
    const line = item.querySelector("[data-follow]");
    if (!now.has(key) && !partial) item.dispatchEvent(new Event("gone", { bubbles: true }));
    else if (line && now.has(key)) line.textContent = now.get(key).querySelector("[data-follow]").textContent;
  }
  for (const [key, item] of now) {
    if (shown.has(key) || list.matches("[data-alone]") || item.matches("[data-passing]")) continue;
    if (list.children.length > 200) return tell("More has come. Reload");
    add(list, item);
  }
}

/** Says whether a person is pointing at, typing in or selecting something in a part of the page. */
function inUse(region) {
  const selection = getSelection();
  return region.querySelector(":is(a, button, summary):hover, :focus, details[open]") || (!selection.isCollapsed && region.contains(selection.anchorNode));
}

/** Controls are never replaced. They go to sleep once there should be none. */
function keep(controls, fresh) {
  controls.inert = !fresh.querySelector(".controls") && !controls.querySelector("details[open]");
  if (controls.dataset.still !== fresh.dataset.still) tell("This has moved on. Reload");
}

const postponed = new Map();

function swap(region, fresh) {
  clearTimeout(postponed.get(region.id)?.timer);
  const notice = postponed.get(region.id)?.notice;
  postponed.delete(region.id);
  if (inUse(region) && !region.isEqualNode(fresh)) {
    postponed.set(region.id, { notice: notice ?? tell("There is more. Reload"), timer: setTimeout(swap, 1000, region, fresh) });
    return;
  }
  notice?.remove();
  if (!region.isEqualNode(fresh)) region.replaceWith(fresh);
}

let fetching = false;
let again = false;

async function refresh() {
  if (!document.querySelector("[data-list], [data-region]")) return;
  again = fetching || document.hidden;
  if (again) return;
  fetching = true;
  try {
    const response = await fetch(document.querySelector("[data-alone] .card")?.dataset.href ?? location.href, { redirect: "manual" });
    if (!response.ok) return;
    const page = new DOMParser().parseFromString(await response.text(), "text/html");
    showTimes(page);
    for (const part of document.querySelectorAll("[data-list], [data-region], [data-still]")) {
      const fresh = page.getElementById(part.id);
      if (!fresh) continue;
      if (part.matches("[data-list]")) merge(part, fresh);
      else if (part.matches("[data-still]")) keep(part, fresh);
      else swap(part, fresh);
    }
  } catch {
    // The stream says when the plane is away, and when it is back.
  } finally {
    setTimeout(() => {
      fetching = false;
      if (again) refresh();
    }, 500);
  }
}

let stream;
let mark;

function listen() {
  stream?.close();
  const source = (stream = new EventSource(document.body.dataset.live));
  source.onmessage = ({ data }) => {
    const news = JSON.parse(data);
    document.getElementById("waiting").textContent = news.waiting || "";
    document.title = news.waiting ? `(${news.waiting}) ${title}` : title;
    if (mark === null) toast.replaceChildren();
    if (news.mark !== mark) refresh();
    mark = news.mark;
  };
  source.addEventListener("signed-out", () => {
    source.close();
    tell("You are signed out. Sign in");
  });
  source.onerror = () => {
    mark = null;
    tell("Not connected. Reload");
    if (source.readyState === EventSource.CLOSED) setTimeout(() => stream === source && listen(), 15000);
  };
}

// A browser has only six connections to a server, so hidden tabs share one stream.
let visible = new AbortController();

function follow() {
  visible.abort();
  if (!document.hidden) {
    if (again) refresh();
    return listen();
  }
  stream?.close();
  stream = undefined;
  const { signal } = (visible = new AbortController());
  const hold = () => new Promise((release) => (listen(), signal.addEventListener("abort", release)));
  navigator.locks?.request("live", { signal }, hold).catch(() => {});
}

document.addEventListener("visibilitychange", follow);
addEventListener("pagehide", () => stream?.close());
follow();
showTimes(document);
setInterval(() => showTimes(document, ".when time"), 30000);
