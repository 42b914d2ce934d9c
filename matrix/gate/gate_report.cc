#include "matrix/gate/gate_report.h"

#include <algorithm>
#include <set>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "matrix/base/text.h"
#include "matrix/result/json.h"
#include "nlohmann/json.hpp"
#include "re2/re2.h"

namespace gauntlet::matrix {
namespace {

constexpr size_t kMostFindingsShown = 5;
constexpr size_t kMostCausesShown = 40;

std::string Summary(const GateInput& input, const GateVerdict& verdict) {
  Counts cells;
  int ran = 0;
  for (const CellResult& cell : input.head) {
    ++cells[cell.status];
    ran += cell.evidence == Evidence::kRan;
  }
  const int64_t blocking = std::ranges::count_if(
      verdict.causes, [](const Cause& cause) { return Blocks(cause.reason); });
  return absl::StrCat(blocking > 0 ? Count(blocking, "blocking cause") + ". " : "",
                      Count(cells.Total(), "cell"), ": ", cells.Text(), "; ", ran,
                      " ran on their own device.");
}

std::string Sides(const GateInput& input) {
  return absl::StrCat(input.head_name, " against ", input.base_name,
                      input.run ? ", tier " + input.run->tier : "");
}

std::string Heading(const Cause& cause) {
  return absl::StrCat(TitleOf(cause.reason), cause.findings.size() > 1
                                                 ? absl::StrCat(" (", cause.findings.size(), ")")
                                                 : "");
}

// Names the settings only where they tell more than the list of cells does.
std::string Where(const Cause& cause) {
  return cause.common.empty() || cause.findings.front().cell == cause.findings.back().cell
             ? ""
             : CellText(cause.common);
}

std::string Place(const Finding& finding) {
  std::vector<std::string> parts = {finding.suite, finding.test == kProcessCase ? "" : finding.test,
                                    finding.cell.empty() ? "" : "[" + CellText(finding.cell) + "]"};
  std::erase(parts, "");
  return FirstLine(absl::StrJoin(parts, " "), 400);
}

std::string Repeat(const std::optional<Run>& run, const Finding& finding) {
  return run ? run->RepeatCommand(finding.suite, finding.cell) : "";
}

// Running a cell shows nothing of a test that is gone, and an ad hoc run fills no gap in a tier.
bool IsWorthRepeating(const Cause& cause) {
  return Blocks(cause.reason) && cause.reason != Reason::kVanished &&
         (cause.reason != Reason::kMissing || !cause.findings.front().test.empty());
}

// The rows by which the pages know a finding's cell and test; 0 for none.
std::pair<int64_t, int64_t> RowsOf(const GateInput& input, const Finding& finding) {
  const auto cell = std::ranges::find_if(input.head, [&](const CellResult& own) {
    return own.suite == finding.suite && own.cell == finding.cell;
  });
  const auto test = input.test_rows.find(finding.test);
  return {cell == input.head.end() ? 0 : cell->row,
          test == input.test_rows.end() ? 0 : test->second};
}

const UnknownFlake* UnknownFlakeOf(const GateInput& input, const Finding& finding) {
  const auto found = input.unknown_flakes.find({finding.suite, finding.cell, finding.test});
  return found == input.unknown_flakes.end() ? nullptr : &found->second;
}

std::string HistoryOf(const GateInput& input, const Finding& finding) {
  if (const UnknownFlake* flake = UnknownFlakeOf(input, finding)) return flake->history;
  const auto found = input.flake_histories.find({finding.suite, finding.test});
  return found == input.flake_histories.end() ? "" : found->second;
}

std::vector<std::string> Details(const GateInput& input, const Cause& cause,
                                 const std::optional<Run>& run) {
  const Finding& first = cause.findings.front();
  std::vector<std::string> lines = {FirstLine(first.message, 800)};
  for (const std::string& difference : first.differences) lines.push_back("  " + difference);
  const size_t shown =
      std::min(cause.findings.size(), Blocks(cause.reason) ? kMostFindingsShown : 2);
  std::set<std::string> histories = {""};
  for (const Finding& finding : std::span(cause.findings).first(shown)) {
    if (!Place(finding).empty()) lines.push_back("- " + Place(finding));
    if (const std::string history = HistoryOf(input, finding);
        Blocks(cause.reason) && histories.insert(history).second)
      lines.push_back("  " + FirstLine(history, 600));
  }
  const auto is_known_elsewhere = [&](const Finding& finding) {
    const UnknownFlake* flake = UnknownFlakeOf(input, finding);
    return flake != nullptr && flake->is_known_elsewhere;
  };
  if (cause.reason == Reason::kNewFlake && std::ranges::any_of(cause.findings, is_known_elsewhere))
    lines.emplace_back(
        "`flakes_across` in the matrix file lets a flake of one cell be known in others");
  if (shown < cause.findings.size())
    lines.push_back(absl::StrCat("- and ", cause.findings.size() - shown, " more"));
  std::set<std::string> owners;
  for (const Finding& finding : cause.findings)
    owners.insert(FirstLine(input.matrix.OwnerOf(finding.suite)));
  owners.erase("");
  if (Blocks(cause.reason) && !owners.empty())
    lines.push_back("owner: " + absl::StrJoin(owners, ", "));
  if (const std::string remedy = RemedyOf(input, cause); !remedy.empty())
    lines.push_back("remedy: " + FirstLine(remedy, 2000));
  if (const std::string repeat = Repeat(run, first); IsWorthRepeating(cause) && !repeat.empty())
    lines.push_back("repeat: " + FirstLine(repeat, 2000));
  return lines;
}

// Code is the one place in which GitHub reads no markup, mention or issue number. Its delimiter
// is longer than any run of backticks inside.
std::string Backticks(std::string_view text, size_t least) {
  std::string run(least, '`');
  while (text.find(run) != std::string_view::npos) run += '`';
  return run;
}

std::string Code(std::string_view text) {
  const std::string line = FirstLine(text, 400);
  return absl::StrCat(Backticks(line, 1), " ", line, " ", Backticks(line, 1));
}

std::string CodeBlock(const std::vector<std::string>& lines) {
  const std::string text = absl::StrJoin(lines, "\n");
  return absl::StrCat(Backticks(text, 3), "text\n", text, "\n", Backticks(text, 3), "\n");
}

// Nothing of `value` can end a link, or be read as markup.
std::string PageLink(const GateInput& input, std::string_view title, std::string_view page,
                     std::string_view value) {
  std::string link = absl::StrCat("[", title, "](", input.pages, "/#/", page);
  for (const char c : value) {
    absl::StrAppend(&link, absl::ascii_isalnum(c)
                               ? std::string(1, c)
                               : absl::StrFormat("%%%02X", static_cast<uint8_t>(c)));
  }
  return link + ")";
}

// GitHub tests a pull request by a merge of its own, with this subject.
void AddWayToHead(const Run& run, std::vector<std::string>& notes) {
  std::string change;
  std::string base;
  if (!RE2::FullMatch(run.revision.subject, "Merge ([0-9a-f]{40,64}) into ([0-9a-f]{40,64})",
                      &change, &base))
    return;
  notes.emplace_back("The head is a merge that no clone has. To make it there before a `repeat`:");
  notes.push_back(absl::StrCat("git fetch origin ", base, " ", change, " && git checkout --detach ",
                               base, " && git merge --no-edit ", change));
}

std::string LinksOfRun(const GateInput& input) {
  if (input.pages.empty() || !input.run) return "";
  const Origin& origin = input.run->origin;
  std::vector<std::string> links;
  if (!origin.Change().empty())
    links.push_back(PageLink(input, "All pushes", "change?id=", origin.Change()));
  links.push_back(
      PageLink(input, "This commit", "commit?id=", input.run->revision.commit.substr(0, 200)));
  links.push_back(PageLink(input, "The main line", "commits", ""));
  return absl::StrJoin(links, " · ") + "\n\n";
}

std::string LinksOfCause(const GateInput& input, const Cause& cause) {
  const auto [cell, test] = RowsOf(input, cause.findings.front());
  if (input.pages.empty() || cell == 0) return "";
  if (test == 0) return " · " + PageLink(input, "result", "result?cell=", absl::StrCat(cell));
  return absl::StrCat(
      " · ",
      PageLink(input, "result", absl::StrCat("result?cell=", cell, "&test="), absl::StrCat(test)),
      " · ", PageLink(input, "history", "test?id=", absl::StrCat(test)));
}

}  // namespace

std::string GateText(const GateInput& input, const GateVerdict& verdict, bool colour) {
  const std::string word = verdict.green ? "GREEN" : "RED";
  const std::string painted =
      colour ? absl::StrCat("\x1b[1;", verdict.green ? 32 : 31, "m", word, "\x1b[0m") : word;
  std::string text =
      absl::StrCat(painted, ": ", Printable(Sides(input)), "\n", Summary(input, verdict), "\n");
  for (const std::string& note : input.notes)
    absl::StrAppend(&text, "note: ", FirstLine(note, 600), "\n");
  const size_t shown = std::min(verdict.causes.size(), kMostCausesShown);
  for (const Cause& cause : std::span(verdict.causes).first(shown)) {
    absl::StrAppend(&text, "\n", Blocks(cause.reason) ? "BLOCKS  " : "noted   ", Heading(cause),
                    Where(cause).empty() ? "" : ", all with " + Printable(Where(cause)), "\n");
    for (const std::string& line : Details(input, cause, input.run))
      absl::StrAppend(&text, "  ", line, "\n");
  }
  if (shown < verdict.causes.size())
    absl::StrAppend(&text, "\nand ", verdict.causes.size() - shown, " more causes: see --json\n");
  return text;
}

std::string GateJson(const GateInput& input, const GateVerdict& verdict) {
  Json json = {{"verdict", verdict.green ? "green" : "red"},
               {"head", input.head_name},
               {"base", input.base_name},
               {"tier", input.run ? input.run->tier : ""},
               {"notes", input.notes},
               {"causes", Json::array()}};
  for (const Cause& cause : verdict.causes) {
    Json findings = Json::array();
    for (const Finding& finding : cause.findings) {
      findings.push_back({{"suite", finding.suite},
                          {"cell", ToJson(finding.cell)},
                          {"test", finding.test},
                          {"message", finding.message},
                          {"differences", finding.differences},
                          {"history", HistoryOf(input, finding)},
                          {"owner", input.matrix.OwnerOf(finding.suite)},
                          {"repeat", Repeat(input.run, finding)}});
    }
    json["causes"].push_back({{"reason", NameOf(cause.reason)},
                              {"blocking", Blocks(cause.reason)},
                              {"when", ToJson(cause.common)},
                              {"findings", std::move(findings)}});
    if (const std::string remedy = RemedyOf(input, cause); !remedy.empty())
      json["causes"].back()["remedy"] = remedy;
  }
  return Dump(json) + "\n";
}

std::string GateSummaryJson(const GateInput& input, const GateVerdict& verdict) {
  const size_t shown = std::min(verdict.causes.size(), kMostCausesShown);
  Json json = {{"sides", Sides(input)},
               {"summary", Summary(input, verdict)},
               {"notes", Json::array()},
               {"causes", Json::array()},
               {"more_causes", verdict.causes.size() - shown}};
  for (const std::string& note : input.notes) {
    if (json["notes"].size() < kMostCausesShown) json["notes"].push_back(FirstLine(note, 600));
  }
  for (const Cause& cause : std::span(verdict.causes).first(shown)) {
    Json findings = Json::array();
    for (const Finding& finding : cause.findings) {
      if (findings.size() == kMostFindingsShown || Place(finding).empty()) break;
      const auto [cell, test] = RowsOf(input, finding);
      findings.push_back({{"suite", finding.suite},
                          {"cell", ToJson(finding.cell)},
                          {"id", FirstLine(finding.test, 400)},
                          {"history", HistoryOf(input, finding)},
                          {"row", cell},
                          {"test", test}});
    }
    json["causes"].push_back({{"title", TitleOf(cause.reason)},
                              {"blocking", Blocks(cause.reason)},
                              {"message", FirstLine(cause.findings.front().message, 800)},
                              {"remedy", FirstLine(RemedyOf(input, cause), 800)},
                              {"count", cause.findings.size()},
                              {"findings", std::move(findings)}});
  }
  return Dump(json);
}

std::string GateMarkdown(const GateInput& input, const GateVerdict& verdict) {
  std::string text =
      absl::StrCat(kCommentMarker, "\n## Gauntlet: ", verdict.green ? "✅ green" : "❌ red", "\n\n",
                   Code(Sides(input)), "\n\n", Summary(input, verdict), "\n\n", LinksOfRun(input));
  std::vector<std::string> notes;
  for (const std::string& note : input.notes) {
    if (notes.size() < 20) notes.push_back(FirstLine(note, 600));
  }
  // The comment is read far from the machine that ran the tests.
  std::optional<Run> run = input.run;
  if (run) run->RepeatInAnyClone();
  if (run && !verdict.green) AddWayToHead(*run, notes);
  if (!notes.empty()) absl::StrAppend(&text, CodeBlock(notes), "\n");
  size_t shown = 0;
  bool folded = false;
  for (const Cause& cause : verdict.causes) {
    const std::string section = absl::StrCat(
        "**", Heading(cause), "**", Where(cause).empty() ? "" : ", all with " + Code(Where(cause)),
        LinksOfCause(input, cause), "\n", CodeBlock(Details(input, cause, run)), "\n");
    // Room is left for the closing lines. Bytes are never fewer than the characters GitHub counts.
    if (text.size() + section.size() + 500 > kCommentLimit) break;
    if (!Blocks(cause.reason) && !std::exchange(folded, true))
      text += "<details><summary>Not blocking</summary>\n\n";
    text += section;
    ++shown;
  }
  if (folded) text += "</details>\n\n";
  if (shown < verdict.causes.size()) {
    absl::StrAppend(&text, "And ", verdict.causes.size() - shown,
                    " more causes: `gauntlet gate --json` has them all.\n");
  }
  return text;
}

}  // namespace gauntlet::matrix
