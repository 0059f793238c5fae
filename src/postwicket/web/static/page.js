// The page works without this script. It adds keys, live updates and local times, and keeps what
// was typed when the server refuses a form. All markup comes from the server.
"use strict";

const one = (selector, root = document) => root.querySelector(selector);
const all = (selector, root = document) => [...root.querySelectorAll(selector)];
const parse = (html) => new DOMParser().parseFromString(html, "text/html");
const keysAreOn = () => localStorage.getItem("shortcuts") !== "off";

let busy = false; // A page is on its way, so a key would act on what is about to go.
let shown = 0; // Counts the pages shown, so that a late update to an earlier one is dropped.
let here = ""; // The path and query of the page that is shown.
let source = location.href; // Where updates to this page come from.

// Times

const age = new Intl.RelativeTimeFormat("en", { style: "narrow" });
const day = new Intl.DateTimeFormat(undefined, { month: "short", day: "numeric" });
const full = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "short" });

function brief(at) {
  const minutes = Math.floor((Date.now() - at) / 60_000);
  if (minutes < 1) return "now";
  if (minutes < 60) return age.format(-minutes, "minute");
  return minutes < 1440 ? age.format(-Math.floor(minutes / 60), "hour") : day.format(at);
}

function localise() {
  for (const time of all("time")) {
    const at = new Date(time.dateTime);
    time.title = full.format(at);
    time.textContent = "short" in time.dataset ? brief(at) : time.title;
  }
}

// Notices

function toast(element) {
  for (const old of all("#toasts .toast:not(:has(form))")) old.remove();
  one("#toasts").append(element);
  setTimeout(() => element.remove(), element.dataset.seconds * 1000);
}

function complain(message, form) {
  const note = document.createElement("p");
  note.textContent = message;
  note.setAttribute("role", "alert");
  if (form?.matches(".stack")) {
    one(".problem", form)?.remove();
    note.className = "problem";
    form.append(note);
    note.scrollIntoView({ block: "nearest" });
  } else {
    note.className = "toast wrong";
    note.dataset.seconds = 8;
    toast(note);
  }
}

// Moving between pages, without losing the list's place or a send's undo button

function settle(notices) {
  localise();
  notices.forEach(toast);
  one(".row[aria-current]")?.scrollIntoView({ block: "nearest" });
  one("[data-wanted]")?.scrollIntoView({ block: "nearest" });
  if (one("#use-keys")) one("#use-keys").checked = keysAreOn();
  // The home page opens whatever is first. Updates must be about the item that it opened.
  const opened = location.pathname === "/" && one(".row[aria-current]");
  here = location.pathname + location.search;
  source = opened ? opened.href : location.href;
  listen();
}

function show(page, url, fresh) {
  const place = one("#rows")?.scrollTop;
  const samePage = new URL(url).pathname === location.pathname;
  const top = samePage ? (one(".sheet")?.scrollTop ?? 0) : 0;
  shown += 1;
  document.title = page.title;
  one("#page").replaceWith(one("#page", page));
  if (url !== location.href) history[fresh ? "pushState" : "replaceState"](null, "", url);
  one("#rows")?.scrollTo(0, one(".row[aria-current]") ? place : 0);
  one(".sheet")?.scrollTo(0, top);
  settle(all("#toasts .toast", page));
  (one("[autofocus]") ?? one("#subject") ?? one("#main")).focus({ preventScroll: true });
  one(":is(.sheet, .scroll) [autofocus]")?.scrollIntoView({ block: "nearest" });
}

async function go(url, form, body) {
  if (busy) return;
  busy = true;
  document.body.setAttribute("aria-busy", "true");
  try {
    const headers = { Accept: "text/html, application/json" };
    const answer = await fetch(url, { method: body ? "POST" : "GET", body, headers });
    if (answer.ok) {
      const undone = form?.closest(".toast");
      undone?.remove();
      const page = parse(await answer.text());
      const address = body && !answer.redirected ? location.href : answer.url;
      if (undone && unsaved()) all("#toasts .toast", page).forEach(toast);
      else show(page, address, !body);
    } else if (answer.status === 401 && !body) location.assign(url);
    else complain((await answer.json()).error.message, form);
  } catch {
    complain("The server did not answer. Check that it is running, then reload.", form);
  } finally {
    busy = false;
    document.body.removeAttribute("aria-busy");
  }
}

const unsaved = () => all(".composer textarea").some((box) => box.value !== box.defaultValue);
const mayLeave = () => !unsaved() || confirm("Discard what you typed?");

document.addEventListener("submit", (event) => {
  const form = event.target;
  event.preventDefault();
  // Undo asks nothing first: the mail would leave while the question stood.
  if (!form.closest(".composer, .toast") && !mayLeave()) return;
  if (form.dataset.confirm && !confirm(form.dataset.confirm)) return;
  const values = new URLSearchParams(new FormData(form, event.submitter));
  const action = form.getAttribute("action"); // A field named "action" would hide the property.
  if (form.getAttribute("method") === "post") go(action, form, values);
  else go(`${action}?${values}`);
});

