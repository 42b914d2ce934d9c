// The best that is known of every cell, for the compatibility page.

#include <algorithm>

#include "dashboards/pages/parts.h"
#include "matrix/base/clock.h"

namespace gauntlet::dashboards {
namespace {

using matrix::Status;

constexpr double kStaleSeconds = 7 * matrix::kSecondsPerDay;

struct Sighting {
  const matrix::RunInfo* run;
  const matrix::Point* point;
};

struct Choice {
  Sighting sighting;
  bool superseded = false;
};

// Picks the latest result, unless that is a pass on weaker evidence than an earlier result. The
// earlier one is marked superseded if another commit has planned the cell since.
Choice Choose(std::vector<Sighting> sightings) {
  std::ranges::sort(sightings, std::greater(), [](const Sighting& seen) {
    return std::tuple(seen.run->position, seen.run->generation, seen.run->row);
  });
  const Sighting* best = nullptr;
  for (const Sighting& seen : sightings) {
    if (!seen.point->HasResults()) continue;
    if (best == nullptr || (best->point->status == Status::kPassed &&
                            seen.point->Strength() > best->point->Strength()))
      best = &seen;
  }
  if (best == nullptr) return {sightings.front()};
  const matrix::Revision& shown = best->run->revision;
  const matrix::Revision& newest = sightings.front().run->revision;
  return {*best, shown.commit != newest.commit || shown.changes != newest.changes};
}

Json ExpressionJson(const matrix::Expression& expression) {
  using Kind = matrix::Expression::Kind;
  if (expression.kind == Kind::kIn) return {{"axis", expression.axis}, {"in", expression.values}};
  Json operands = Json::array();
  for (const matrix::Expression& operand : expression.operands)
    operands.push_back(ExpressionJson(operand));
  return {{expression.kind == Kind::kNot   ? "not"
           : expression.kind == Kind::kAnd ? "and"
                                           : "or",
           std::move(operands)}};
}

Json Source(matrix::Database& store, const Digest& digest, bool ad_hoc, Links& links) {
  std::map<int64_t, std::vector<Sighting>> sightings;
  const matrix::Timeline* newest = nullptr;
  for (const TierDigest& tier : digest.tiers) {
    const matrix::Timeline& timeline = tier.timeline;
    if ((timeline.name == matrix::kAdHocTimeline) != ad_hoc) continue;
    if (newest == nullptr || timeline.runs.back().position > newest->runs.back().position)
      newest = &timeline;
    for (const auto& [identity, track] : timeline.tracks) {
      for (int run = 0; run <= timeline.last(); ++run) {
        if (track.points[run].row != 0)
          sightings[identity].push_back({&timeline.runs[run], &track.points[run]});
      }
    }
  }
  Json json = {{"cells", Json::array()}, {"axes", Json::array()}, {"exclusions", Json::array()}};
  if (newest == nullptr) return json;
  std::vector<matrix::Axis> axes = newest->header.axes;
  for (auto& entry : sightings) {
    const Choice choice = Choose(std::move(entry.second));
    const matrix::CellResult cell =
        CellAt(store, choice.sighting.point->row).value_or(matrix::CellResult());
    for (const auto& [axis, value] : cell.cell) AddValue(axis, value, axes);
    links.insert(cell.row);
    json["cells"].push_back(
        {{"row", cell.row},
         {"suite", cell.suite},
         {"cell", matrix::ToJson(cell.cell)},
         {"status", NameOf(cell.status)},
         {"evidence", NameOf(cell.evidence)},
         {"stale",
          cell.finished > 0 && (choice.superseded || digest.now - cell.finished > kStaleSeconds)},
         {"counts", ToJson(cell.counts)},
         {"cases_by_evidence", matrix::ToJson(cell.cases_by_evidence)},
         {"commit", ShortName(choice.sighting.run->revision)},
         {"time", cell.finished},
         {"driver", cell.driver},
         {"note", cell.note},
         {"caveats", cell.caveats}});
  }
  for (const matrix::Axis& axis : axes)
    json["axes"].push_back({{"name", axis.name}, {"values", axis.values}});
  for (const matrix::Exclusion& exclusion : newest->matrix.exclusions) {
    json["exclusions"].push_back(
        {{"when", ExpressionJson(exclusion.when)}, {"reason", exclusion.reason}});
  }
  return json;
}

}  // namespace

Json GridDocument(matrix::Database& store, const Digest& digest, Links& links) {
  return {{"tiers", Source(store, digest, false, links)},
          {"ad_hoc", Source(store, digest, true, links)}};
}

}  // namespace gauntlet::dashboards
