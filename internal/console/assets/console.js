// Brings the server's HTML to life. It knows no page: the markup says what it wants.
//
//   form[method=post]   is sent in the background, and then the page is refreshed
//     data-confirm      asks this first
//     data-into         names the element that takes the answer, which is otherwise a toast
//     data-then         is where to go afterwards
//     data-clear        empties the form afterwards
//   form[data-filter]   changes the query; "typing" and "changing" do not wait for Enter
//   [data-every]        refreshes the page every so many seconds
//   [data-pending]      is replaced by what this address gives, which takes a while
//   [data-keep]         is left alone by a refresh
//
// Only HTML that the server has escaped is ever parsed. All else goes in as text.
"use strict";

const root = document.documentElement;
const byId = (id) => document.getElementById(id);
const baseHeader = { "Console-Base": new URL(".", location.href).href };

// This runs before the first paint, so that a dark page never flashes white.
const systemDark = matchMedia("(prefers-color-scheme: dark)");
const systemTheme = () => (systemDark.matches ? "dark" : "light");
const applyTheme = () => (root.dataset.theme = localStorage.getItem("magpie-theme") || systemTheme());
systemDark.addEventListener("change", applyTheme);
applyTheme();

function flipTheme() {
  const wanted = root.dataset.theme === "dark" ? "light" : "dark";
  localStorage.setItem("magpie-theme", wanted === systemTheme() ? "" : wanted);
  applyTheme();
}

function element(tag, className, text) {
  return Object.assign(document.createElement(tag), { className, textContent: text });
}

function parse(html) {
  return Object.assign(document.createElement("template"), { innerHTML: html }).content;
}

const offline = () => element("div", "problem", root.dataset.offline);

// answerOf is what an answer has to show. One that is not HTML may come from a proxy.
function answerOf(status, type, body) {
  if (status === 401) location.assign("signin");
  const ours = type === "text/html; charset=utf-8" && !/^\s*<(!doctype|html)/i.test(body);
  return ours || status < 400 ? parse(body) : element("div", "problem", `HTTP ${status}`);
}

const shownFor = async (response) => answerOf(response.status, response.headers.get("Content-Type"), await response.text());

function post(address, fields, signal) {
  return fetch(address, { method: "POST", headers: baseHeader, body: new URLSearchParams(fields), signal });
}

function toast(content, seconds) {
  byId("toasts").replaceChildren(content);
  const shown = byId("toasts").firstElementChild;
  setTimeout(() => shown?.remove(), seconds * 1000);
}

// morph makes old like fresh in place, which keeps focus, scrolling and whatever was typed.
function morph(old, fresh) {
  const id = (node) => node.getAttribute?.("id");
  if (old.nodeName !== fresh.nodeName || id(old) !== id(fresh)) return old.replaceWith(fresh);
  if (old.nodeType !== Node.ELEMENT_NODE) {
    if (old.data !== fresh.data) old.data = fresh.data;
    return;
  }
  if (old.hasAttribute("data-keep")) return;
  for (const name of new Set([...old.getAttributeNames(), ...fresh.getAttributeNames()])) {
    if (["open", "style", "aria-busy"].includes(name) || old.getAttribute(name) === fresh.getAttribute(name)) continue;
    if (fresh.hasAttribute(name)) old.setAttribute(name, fresh.getAttribute(name));
    else old.removeAttribute(name);
  }
  if (old.nodeName === "OUTPUT") return;
  const [olds, freshes] = [[...old.childNodes], [...fresh.childNodes]];
  freshes.forEach((child, i) => (olds[i] ? morph(olds[i], child) : old.append(child)));
  olds.slice(freshes.length).forEach((child) => child.remove());
}

let refreshing;

// refresh shows what the current address now holds. A later one overtakes an earlier one.
async function refresh() {
  refreshing?.abort();
  const mine = (refreshing = new AbortController());
  try {
    const response = await fetch(location.href, { headers: baseHeader, signal: mine.signal });
    if (response.ok) morph(byId("main"), parse(await response.text()).getElementById("main"));
    else toast(await shownFor(response), 6);
    delete root.dataset.lost;
    complete();
  } catch {
    if (!mine.signal.aborted) root.dataset.lost = "";
  } finally {
    if (refreshing === mine) refreshing = null;
  }
}

async function complete() {
  const part = document.querySelector("[data-pending]");
  const address = part?.dataset.pending;
  const response = address && (await fetch(address, { headers: baseHeader }));
  const fresh = response?.ok && parse(await response.text()).firstElementChild;
  if (fresh && part.dataset.pending === address) morph(part, fresh);
}

async function keepFresh() {
  const seconds = () => document.querySelector("[data-every]")?.dataset.every;
  for (;;) {
    await new Promise((resolve) => setTimeout(resolve, (seconds() ?? 1) * 1000));
    if (seconds() && !document.hidden && !refreshing && getSelection().type !== "Range") await refresh();
  }
}

// follow shows the view at the current address, and makes the filters agree with it.
async function follow() {
  await refresh();
  document.querySelectorAll("form[data-filter]").forEach((form) => form.reset());
}

function filter(form) {
  const query = new URLSearchParams([...new FormData(form)].filter(([, value]) => value));
  history.replaceState(null, "", `${form.getAttribute("action")}?${query}`.replace(/\?$/, ""));
  refresh();
}

