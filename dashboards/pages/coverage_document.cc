// Which combinations really ran, and the device time that they took.

#include <algorithm>

#include "dashboards/pages/parts.h"
#include "matrix/expand/planner.h"
#include "matrix/expand/tuples.h"

namespace gauntlet::dashboards {
namespace {

// A cell whose tests all skipped, or were refused, has exercised nothing.
bool ReallyRan(const matrix::Point& point) {
  return point.evidence == matrix::Evidence::kRan && point.status >= matrix::Status::kPassed &&
         point.status != matrix::Status::kMissing;
}

Json SuiteCoverage(const matrix::Timeline& timeline, const matrix::Suite& suite) {
  std::map<std::string, std::vector<matrix::Cell>> cells = {
      {"planned", {}}, {"latest", {}}, {"ever", {}}};
  for (const auto& [identity, track] : timeline.tracks) {
    if (track.latest.suite != suite.name) continue;
    if (track.points.back().row != 0) cells["planned"].push_back(track.latest.cell);
    if (ReallyRan(track.points.back())) cells["latest"].push_back(track.latest.cell);
    if (std::ranges::any_of(track.points, ReallyRan)) cells["ever"].push_back(track.latest.cell);
  }
  matrix::Solver solver = SolverFor(timeline.matrix, suite);
  Json json = {{"suite", suite.name}, {"strengths", Json::array()}};
  for (int strength = std::clamp(solver.size(), 1, 2); strength <= std::min(solver.size(), 3);
       ++strength) {
    Json entry = {{"strength", strength}};
    for (const auto& [name, some] : cells) {
      const matrix::Coverage coverage =
          MeasureCoverage(solver, strength, some).value_or(matrix::Coverage());
      entry[name] = coverage.covered;
      entry["possible"] = coverage.possible;
    }
    if (entry["possible"] > 0) json["strengths"].push_back(std::move(entry));
  }
  return json;
}

}  // namespace

Json CoverageDocument(const TierDigest& tier) {
  const matrix::Timeline& timeline = tier.timeline;
  Json json = {{"suites", Json::array()}, {"time", Json::array()}};
  for (const matrix::Suite& suite : timeline.matrix.suites) {
    const auto is_own = [&](const auto& entry) { return entry.second.latest.suite == suite.name; };
    if (std::ranges::none_of(timeline.tracks, is_own)) continue;
    Json coverage = SuiteCoverage(timeline, suite);
    if (!coverage["strengths"].empty()) json["suites"].push_back(std::move(coverage));
  }
  std::map<std::string, std::vector<double>> seconds;
  for (const auto& [identity, track] : timeline.tracks) {
    for (int run = 0; run <= timeline.last(); ++run) {
      if (track.points[run].evidence != matrix::Evidence::kRan) continue;
      std::vector<double>& by_run =
          seconds[std::string(matrix::ValueOf(track.latest.cell, matrix::kGpuAxis))];
      by_run.resize(timeline.runs.size());
      by_run[run] += track.points[run].seconds;
    }
  }
  for (const auto& [gpu, by_run] : seconds)
    json["time"].push_back({{"gpu", gpu}, {"seconds", by_run}});
  return json;
}

}  // namespace gauntlet::dashboards
