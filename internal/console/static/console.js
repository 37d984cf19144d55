import { draw } from "./diagram.js";

const drawAll = (within) => within.querySelectorAll("[data-diagram]").forEach((element) => draw(element, JSON.parse(element.dataset.diagram)));

// What the server last sent for each live part, before any script changed it.
const sent = new Map([...document.querySelectorAll("[data-live]")].map((part) => [part.id, part.innerHTML]));

// A part is left alone while someone types in it, or selects its text.
const inUse = (part) =>
  (part.contains(document.activeElement) && document.activeElement.matches("input, select, textarea")) ||
  [...part.querySelectorAll("input:not([type=hidden])")].some((input) => input.value) ||
  (!getSelection().isCollapsed && part.contains(getSelection().anchorNode));

async function replace(part, fresh) {
  const focusable = () => [...part.querySelectorAll("a, button, [tabindex]")];
  const focused = focusable().indexOf(document.activeElement);
  const was = document.activeElement.textContent;
  const scrolled = [...part.querySelectorAll(".diagram, .scroll")].map((box) => [box.scrollLeft, box.scrollTop]);
  sent.set(part.id, fresh.innerHTML);
  part.replaceChildren(...fresh.childNodes);
  await Promise.all([...part.querySelectorAll("[data-diagram]")].map((element) => draw(element, JSON.parse(element.dataset.diagram))));
  part.querySelectorAll(".diagram, .scroll").forEach((box, i) => box.scrollTo(...(scrolled[i] ?? [0, 0])));
  // Focus returns only to the same control, so that Enter never hits another.
  if (focusable()[focused]?.textContent === was) focusable()[focused].focus({ preventScroll: true });
}

async function refresh() {
  const stale = document.getElementById("stale");
  try {
    if (document.hidden) return;
    const page = new DOMParser().parseFromString(await (await fetch(location.href)).text(), "text/html");
    for (const [id, html] of sent) {
      const part = document.getElementById(id);
      const fresh = page.getElementById(id);
      if (fresh.innerHTML !== html && !inUse(part)) await replace(part, fresh);
    }
    stale.textContent = "";
  } catch {
    stale.textContent = "This page is out of date: the server does not answer, or your session has ended.";
  } finally {
    setTimeout(refresh, 2000);
  }
}

drawAll(document);
if (sent.size > 0) setTimeout(refresh, 1000);

document.querySelector("[data-select-all]")?.addEventListener("change", ({ target }) => {
  for (const box of target.form.querySelectorAll("[name=id]")) box.checked = target.checked;
});
