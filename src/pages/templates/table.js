"use strict";
// The rows are escaped markup, so a "<" or a quote in them is never stored text.
const all = document.querySelector("noscript")?.textContent;
if (all) {
  const PAGE = 100;
  const [controls, count, table, more] = ["controls", "count", "table", "more"].map((id) => document.getElementById(id));
  const [head, ...rows] = all.slice(0, all.lastIndexOf("</tbody>")).split(/(?=<tr class)/);
  const search = controls.querySelector("input");
  const fold = (text) => text.normalize("NFKD").replace(/[\u0300-\u036f]/g, "").toLowerCase();
  const plain = (row) => row.replace(/<dt>[^<]*|<[^>]*>/g, " ").replace(/&#(\d+);/g, (_, code) => String.fromCharCode(code));
  let texts, found, shown;
  table.innerHTML = head;
  const body = table.querySelector("tbody");

  const show = (limit) => {
    body.insertAdjacentHTML("beforeend", found.slice(body.rows.length, limit).join(""));
    more.hidden = body.rows.length === found.length;
    const [part, whole] = [found, rows].map((list) => list.length.toLocaleString("en"));
    count.textContent = found.length < rows.length ? `${part} of ${whole} match` : `All ${whole}, newest first`;
  };
  const filter = () => {
    const words = fold(search.value).split(/\s+/).filter(Boolean);
    const classes = [...controls.querySelectorAll("select")].filter((it) => it.value).map((it) => ` ${it.value} `);
    if (words.length) texts ??= rows.map((row) => fold(plain(row)));
    const hasClasses = (row) => classes.every((name) => row.slice(0, row.indexOf(">")).includes(name));
    found = rows.filter((row, at) => hasClasses(row) && words.every((word) => texts[at].includes(word)));
    body.replaceChildren();
    show((shown = PAGE));
  };

  controls.addEventListener("input", filter);
  more.addEventListener("click", () => {
    const next = shown;
    show((shown += PAGE));
    body.rows[next].querySelector("summary").focus();
  });
  addEventListener("keydown", (event) => {
    if (event.key !== "/" || event.target === search) return;
    event.preventDefault();
    search.focus();
  });
  addEventListener("beforeprint", () => {
    show(found.length);
    document.querySelectorAll("details").forEach((details) => (details.open = true));
  });
  addEventListener("afterprint", filter);
  controls.hidden = false;
  filter();
}
