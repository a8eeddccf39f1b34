// What both modes of the page use. A user's text only ever goes in as text.
export const $ = (id) => document.getElementById(id);

export function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children.filter((each) => each != null && each !== false && each !== ""));
  return made;
}

export function say(text) {
  $("message").textContent = text;
  $("message").hidden = !text;
}

export async function call(route, query, sent) {
  const request = sent ? { method: "POST", body: JSON.stringify(sent) } : {};
  const reply = await fetch(`${route}?${new URLSearchParams(query)}`, request).catch(() => {
    throw new Error("The server has gone. Run the command again, and open the address that it prints. Whatever was saved is kept.");
  });
  if (reply.status === 404) throw new Error(await reply.text());
  const body = await reply.json();
  if (!reply.ok) throw new Error(body.error);
  return body;
}

export function verdictButtons(choices, give) {
  const focused = [...$("verdicts").children].indexOf(document.activeElement);
  $("verdicts").replaceChildren(...choices.map(([value, words], index) =>
    element("button", { value, onclick: () => give(value) }, element("kbd", {}, index + 1), words)));
  $("verdicts").children[focused]?.focus();
}

export function listenForKeys(own) {
  const player = $("player");
  const keys = {
    " ": () => player.toggle(),
    arrowleft: () => player.step(-1),
    arrowright: () => player.step(1),
    j: () => $("next").click(),
    k: () => $("previous").click(),
    ...own,
  };
  addEventListener("keydown", (event) => {
    const key = event.key.toLowerCase(), target = event.target;
    if (key === "escape") return target.blur();
    const isTyping = target.matches("select, input:not([type=range])");
    const pressesButton = key === " " && target.matches("button:not(#rows *), summary");
    const isHeld = event.repeat && !key.startsWith("arrow");
    const isOthers = event.ctrlKey || event.altKey || event.metaKey || $("review").open;
    if (isTyping || pressesButton || isHeld || isOthers) return;

    const verdict = /^[1-9]$/.test(key) && !$("work").hidden && $("verdicts").children[key - 1];
    const action = verdict ? () => verdict.click() : keys[key];
    if (!action) return;
    event.preventDefault();
    action();
  });
}