function confirmed(question) {
  const dialog = byId("confirm");
  byId("confirm-text").textContent = question;
  dialog.returnValue = "";
  dialog.showModal();
  return new Promise((resolve) => dialog.addEventListener("close", () => resolve(dialog.returnValue === "yes"), { once: true }));
}

async function act(form, submitter) {
  // All is read now, since a refresh may change the form while the question is open.
  const { confirm, into, then, clear } = form.dataset;
  const [address, fields, output] = [form.getAttribute("action"), new FormData(form), form.querySelector("output")];
  if (submitter?.name) fields.set(submitter.name, submitter.value);
  if (form.hasAttribute("aria-busy") || (confirm && !(await confirmed(confirm)))) return;
  const target = into && byId(into);
  form.setAttribute("aria-busy", "true");
  output?.replaceChildren();
  let ok = false;
  let shown = offline();
  try {
    const response = await post(address, fields);
    [ok, shown] = [response.ok, await shownFor(response)];
  } catch {
    // shown says so
  }
  form.removeAttribute("aria-busy");
  if (!ok) return output ? output.replaceChildren(shown) : toast(shown, 8);
  if (then) return location.replace(then);
  if (target) {
    target.dataset.keep = "";
    target.replaceChildren(shown);
    return target.scrollIntoView({ block: "nearest" });
  }
  toast(shown, 3);
  if (clear !== undefined || form.closest("dialog")) form.reset();
  form.closest("dialog")?.close();
  await refresh();
}

async function copy(button) {
  const text = button.closest(".snippet").querySelector("pre");
  if (navigator.clipboard) {
    await navigator.clipboard.writeText(text.textContent);
  } else {
    getSelection().selectAllChildren(text); // plain HTTP on a LAN has no clipboard API
    document.execCommand("copy");
  }
  toast(element("div", "done", button.dataset.copied), 2);
}

function fit(textarea) {
  textarea.style.height = "auto";
  textarea.style.height = `${textarea.scrollHeight + 2}px`;
}

addEventListener("submit", (event) => {
  const form = event.target;
  if (form.getAttribute("method") === "dialog") return;
  event.preventDefault();
  if (form.getAttribute("method") === "post") act(form, event.submitter);
  else if ("filter" in form.dataset) filter(form);
});

addEventListener("click", async (event) => {
  const clicked = event.target.closest("a, button");
  if (!clicked || event.ctrlKey || event.metaKey || event.shiftKey) return;
  const data = clicked.dataset;
  if (data.open) byId(data.open).showModal();
  else if ("close" in data) clicked.closest("dialog").close();
  else if ("copy" in data) copy(clicked);
  else if ("flipTheme" in data) flipTheme();
  else if (data.language) {
    document.cookie = `magpie_language=${data.language}; max-age=31536000; samesite=lax`;
    location.reload();
  } else if ("back" in data && document.referrer.startsWith(clicked.href) && history.length > 1) {
    event.preventDefault();
    history.back(); // to the list as it was filtered
  } else if (clicked.pathname === location.pathname && !clicked.hash && clicked.closest("main")) {
    event.preventDefault();
    history.pushState(null, "", clicked.href);
    await follow();
    if ("top" in data || !clicked.offsetParent) scrollTo(0, 0);
  }
});

let typing;
for (const type of ["input", "compositionend", "change"]) {
  addEventListener(type, ({ target, isComposing }) => {
    if (target.matches("textarea[rows='1']")) fit(target);
    const when = target.form?.dataset.filter;
    const cleared = when !== undefined && target.type === "search" && !target.value;
    if (!isComposing && (when === "changing" ? type === "change" || cleared : type !== "change" && (when === "typing" || cleared))) {
      clearTimeout(typing);
      typing = setTimeout(filter, 120, target.form);
    }
  });
}

addEventListener("keydown", (event) => {
  const { key, target } = event;
  // The Enter that picks a word in an input method must not send. Safari marks it only by this code.
  if (event.isComposing || event.keyCode === 229) return;
  if (key === "Enter" && target.matches("textarea") && (event.ctrlKey || event.metaKey || ("enter" in target.dataset && !event.shiftKey))) {
    event.preventDefault();
    target.form.requestSubmit();
  } else if (key === "/" && !target.matches("input, textarea, select") && document.querySelector("[type=search]")) {
    event.preventDefault();
    document.querySelector("[type=search]").focus();
  }
});

// A fragment is the code of a sign-in link, or names a dialog to open.
function useFragment() {
  const [fragment, signIn] = [location.hash.slice(1), byId("signin")];
  if (!fragment || !(signIn || byId(fragment)?.showModal)) return;
  history.replaceState(null, "", location.pathname + location.search);
  if (!signIn) return byId(fragment).showModal();
  signIn.elements.code.value = fragment;
  signIn.requestSubmit();
  signIn.elements.code.value = "";
}

addEventListener("popstate", () => location.hash || follow());
addEventListener("hashchange", useFragment);
addEventListener("pageshow", (event) => event.persisted && refresh());
addEventListener("DOMContentLoaded", () => {
  useFragment();
  const chosen = document.querySelector(".master nav [aria-current]");
  if (chosen) chosen.parentElement.scrollTop = chosen.getBoundingClientRect().top - innerHeight / 2;
  complete();
  keepFresh();
});
