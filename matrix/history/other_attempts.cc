#include "matrix/history/other_attempts.h"

#include <algorithm>
#include <map>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "matrix/result/attempts.h"
#include "matrix/result/stand_ins.h"

namespace gauntlet::matrix {
namespace {

void AddFailures(Database& store, int64_t other_cell, CellResult& cell) {
  std::map<std::string, size_t> positions;
  for (size_t i = 0; i < cell.cases.size(); ++i) positions[cell.cases[i].id()] = i;
  ForEachCase(store, other_cell, Cases::kNotable, [&](const StoredCase& other) {
    if (other.status != Status::kFailed && other.status != Status::kFlaky) return;
    auto position = positions.find(other.id());
    if (position == positions.end()) {
      if (std::optional<StoredCase> own = CaseAt(store, cell.row, other.test)) {
        position = positions.emplace(other.id(), cell.cases.size()).first;
        cell.cases.push_back(*std::move(own));
      }
    }
    const bool is_absent = position == positions.end();
    if (is_absent && (!IsStandIn(other) || cell.incomplete)) return;
    CaseResult merged = MergeAttempts(
        other, is_absent
                   ? CaseResult{.path = other.path, .name = other.name, .evidence = cell.evidence}
                   : cell.cases[position->second]);
    if (const std::string note = RunnerFaultNote(merged);
        !note.empty() && !absl::StrContains(cell.note, note) && cell.note.size() < 1000)
      absl::StrAppend(&cell.note, cell.note.empty() ? "" : "; ", note);
    if (is_absent && merged.status == Status::kPassed) return;
    CaseResult& own = is_absent ? cell.cases.emplace_back() : cell.cases[position->second];
    if (!is_absent) --cell.counts[own.status];
    own = std::move(merged);
    ++cell.counts[own.status];
  });
  cell.status =
      std::max(cell.counts.Worst(), cell.incomplete ? Status::kMissing : Status::kSkipped);
}

}  // namespace

std::vector<RunInfo> OtherRuns(Database& store, const RunInfo& run) {
  // Without git and without --commit, every tree has this one name.
  if (run.revision.commit == kUnversioned) return {};
  std::vector<RunInfo> others = RunsOfCommit(store, run.revision.commit);
  std::erase_if(others, [&](const RunInfo& other) {
    const bool is_attempt = other.kind == RunKind::kTier ||
                            (other.kind == RunKind::kAdHoc && other.parent.empty()) ||
                            (other.kind == RunKind::kIngested && other.tier == run.tier);
    return other.row == run.row || other.revision.changes != run.revision.changes || !is_attempt ||
           !other.CountsFor(run.change);
  });
  if (others.empty()) return others;
  const Run own = LoadHeader(store, run.row);
  if (!run.SpeaksForCommit() && !own.own_commands) return {};
  std::erase_if(others, [&](const RunInfo& other) {
    if (other.kind == RunKind::kIngested) return false;
    const Run header = LoadHeader(store, other.row);
    return header.matrix_text != own.matrix_text ||
           (other.kind == RunKind::kAdHoc && !header.own_commands);
  });
  return others;
}

void AddOtherAttempts(Database& store, const RunInfo& run, std::span<CellResult> cells) {
  for (const RunInfo& other_run : OtherRuns(store, run)) {
    for (CellResult& cell : cells) {
      const std::optional<CellResult> other = CellInRun(store, other_run.row, cell.identity);
      if (!other || other->row == cell.row ||
          other->counts[Status::kFailed] + other->counts[Status::kFlaky] == 0)
        continue;
      // As within one run, a result on the device replaces one that was only compiled for it.
      if (BestEvidenceOfCell(store, other->row) >= BestEvidenceOfCell(store, cell.row))
        AddFailures(store, other->row, cell);
    }
  }
}

void AddOtherCells(Database& store, const RunInfo& run, std::vector<CellResult>& cells) {
  for (const RunInfo& other_run : OtherRuns(store, run)) {
    if (!other_run.SpeaksForCommit() || other_run.tier != run.tier) continue;
    std::map<int64_t, size_t> positions;
    for (size_t i = 0; i < cells.size(); ++i) positions[cells[i].identity] = i;
    for (CellResult& other : CellsOfRun(store, other_run.row)) {
      if (!positions.contains(other.identity)) {
        if (other_run.kind == run.kind && other_run.generation == run.generation)
          cells.push_back(std::move(other));
        continue;
      }
      CellResult& own = cells[positions[other.identity]];
      if (other.incomplete ||
          BestEvidenceOfCell(store, other.row) <= BestEvidenceOfCell(store, own.row))
        continue;
      other.must_run = own.must_run;
      own = std::move(other);
    }
  }
}

}  // namespace gauntlet::matrix
