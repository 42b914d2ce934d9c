#include "matrix/gate/companions.h"

#include <algorithm>
#include <map>
#include <ranges>
#include <set>

#include "matrix/history/other_attempts.h"
#include "matrix/result/timings.h"

namespace gauntlet::matrix {
namespace {

bool ReportsTiming(Database& store, const RunInfo& run, int64_t identity) {
  const std::optional<CellResult> cell = CellInRun(store, run.row, identity);
  if (!cell) return false;
  bool found = false;
  ForEachMetric(store, cell->row, [&](int64_t, const std::string& metric, const auto&) {
    found |= IsTiming(metric);
  });
  return found;
}

}  // namespace

std::vector<RunInfo> CompanionsOf(Database& store, const std::string& commit, const RunInfo& head) {
  std::set<std::string> attempts = {head.id};
  for (const RunInfo& other : OtherRuns(store, head)) {
    if (other.tier == head.tier) attempts.insert(other.id);
  }
  std::vector<RunInfo> runs = RunsOfCommit(store, commit);
  std::erase_if(runs, [&](const RunInfo& run) {
    return !attempts.contains(run.parent) || !run.CountsFor(head.change);
  });
  std::ranges::stable_sort(runs, std::greater(), &RunInfo::created);
  return runs;
}

std::vector<CellResult> BaselineCells(Database& store, const std::string& base_commit,
                                      const RunInfo& head, std::span<const CellResult> head_cells) {
  std::map<int64_t, int64_t> head_rows;
  for (const CellResult& cell : head_cells) head_rows[cell.identity] = cell.row;
  std::vector<CellResult> cells;
  for (const RunInfo& run : CompanionsOf(store, base_commit, head)) {
    if (run.kind != RunKind::kBaseline) continue;
    for (CellResult& cell : CellsOfRun(store, run.row)) {
      const int64_t head_row = head_rows[cell.identity];
      // For ingested reports, the base's cells serve as the plan. Another run's cells must not be
      // added to it.
      if (head_row == 0 && head.kind == RunKind::kIngested && run.parent != head.id) continue;
      if (cell.counts.Total() > 0 &&
          BestEvidenceOfCell(store, cell.row) >= BestEvidenceOfCell(store, head_row))
        cells.push_back(std::move(cell));
    }
  }
  return cells;
}

std::vector<TimedCell> TimedCells(Database& store, const std::string& base_commit,
                                  const RunInfo& head) {
  const auto sides = [&](const std::string& commit, RunKind kind) {
    std::vector<RunInfo> runs = CompanionsOf(store, commit, head);
    std::erase_if(runs, [&](const RunInfo& run) { return run.kind != kind; });
    return runs;
  };
  const std::vector<RunInfo> of_head = sides(head.revision.commit, RunKind::kHeadTiming);
  const auto oldest_first = std::views::reverse(of_head);
  std::vector<TimedCell> timed;
  for (const RunInfo& run : sides(base_commit, RunKind::kBaseTiming)) {
    // The head's side has the same time, or in older stores a slightly later one. Anything later
    // may belong to another base.
    const auto other = std::ranges::find_if(oldest_first, [&](const RunInfo& side) {
      return side.parent == run.parent && side.created >= run.created;
    });
    if (other == oldest_first.end()) continue;
    for (CellResult& cell : CellsOfRun(store, other->row)) {
      std::optional<CellResult> base = CellInRun(store, run.row, cell.identity);
      if (base && base->device == cell.device) timed.push_back({*std::move(base), std::move(cell)});
    }
  }
  return timed;
}

std::string RefusalOf(Database& store, const std::string& base_commit, const RunInfo& head) {
  std::map<int64_t, double> compared;  // when last, by identity
  for (const RunInfo& run : CompanionsOf(store, base_commit, head)) {
    std::vector<CellResult> cells = CellsOfRun(store, run.row);
    const std::string refusal = LoadHeader(store, run.row).refusal;
    // An earlier run's refusal counts only if it may hide a slowdown. The gate notices a missing
    // baseline anyway, and no later comparison might come to clear the refusal.
    if (!refusal.empty() && run.parent != head.id) {
      std::erase_if(cells, [&](const CellResult& cell) {
        return !ReportsTiming(store, head, cell.identity);
      });
      if (cells.empty()) continue;
    }
    const auto was_compared_later = [&](const CellResult& cell) {
      return compared.contains(cell.identity) && compared.at(cell.identity) > run.created;
    };
    if (refusal.empty()) {
      for (const CellResult& cell : cells) compared.emplace(cell.identity, run.created);
    } else if (compared.empty() || !std::ranges::all_of(cells, was_compared_later)) {
      return refusal;
    }
  }
  return "";
}

}  // namespace gauntlet::matrix
