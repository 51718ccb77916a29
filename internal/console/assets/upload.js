// Sends dropped or chosen files to the memory, one at a time. See console.js for what it shares.
"use strict";

let uploads = Promise.resolve();
let unfinished = 0;

// fetch cannot report the progress of what it sends.
function transmit(file, query, progress) {
  return new Promise((resolve) => {
    const request = new XMLHttpRequest();
    request.open("POST", `memory/upload?${query}`);
    for (const header of Object.entries({ ...baseHeader, "Content-Type": "application/octet-stream" })) request.setRequestHeader(...header);
    request.upload.onprogress = ({ loaded, total }) => (progress.value = loaded / (total || 1));
    request.upload.onload = () => progress.removeAttribute("value"); // magpie is reading it
    request.onloadend = () => resolve(request);
    request.send(file);
  });
}

// A browser reports a folder that it cannot send just as it does a lost connection.
function unsent(file) {
  return file.arrayBuffer().then(offline, () => element("div", "problem", byId("upload").querySelector("form").dataset.unreadable));
}

function enqueue(file, query, row) {
  const [progress, replace, output] = ["progress", "button", "output"].map((name) => row.querySelector(name));
  [progress.hidden, replace.hidden] = [false, true];
  output.replaceChildren();
  unfinished++;
  uploads = uploads.then(async () => {
    const sent = await transmit(file, query, progress);
    output.replaceChildren(sent.status ? answerOf(sent.status, sent.getResponseHeader("Content-Type"), sent.responseText) : await unsent(file));
    [progress.hidden, replace.hidden] = [true, sent.status !== 409];
    replace.onclick = () => enqueue(file, `${query}&replace=1`, row);
    if (--unfinished === 0) refresh();
  });
}

function addFiles(files) {
  const form = byId("upload").querySelector("form");
  for (const file of files) {
    const row = byId("upload-row").content.firstElementChild.cloneNode(true);
    row.querySelector("strong").textContent = file.name;
    byId("uploads").append(row);
    if (file.size > form.dataset.maxBytes) {
      row.querySelector("progress").hidden = true;
      row.querySelector("output").append(element("div", "problem", form.dataset.tooLarge));
    } else {
      enqueue(file, new URLSearchParams([...new FormData(form), ["name", file.name]]), row);
    }
  }
}

addEventListener("change", ({ target }) => {
  if (target.type !== "file") return;
  addFiles(target.files);
  target.value = "";
});
for (const type of ["dragover", "drop"]) {
  addEventListener(type, (event) => {
    if (!byId("upload") || !event.dataTransfer.types.includes("Files")) return;
    event.preventDefault();
    if (!byId("upload").open) byId("upload").showModal();
    if (type === "drop") addFiles(event.dataTransfer.files);
  });
}
addEventListener("beforeunload", (event) => unfinished && event.preventDefault());
