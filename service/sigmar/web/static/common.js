export const byId = (id) => document.getElementById(id);

// Children that are strings become text, never markup.
export function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

// The header tells the service that the request comes from one of its own pages.
export async function call(method, path, body, type = "application/json") {
  const answer = await fetch(path, { method, body, headers: { "X-Sigmar-Page": "1", "Content-Type": type } });
  if (!answer.ok) throw new Error((await answer.json().catch(() => ({}))).detail ?? answer.statusText);
  return answer;
}

byId("sign-out").onclick = () => call("DELETE", "/session").finally(() => location.reload());
