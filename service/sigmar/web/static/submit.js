import { byId, call, element } from "./common.js";

const editor = byId("manifest");
let uploads = {}; // the reference of each attached file, by its name
let checks = 0;
let timer;

const request = () => JSON.stringify({ manifest: editor.value, files: uploads });

function numberLines(wrong = []) {
  const line = (_, index) => element("div", { className: wrong.includes(index + 1) ? "wrong" : "" }, `${index + 1}`);
  byId("lines").replaceChildren(...editor.value.split("\n").map(line));
  byId("lines").scrollTop = editor.scrollTop;
}

function showErrors(messages) {
  const place = /^manifest:(\d+):/;
  byId("errors").replaceChildren(...messages.map((text) => element("li", {}, text.replace(place, "Line $1:"))));
  numberLines(messages.map((text) => Number(place.exec(text)?.[1])));
  editor.ariaInvalid = messages.length > 0;
  byId("send").disabled = messages.length > 0;
  if (messages.length) byId("estimate").replaceChildren();
}

const duration = (s) => (s < 120 ? `${Math.ceil(s)} s` : s < 7200 ? `${Math.round(s / 60)} min` : `${(s / 3600).toFixed(1)} h`);
const size = (bytes) => (bytes < 1e9 ? `${Math.ceil(bytes / 1e6)} MB` : `${(bytes / 1e9).toFixed(1)} GB`);

function showEstimate(costs) {
  const row = (tag, cells) => element("tr", {}, ...cells.map((cell) => element(tag, {}, `${cell}`)));
  const stage = (each) => row("td", [each.job, each.todo, each.cached, duration(each.seconds)]);
  const runs = `${costs.runs} run${costs.runs === 1 ? "" : "s"}, ${costs.cached_runs} already finished. `;
  const cost = `About ${duration(costs.seconds)} once its turn comes, ${size(costs.memory)} of memory and ${size(costs.disk)} of storage.`;
  byId("estimate").replaceChildren(
    element("p", {}, element("strong", {}, runs), cost),
    element("table", {}, row("th", ["job", "to do", "cached", "time"]), ...costs.stages.map(stage)),
  );
}

async function check() {
  const number = ++checks; // an answer to older text is dropped
  try {
    const costs = await (await call("POST", "/api/plan", request())).json();
    if (number !== checks) return;
    showErrors([]);
    showEstimate(costs);
  } catch (error) {
    if (number === checks) showErrors(error.message.split("\n"));
  }
}

editor.onscroll = () => (byId("lines").scrollTop = editor.scrollTop);
editor.oninput = () => {
  numberLines();
  clearTimeout(timer);
  timer = setTimeout(check, 400);
};

byId("files").onchange = async ({ target }) => {
  byId("send").disabled = true;
  uploads = {};
  try {
    for (const file of target.files) {
      const answer = await call("POST", `/api/files?name=${encodeURIComponent(file.name)}`, file, "application/octet-stream");
      uploads[file.name] = (await answer.json()).reference;
    }
    check();
  } catch (error) {
    showErrors([error.message]);
  }
};

byId("submit").onsubmit = async (event) => {
  event.preventDefault();
  byId("send").disabled = true;
  try {
    const { id } = await (await call("POST", "/api/submissions", request())).json();
    location.assign(`/submissions/${id}`);
  } catch (error) {
    showErrors(error.message.split("\n"));
  }
};

numberLines();
check();
