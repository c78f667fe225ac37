import { byId, call, element } from "./common.js";

const { id, finished } = byId("submission").dataset;
const path = `/api/submissions/${id}`;

function show(status, log) {
  const { runs, runs_done, runs_failed, stages } = status.progress;
  Object.assign(byId("status"), { textContent: status.status, className: `badge ${status.status}` });
  byId("runs").textContent = `${runs_done} of ${runs} runs done` + (runs_failed ? `, ${runs_failed} failed` : "");
  byId("problem").textContent = status.error ?? "";
  const bar = ([stage, { done, total }]) =>
    element("label", {}, stage, element("progress", { max: total, value: done }), `${done} of ${total} tasks`);
  byId("stages").replaceChildren(...Object.entries(stages).map(bar));
  const events = byId("events");
  const atEnd = events.scrollTop + events.clientHeight >= events.scrollHeight - 5;
  if (events.textContent !== log) events.textContent = log;
  if (atEnd) events.scrollTop = events.scrollHeight;
}

async function follow() {
  try {
    const status = await (await call("GET", path)).json();
    if (status.finished && !finished) return location.reload();
    show(status, await (await call("GET", `${path}/logs`)).text());
  } catch (error) {
    byId("problem").textContent = `Waiting for the service: ${error.message}`;
  }
  if (!finished) setTimeout(follow, 1000);
}

byId("cancel")?.addEventListener("click", () => {
  if (confirm("Stop this submission?")) call("POST", `${path}/cancel`).catch((error) => alert(error.message));
});
follow();
