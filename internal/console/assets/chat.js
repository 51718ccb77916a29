// Sends a message and shows the turn as it is streamed. See console.js for what it shares.
"use strict";

let turn; // the AbortController of the turn that is running

// Adds to the conversation, and follows it unless the owner has scrolled away.
function show(change) {
  const atEnd = innerHeight + scrollY >= root.scrollHeight - 80;
  change(byId("lines"));
  if (atEnd) scrollTo(0, root.scrollHeight);
}

function applyUpdate(lines, { text, html }) {
  if (text) {
    if (!lines.lastElementChild.matches(".assistant")) lines.append(element("p", "assistant words", ""));
    lines.lastElementChild.append(text);
  } else if (html) {
    const fresh = parse(html).firstElementChild;
    const old = byId(fresh.id);
    if (old) morph(old, fresh);
    else lines.append(fresh);
  }
}

async function* updatesOf(response) {
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  for (let rest = "", chunk; !(chunk = await reader.read()).done; ) {
    const events = (rest + chunk.value).split("\n\n");
    rest = events.pop();
    for (const event of events) if (event.startsWith("data: ")) yield JSON.parse(event.slice(6));
  }
}

async function send(form) {
  const box = form.elements.text;
  const text = box.value.trim();
  if (!text || turn) return;
  turn = new AbortController();
  document.body.classList.add("answering");
  byId("lines").append(element("p", "user words", text));
  box.value = "";
  fit(box);
  scrollTo(0, root.scrollHeight);
  let trouble = offline();
  let taken = false;
  try {
    const response = await post("chat/send", { text }, turn.signal);
    if (!(taken = response.ok)) trouble = await shownFor(response);
    else {
      for await (const update of updatesOf(response)) {
        show((lines) => applyUpdate(lines, update));
        if (update.end) trouble = null;
      }
    }
  } catch {
    if (turn.signal.aborted) trouble = element("p", "hint", form.dataset.stopped);
  }
  if (!taken && !box.value) box.value = text;
  if (trouble) show((lines) => lines.append(trouble));
  document.querySelectorAll("#lines .question, #lines .state.warn, #questions .own").forEach((stale) => stale.remove());
  document.body.classList.remove("answering");
  turn = null;
}

addEventListener("submit", ({ target }) => target.matches("#composer") && send(target));
addEventListener("click", ({ target }) => target.closest("#composer .stop") && turn?.abort());
// Leaving would stop the turn.
addEventListener("beforeunload", (event) => turn && event.preventDefault());
scrollTo(0, root.scrollHeight);