function close(details) {
  if (!mayLeave()) return;
  one("form", details)?.reset();
  details.open = false;
  one(`[data-opens="${details.id}"]`)?.focus();
}

async function copy(button) {
  try {
    await navigator.clipboard.writeText(button.dataset.copy);
  } catch {
    prompt("Copy this:", button.dataset.copy); // Plain HTTP off loopback has no clipboard.
    return;
  }
  const label = (button.dataset.label ??= button.textContent);
  button.textContent = "Copied";
  setTimeout(() => (button.textContent = label), 1500);
}

document.addEventListener("click", (event) => {
  const target = event.target.closest("a, button");
  if (!target || event.ctrlKey || event.metaKey || event.shiftKey || event.altKey) return;
  // By the second half of a double click, the next item's button lies where the first one's was.
  if (event.detail > 1 && target.form) event.preventDefault();
  else if (target.dataset.opens) {
    const details = document.getElementById(target.dataset.opens);
    details.open = true;
    const text = one("textarea", details);
    (text ?? one("button", details)).focus();
    text?.setSelectionRange(text.value.length, text.value.length);
    details.scrollIntoView({ block: "nearest" });
  } else if ("closes" in target.dataset) close(target.closest("details"));
  else if ("copy" in target.dataset) copy(target);
  else if (target.matches("a[href^='/']:not([download], [target], [href*='#'])")) {
    event.preventDefault();
    if (mayLeave()) go(target.href);
  }
});

document.addEventListener("change", ({ target }) => {
  if ("submits" in target.dataset) target.form.requestSubmit();
  if (target.id === "use-keys") localStorage.setItem("shortcuts", target.checked ? "on" : "off");
});

addEventListener("popstate", () => here === location.pathname + location.search || location.reload());
addEventListener("beforeunload", (event) => unsaved() && event.preventDefault());

// Keys

function step(by) {
  const rows = all(".row");
  rows[rows.findIndex((row) => row.matches("[aria-current]")) + by]?.click();
}

document.addEventListener("keydown", (event) => {
  const { target } = event;
  const key = event.key?.length === 1 ? event.key.toLowerCase() : event.key;
  const composer = one(".composer[open]");
  const modified = event.ctrlKey || event.metaKey;
  if (event.isComposing) return;
  if (key === "Escape" && composer) return close(composer);
  if (key === "Enter" && modified && composer) return one(".primary", composer)?.click();
  if (modified || event.altKey || busy || !keysAreOn()) return;
  if (target.matches("input, textarea, select")) return key === "Escape" && target.blur();
  if (key === "j" || key === "k") return step(key === "j" ? 1 : -1);
  if (event.repeat) return; // A key held down must not approve one draft after another.
  const scope = one(":popover-open") ? "[popovertarget]" : "[data-key]";
  const control = all(scope).findLast((it) => it.dataset.key === key && it.checkVisibility());
  if (!control) return;
  event.preventDefault();
  if (control.matches("input")) control.select();
  else control.click();
});

// Live updates. They never replace the open item: nobody may approve words that they did not read.

let stream = null;
let updating = false;
let behind = false;

function apply(page, url) {
  const open = one("[data-version]");
  const changed = open && open.dataset.version !== one("[data-version]", page)?.dataset.version;
  if (changed && open.dataset.version === "empty") return show(page, url, false);
  if (changed) one(".stale").hidden = false;
  document.title = page.title;
  const focused = document.activeElement.id;
  for (const region of all("[data-live]")) {
    const fresh = page.getElementById(region.id);
    if (!fresh || one("details[open]", region)) continue;
    const markup = fresh.innerHTML;
    if (markup !== region.lastMarkup) region.replaceChildren(...fresh.childNodes);
    region.lastMarkup = markup;
  }
  if (document.activeElement === document.body) document.getElementById(focused)?.focus();
  localise();
}

async function update() {
  behind = true;
  if (updating) return;
  updating = true;
  try {
    while (behind) {
      behind = false;
      const before = shown;
      const answer = await fetch(source, { headers: { "X-Background": "1" } });
      const html = await answer.text();
      if (before !== shown || busy) {
        behind = true;
        await new Promise((resume) => setTimeout(resume, 200));
      } else if (answer.ok || answer.status === 404) apply(parse(html), answer.url);
    }
  } finally {
    updating = false;
  }
}

// Browsers allow six connections to a host, so a tab out of sight gives its own up.
function listen() {
  const wanted = one("[data-signed-in]") && !document.hidden;
  if (!wanted || stream?.readyState === EventSource.CLOSED) {
    stream?.close();
    stream = null;
  }
  if (!wanted || stream) return;
  stream = new EventSource("/live");
  stream.onmessage = ({ data }) => (data === "ended" ? busy || location.reload() : update());
  stream.onerror = () => setTimeout(listen, 5000);
}

document.addEventListener("visibilitychange", listen);
document.documentElement.classList.add("script");
setInterval(localise, 60_000);
setInterval(() => stream && one("[data-ticks]") && update(), 5000); // A sync raises no event.
settle(all("#toasts .toast"));
one("[data-at-once]")?.requestSubmit();
