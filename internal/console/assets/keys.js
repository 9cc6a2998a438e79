// Keyboard use. No single key decides anything: that takes Ctrl or ⌘ with Enter.

const items = () => [...document.querySelectorAll("main [data-href]")];

/** The item that the person has moved to, or the card that is the whole page. */
const current = () => document.activeElement.closest("[data-href]") ?? document.querySelector("[data-alone] .card");

function move(by) {
  const all = items();
  const at = all.indexOf(document.activeElement.closest("[data-href]"));
  const next = all[at < 0 ? 0 : at + by];
  next?.focus({ preventScroll: true });
  next?.scrollIntoView({ block: next.offsetHeight > innerHeight ? "start" : "nearest" });
}

function open(shortcut) {
  const panel = (current() ?? document.getElementById("controls"))?.querySelector(`[data-shortcut="${shortcut}"]`);
  if (!panel || panel.closest(".over")) return;
  for (const other of panel.parentElement.querySelectorAll("details")) other.open = other === panel;
  panel.querySelector("textarea, input:not([type=hidden])").focus();
}

function confirm() {
  const form = document.activeElement.closest("form") ?? current()?.querySelector(".controls:not(:has(> [open])) > [data-approve]");
  // What is approved must be in sight, down to its button.
  if (form && form.getBoundingClientRect().top > innerHeight) form.scrollIntoView({ block: "end" });
  else form?.requestSubmit();
}

function search() {
  const box = document.querySelector("[type=search]");
  if (box) box.focus();
  else location.assign("/console/actions#text");
}

const keys = {
  j: () => move(1),
  k: () => move(-1),
  o: () => current() && location.assign(current().dataset.href),
  d: () => open("d"),
  e: () => open("e"),
  r: () => open("r"),
  "/": search,
  "?": () => document.getElementById("help").togglePopover(),
};

let going = 0;

document.addEventListener("keydown", (event) => {
  if (event.isComposing || event.altKey) return;
  if (event.ctrlKey || event.metaKey) {
    if (event.key !== "Enter" || event.target.matches("a, summary") || document.querySelector(":popover-open")) return;
    event.preventDefault();
    if (!event.repeat) confirm();
  } else if (event.key === "Escape") {
    const panel = event.target.closest(".controls > [open]");
    if (panel) panel.open = false;
    (current() ?? panel?.firstElementChild)?.focus({ preventScroll: true });
  } else if (event.target.matches("input, textarea, select")) {
    return;
  } else if (Date.now() - going < 1500) {
    going = 0;
    [...document.querySelectorAll("[data-go]")].find((link) => link.dataset.go === event.key)?.click();
  } else if (event.key === "g") {
    going = Date.now();
  } else if (Object.hasOwn(keys, event.key)) {
    event.preventDefault();
    keys[event.key]();
  }
});
