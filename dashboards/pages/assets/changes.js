// Pull requests and other branches, and one of them with its verdict and its pushes.

pages.set("changes", {
  title: "Pull requests",
  needsNoTier: true,
  async render() {
    const wanted = searchFor("find");
    const all = (await load("changes")).changes;
    const changes = all.filter(({ name, latest }) => wanted(`${name} ${latest.ref} ${latest.subject}`));
    return [
      pageHead("Pull requests and branches", "What has run off the main line, the latest first."),
      all.length > 0 && h("div.controls", {}, searchBox("Find a number, branch or subject", "find")),
      card(null, changes.length
        ? table(["Gate", "Change", "Latest push", "Cases", "#Pushes", "#When"], changes.map(({ name, latest, verdict, pushes }) => [
          verdictBadge(verdict),
          [changeLink(name), latest.ref !== name && h("div.muted", {}, latest.ref)],
          h("span", {}, commitLink(latest), ` ${latest.subject}`),
          countBadges(latest.case_counts, "case"), pushes, ago(latest.time),
        ]))
        : empty(all.length ? "None matches" : "None yet", h("code", {}, "gauntlet run"), " on another branch, or with ", h("code", {}, "--pr N"), ", is listed here.")),
    ];
  },
});

function gateCause(cause) {
  const finding = (item) => h("li", {},
    item.row ? resultLink(item.row, item.test || null, `${item.suite} ${item.id}`) : `${item.suite} ${item.id}`, " ", settings(item.cell),
    item.test > 0 && exists(`test-${item.test}`) && [" ", testLink(item.test, "history")], item.history && h("div.muted", {}, item.history));
  return h("details.cause", { open: cause.blocking },
    h("summary", {}, h("span.cause-title", {}, cause.title), " ", h("span", {}, cause.message), " ", cause.count > 1 && h("span.muted", {}, `${cause.count} times`)),
    h("ul", {}, cause.findings.map(finding)), cause.findings.length > 0 && moreNote(cause.findings.length, cause.count),
    Boolean(cause.remedy) && h("p", {}, `Remedy: ${cause.remedy}`));
}

function verdictCards({ verdict }) {
  if (!verdict) return card(null, empty("The gate has not judged this push", h("code", {}, "gauntlet gate"), " keeps its verdict here, if it may write the store."));
  const causes = (blocking) => verdict.causes.filter((cause) => cause.blocking === blocking).map(gateCause);
  return [
    card("Verdict", facts([["Compared", verdict.sides], ["Outcome", verdict.summary], ["Judged", ago(verdict.time)],
      ["Notes", verdict.notes.length > 0 && verdict.notes.map((note) => h("div", {}, note))]])),
    causes(true).length > 0 && fill(card("Blocking", causes(true)), { id: "blocking" }, []),
    causes(false).length > 0 && card("Not blocking", causes(false)),
    verdict.more_causes > 0 && h("p.muted", {}, `And ${count(verdict.more_causes, "more cause")}: gauntlet gate --json has them all.`),
  ];
}

pages.set("change", {
  title: "Pull request",
  hidden: true,
  under: "changes",
  needsNoTier: true,
  async render() {
    const id = param("id").replace(/^(\d+)$/, "#$1");
    if (!exists(documentName("change", id))) return notInReport("pull request");
    const runs = id ? (await load(documentName("change", id))).runs : [];
    if (!runs.length) return card(null, empty("The store has no run of that pull request or branch", "It may have been pruned."));
    const shown = runs.find((run) => String(run.row) === param("run")) ?? runs[0];
    return [
      pageHead([changeTitle(id), " ", verdictBadge(shown.verdict)],
        [shown === runs[0] ? "The latest push, " : "An earlier push, ", commitLink(shown), shown.subject && ` (“${shown.subject}”)`, shown.ref !== id && shown.ref && ` on ${shown.ref}`, "."]),
      verdictCards(shown),
      fill(card("Pushes", table(["Gate", "Commit", "Tier", "Cases", "#When", ""], runs.map((run) => [
        verdictBadge(run.verdict), h("span", {}, commitLink(run), ` ${run.subject}`), run.tier, countBadges(run.case_counts, "case"), ago(run.time),
        run === shown ? h("span.muted", {}, "shown above") : h("a", { href: hrefWith({ run: run.row }) }, "Show"),
      ]))), { id: "pushes" }, []),
    ];
  },
});
