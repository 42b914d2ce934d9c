#include "matrix/gate/gate_input.h"

#include <algorithm>
#include <iterator>
#include <map>

#include "absl/strings/match.h"
#include "absl/strings/str_join.h"
#include "matrix/base/clock.h"
#include "matrix/base/status.h"
#include "matrix/base/text.h"
#include "matrix/gate/companions.h"
#include "matrix/gate/gate_cases.h"
#include "matrix/gate/gate_metrics.h"
#include "matrix/gate/rule_changes.h"
#include "matrix/history/base_run.h"
#include "matrix/history/other_attempts.h"
#include "matrix/spec/matrix_file.h"

namespace gauntlet::matrix {
namespace {

constexpr int kMostJobs = 1000;

// The pull request's own attempts count, even if its latest run is one that counts for everyone.
RunInfo RunAsJudged(const Head& head) {
  RunInfo run = *head.run;
  run.change = head.change;
  return run;
}

void FindExitCodes(Database& store, std::span<const CellResult> cells, GateInput& input) {
  for (const CellResult& cell : cells) {
    if (cell.status != Status::kFailed) continue;
    for (const JobResult& job : JobsOfCell(store, cell.row, kMostJobs)) {
      if (!job.exit_codes.empty() && job.exit_codes.back() != 0)
        input.exit_codes[cell.row].insert(job.exit_codes.back());
    }
  }
}

// Sampled plans differ in their cells, so only a whole suite or axis value that is gone is news.
void NoteNarrowerPlan(std::span<const CellResult> base, GateInput& input) {
  std::set<int64_t> kept;
  std::map<std::string, std::set<Cell::value_type>> settings_of_suite;
  for (const CellResult& cell : input.head) {
    kept.insert(cell.identity);
    settings_of_suite[cell.suite].insert(cell.cell.begin(), cell.cell.end());
  }
  std::set<std::string> gone_suites;
  std::map<Cell::value_type, std::set<std::string>> suites_without;
  for (const CellResult& cell : base) {
    if (kept.contains(cell.identity)) continue;
    const auto planned = settings_of_suite.find(cell.suite);
    if (planned == settings_of_suite.end()) {
      gone_suites.insert(cell.suite);
      continue;
    }
    for (const auto& setting : cell.cell) {
      if (!planned->second.contains(setting)) suites_without[setting].insert(cell.suite);
    }
  }
  for (const std::string& suite : gone_suites)
    input.notes.push_back(absl::StrCat("The head no longer plans the suite ", suite, "."));
  for (const auto& [setting, suites] : suites_without) {
    input.notes.push_back(absl::StrCat("The head no longer plans ", CellText({setting}), " for ",
                                       absl::StrJoin(suites, ", "), "."));
  }
}

bool HasDirtyRun(Database& store, const std::string& commit) {
  return std::ranges::any_of(RunsOfCommit(store, commit), [](const RunInfo& run) {
    return run.SpeaksForCommit() && !run.revision.changes.empty();
  });
}

// Returns the header of the run that stands for the base, if there is one.
std::optional<Run> LoadBase(Database& store, const GateQuery& query, const std::string& commit,
                            const Head& head, GateInput& input) {
  const RunInfo judged = RunAsJudged(head);
  std::optional<Run> header;
  for (const RunInfo& companion : CompanionsOf(store, commit, judged)) {
    // In older stores, a run that holds only a refusal has the head's matrix file, not the base's.
    if (!header || !header->refusal.empty()) header = LoadHeader(store, companion.row);
  }
  input.refusal = RefusalOf(store, commit, judged);
  // The gate takes the first base cell of each identity, so those that were made for this
  // head go before the base's own run.
  input.base = BaselineCells(store, commit, judged, input.head);
  const std::optional<RunInfo> run =
      FindBaseRun(store, query.base, head.run->tier, head.change, head.run->row);
  if (!run && input.base.empty()) {
    input.notes.push_back(absl::StrCat(
        "Neither the base ", input.base_name, " nor an ancestor has another run of the tier ",
        head.run->tier, ", so tests that went away cannot be noticed."));
  }
  if (!run) return header;
  std::vector<CellResult> cells = CellsOfRun(store, run->row);
  if (run->revision.commit != commit) {
    input.notes.push_back(absl::StrCat("The base ", input.base_name, " has no results",
                                       HasDirtyRun(store, commit) ? " of a clean tree" : "",
                                       ", so its nearest ancestor that has, ",
                                       ShortName(run->revision),
                                       ", stands in. It excuses nothing."));
    input.stand_in_name = "the base's ancestor";
  } else {
    if (!run->revision.changes.empty()) {
      input.notes.emplace_back(
          "The base's results are of a tree with uncommitted changes. They excuse nothing.");
      input.stand_in_name = "a changed tree of the base";
    }
    // A base at the head's own commit must not be filled in from the head.
    if (commit != head.commit) AddOtherCells(store, *run, cells);
  }
  if (!input.stand_in_name.empty()) {
    for (const CellResult& cell : cells) input.stand_ins.insert(cell.row);
  }
  input.base_name = ShortName(run->revision);
  AddOtherAttempts(store, *run, cells);
  if (head.run->kind == RunKind::kTier) NoteNarrowerPlan(cells, input);
  std::ranges::move(cells, std::back_inserter(input.base));
  return LoadHeader(store, run->row);
}

// From --matrix, or else from git, or else as the base's run has it.
absl::StatusOr<std::optional<Matrix>> RulesOfBase(const GateQuery& query, const Run& head,
                                                  const std::optional<Run>& base) {
  if (!query.rules_path.empty()) return ParseMatrix(query.rules_text, query.rules_path);
  if (const auto file = query.base_files.find(head.origin.matrix_file);
      file != query.base_files.end() && !file->second.empty()) {
    absl::StatusOr<Matrix> rules = ParseMatrix(file->second, file->first);
    if (rules.ok()) return *std::move(rules);
    if (!base) return rules.status();
  }
  if (!base) return std::nullopt;
  // Reports that came without a matrix file had no waivers, and every cell had to run.
  if (base->matrix_text.empty()) return Matrix{.axes = head.axes, .tiers = {Tier()}};
  return ParseMatrix(base->matrix_text, base->matrix_path);
}

void ChooseRules(const GateQuery& query, const std::optional<Run>& base, GateInput& input) {
  const Run& head = *input.run;
  absl::StatusOr<std::optional<Matrix>> found = RulesOfBase(query, head, base);
  if (!found.ok()) {
    input.weakenings = {
        absl::StrCat("The base's matrix file cannot be read, so any rule may be weaker: ",
                     found.status().message())};
    return;
  }
  std::optional<Matrix>& rules = *found;
  if (rules && !head.matrix_text.empty()) {
    RuleChanges changes = CompareRules(*rules, input.matrix, head.tier);
    input.weakenings = std::move(changes.weakenings);
    if (!input.weakenings.empty() && query.allow_rule_changes) return;
    input.matrix = std::move(changes.held);
    for (CellResult& cell : input.head)
      cell.must_run |= !input.weakenings.empty() && rules->MustRun(head.tier, cell.cell);
  } else if (!input.matrix.waivers.empty()) {
    input.notes.emplace_back("The base's matrix file is not known, so the head's waivers apply.");
  }
  if (!query.rules_path.empty()) input.matrix = *std::move(rules);
}

// Fails for an unknown base. Outside git, a store with no other commit has no base to name, so any
// name passes.
absl::Status CheckBaseIsKnown(Database& store, const GateQuery& query, const std::string& base,
                              const std::string& head) {
  if (!query.base.commit.hash.empty() || !RunsOfCommit(store, base).empty())
    return absl::OkStatus();
  std::vector<std::string> stored;
  for (const RunInfo& run : AllRuns(store)) {
    if (run.revision.commit != head &&
        std::ranges::count(stored, ShortName(run.revision.commit)) == 0 && stored.size() < 8)
      stored.push_back(ShortName(run.revision.commit));
  }
  if (stored.empty() && !query.in_git) return absl::OkStatus();
  return Invalid("--base ", FirstLine(base, 80), ": neither a git commit nor a label with results",
                 stored.empty() ? "" : "; the latest with results are ",
                 absl::StrJoin(stored, ", "));
}

// Uncommitted changes speak only for a working tree that has some.
bool MayBeJudged(const RunInfo& run, const GateQuery& query) {
  return run.revision.changes.empty() || !query.head_tree.empty();
}

// Picks the pull request that was named, or else the one that the head's runs belong to. A pull
// request's uploads never count for a commit that is judged on the main line.
absl::Status ChooseChange(Database& store, const GateQuery& query, Head& head) {
  head.change = Origin{.pull_request = query.pull_request}.Change();
  std::set<std::string> changes;
  for (const RunInfo& run : RunsOfCommit(store, head.commit)) {
    if (run.SpeaksForCommit() && MayBeJudged(run, query)) changes.insert(run.change);
  }
  if (head.change.empty() && changes.contains(query.ref)) head.change = query.ref;
  if (changes.empty() || changes.contains(head.change) || changes.contains(""))
    return absl::OkStatus();
  if (query.pull_request > 0 || (!query.ref.empty() && LineOf(store, query.ref).is_main)) {
    head.notes.push_back(absl::StrCat("The head's only runs count for ",
                                      absl::StrJoin(changes, ", "),
                                      " alone; --pr or --ref chooses."));
  } else if (changes.size() == 1) {
    head.change = *changes.begin();
  } else {
    return Invalid(ShortName(head.commit), " has runs of ", absl::StrJoin(changes, " and "),
                   "; choose with --pr or --ref");
  }
  return absl::OkStatus();
}

void LoadHead(Database& store, const Head& head, GateInput& input) {
  const RunInfo run = RunAsJudged(head);
  if (!run.revision.changes.empty())
    input.notes.emplace_back("The head's results are of a tree with uncommitted changes.");
  if (input.run->left_out > 0)
    input.notes.push_back(
        absl::StrCat("A budget left ", Count(input.run->left_out, "cell"), " out of the plan."));
  input.head = CellsOfRun(store, run.row);
  AddOtherCells(store, run, input.head);
  AddOtherAttempts(store, run, input.head);
  std::set<std::string> remarks;
  for (CellResult& cell : input.head) {
    // Some reports may have come before the one that brought the matrix file.
    if (run.kind == RunKind::kIngested) cell.must_run = input.matrix.MustRun(run.tier, cell.cell);
    if (!cell.incomplete && !cell.note.empty() && remarks.size() < 10)
      remarks.insert(absl::StrCat(cell.suite, ": ", cell.note));
  }
  input.notes.insert(input.notes.end(), remarks.begin(), remarks.end());
}

// A misspelt tier is bad usage. A tier that has just not run for the head is a red verdict.
absl::StatusOr<std::string> SpellTier(Database& store, const std::string& head,
                                      const std::string& tier) {
  if (tier.empty()) return tier;
  for (const RunInfo& run : RunsOfCommit(store, head)) {
    if (absl::EqualsIgnoreCase(run.tier, tier)) return run.tier;
  }
  for (const RunInfo& run : RunsOfCommit(store, head)) {
    if (run.kind != RunKind::kTier) continue;
    const Run header = LoadHeader(store, run.row);
    ABSL_ASSIGN_OR_RETURN(const Matrix matrix, ParseMatrix(header.matrix_text, header.matrix_path));
    ABSL_ASSIGN_OR_RETURN(const Tier* known, matrix.FindTier(tier));
    return known->name;
  }
  return tier;
}

}  // namespace

absl::StatusOr<Head> FindHead(Database& store, const GateQuery& query) {
  Head head{.commit = ResolveCommit(store, query.head)};
  ABSL_ASSIGN_OR_RETURN(const std::string tier, SpellTier(store, head.commit, query.tier));
  ABSL_RETURN_IF_ERROR(ChooseChange(store, query, head));
  head.run =
      LatestRun(store, head.commit, {.tier = tier, .change = head.change, .tree = query.head_tree});
  if (head.run && !MayBeJudged(*head.run, query)) head.run.reset();
  if (!head.run && query.head_tree.empty() && HasDirtyRun(store, head.commit)) {
    head.notes.emplace_back(
        "Results of a tree with uncommitted changes do not stand for the head's commit. Run it "
        "from a clean checkout.");
  }
  if (!head.run && head.notes.empty() && !RunsOfCommit(store, head.commit).empty()) {
    head.notes.emplace_back(
        "The head has only ad hoc runs, or runs of other tiers, and those never stand in.");
  }
  return head;
}

std::string WantedFile(Database& store, const GateQuery& query, const Head& head) {
  if (!head.run || query.base.commit.hash.empty() || !query.rules_path.empty()) return "";
  const std::string file = LoadHeader(store, head.run->row).origin.matrix_file;
  return query.base_files.contains(file) ? "" : file;
}

absl::StatusOr<GateInput> LoadGateInput(Database& store, const GateQuery& query, const Head& head) {
  const std::string base_commit = ResolveCommit(store, query.base.commit);
  ABSL_RETURN_IF_ERROR(CheckBaseIsKnown(store, query, base_commit, head.commit));
  GateInput input{.head_name = ShortName(head.commit),
                  .base_name = ShortName(base_commit),
                  .allow_rule_changes = query.allow_rule_changes,
                  .allow_removed = query.allow_removed,
                  .failed_jobs = query.failed_jobs,
                  .today = DateOf(Now()),
                  .notes = head.notes,
                  .pages = query.pages};
  input.notes.insert(input.notes.end(), query.notes.begin(), query.notes.end());
  if (!query.base.note.empty()) input.notes.push_back(query.base.note);
  if (!head.run) return input;
  const Run& header = input.run.emplace(LoadHeader(store, head.run->row));
  input.head_name = ShortName(head.run->revision);
  if (!header.matrix_text.empty()) {
    ABSL_ASSIGN_OR_RETURN(input.matrix, ParseMatrix(header.matrix_text, header.matrix_path));
  }
  LoadHead(store, head, input);
  const std::optional<Run> base = LoadBase(store, query, base_commit, head, input);
  ChooseRules(query, base, input);
  PairCells(base ? base->axes : header.axes, input);
  LoadCases(store, input);
  FindExitCodes(store, input.head, input);
  FindExitCodes(store, input.base, input);
  AddFlakes(store, input);
  AddMetrics(store, base_commit, RunAsJudged(head), input);
  return input;
}

}  // namespace gauntlet::matrix
