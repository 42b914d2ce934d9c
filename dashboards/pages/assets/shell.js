// The frame around the pages, and showing the one that the address names.

const THEME_KEY = "gauntlet-theme";

// Storage can be forbidden, as in a sandboxed frame. The choice then lasts for this visit.
function rememberedTheme(theme) {
  try {
    if (theme) localStorage.setItem(THEME_KEY, theme);
    return localStorage.getItem(THEME_KEY);
  } catch {
    return theme;
  }
}

function toggleTheme() {
  const root = document.documentElement;
  const dark = root.dataset.theme ? root.dataset.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  root.dataset.theme = rememberedTheme(dark ? "light" : "dark");
}

function header(current) {
  const tiers = site.index?.tiers.map((tier) => tier.name) ?? [];
  return h("div.bar", {},
    h("button.skip", { type: "button", onclick: () => document.querySelector("main").focus() }, "Skip to the content"),
    h("a.brand", { href: hrefTo("overview") }, h("img", { src: "gauntlet.svg", alt: "", width: 22, height: 22 }), "Gauntlet"),
    h("nav.tabs", { "aria-label": "Pages" }, [...pages].filter(([, page]) => !page.hidden).map(([name, page]) =>
      h("a", { href: hrefTo(name), id: `page-${name}`, "aria-current": name === (pages.get(current)?.under ?? current) && "page" }, page.title))),
    tiers.length > 1 && selector("Tier", "tier", tiers, site.tier.name),
    h("button", { type: "button", id: "theme", onclick: toggleTheme, "aria-label": "Switch between light and dark", title: "Light or dark" }, "◑"));
}

function dirtyRunsNote() {
  return site.tier.dirty_runs > 0 && h("p.muted", { id: "left-out" },
    `Left out of the tier ${site.tier.name}: ${count(site.tier.dirty_runs, "run")} with uncommitted changes. See the `,
    h("a", { href: hrefTo("overview", { tier: "ad hoc" }) }, "ad hoc runs"), ".");
}

async function content(page) {
  site.index = await load("index");
  if (!LIVE) site.contents ??= new Set(await load("contents"));
  site.tier = site.index.tiers.find((tier) => tier.name === param("tier")) ?? site.index.tiers[0];
  if (!page) return card(null, empty("There is no such page", h("a", { href: hrefTo("overview") }, "Go to the overview")));
  if (page.needsNoTier || (site.tier && page.hidden)) return page.render();
  if (site.tier) return [dirtyRunsNote(), await page.render()];
  if ((await load("changes")).changes.length) {
    return [pageHead(page.title), card(null, empty(`No results of ${lineTitle()} yet`, h("a", { href: hrefTo("changes") }, "Pull requests and other branches"),
      " have some. ", h("code", {}, "--ref NAME"), " gives one of them all these pages."))];
  }
  return [pageHead(page.title), card(null, empty("No results yet", "Run a matrix with ", h("code", {}, "gauntlet run"), ", or store existing reports with ",
    h("code", {}, "gauntlet ingest report.xml"), LIVE ? ", then reload." : ", then write this report again."))];
}

let lastShown = null;

async function show() {
  const hash = location.hash;
  const name = route().page;
  const main = document.querySelector("main");
  main.setAttribute("aria-busy", "true");
  const children = await content(pages.get(name)).catch((error) => {
    console.error(error);
    documents.clear();
    return card(null, empty("This page could not be shown", error.message));
  });
  if (hash !== location.hash) return;

  const focused = document.activeElement?.id;
  document.title = `${pages.get(name)?.title ?? "Not found"} · Gauntlet`;
  document.querySelector("header").replaceChildren(header(name));
  main.replaceChildren(h("div", {}, children));
  document.querySelector("footer").replaceChildren(
    site.index ? `${LIVE ? "Live from the store, as of" : "A static report, written"} ${timeOf(site.index.generated)}, of ${lineTitle()}` : "");
  const place = pages.get(name)?.hidden ? hash : name;
  if (lastShown !== null && lastShown !== place) scrollTo(0, 0);
  const again = focused && document.getElementById(focused);
  if (again || lastShown !== null) (again || main).focus({ preventScroll: true });
  if (!focused?.startsWith("control-")) main.querySelector("[data-reveal]")?.scrollIntoView({ block: "nearest" });
  lastShown = place;
  main.dataset.shown = hash;
  main.setAttribute("aria-busy", "false");
}

if (rememberedTheme()) document.documentElement.dataset.theme = rememberedTheme();
addEventListener("hashchange", show);
show();
