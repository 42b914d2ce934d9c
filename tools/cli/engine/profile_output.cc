#include "tools/cli/engine/profile_output.h"

#include <algorithm>

#include "absl/strings/str_format.h"
#include "matrix/base/text.h"
#include "support/write_file.h"

namespace gauntlet::cli {

namespace {

// Such as "12.3x memory !".
std::string DistanceText(const StepProfile& step, const Roofline& roofline) {
  const double distance = roofline.DistanceOf(step);
  return absl::StrFormat("%6.1fx %s%s", distance, roofline.FloorOf(step).bound,
                         distance >= kFarFromRoofline ? " !" : "");
}

std::string RooflineSummary(std::span<const StepProfile> steps, const Roofline& roofline) {
  int far = 0;
  double lost = 0;
  for (const StepProfile& step : steps) {
    if (roofline.DistanceOf(step) < kFarFromRoofline) continue;
    ++far;
    lost += step.seconds - roofline.FloorOf(step).seconds;
  }
  return absl::StrFormat(
      "  ! marks %s at %g times the roofline or more, %.1f us above it in all. A copy moves %.0f "
      "GB/s%s.\n",
      matrix::Count(far, "step"), kFarFromRoofline, lost * 1e6, roofline.bytes_per_second * 1e-9,
      roofline.peaks ? "" : ", and this GPU's peak arithmetic is not known");
}

}  // namespace

std::string ProfileTable(std::span<const StepProfile> steps,
                         const std::optional<Roofline>& roofline) {
  constexpr size_t kMostRows = 30;
  struct Row {
    const StepProfile* first;
    int count = 0;
    double seconds = 0;
  };
  std::vector<Row> rows;
  double total = 0;
  for (const StepProfile& step : steps) {
    auto row = std::ranges::find_if(rows, [&](const Row& each) {
      return std::tie(each.first->path, each.first->flops, each.first->bytes) ==
             std::tie(step.path, step.flops, step.bytes);
    });
    if (row == rows.end()) row = rows.insert(row, {&step});
    ++row->count;
    row->seconds += step.seconds;
    total += step.seconds;
  }
  std::ranges::sort(rows, std::greater(), &Row::seconds);
  std::string table =
      absl::StrFormat("  %6s %10s %5s %10s %8s %8s  %-20s %-32s %s\n", "share", "total us", "steps",
                      "each us", "GB/s", "TFLOP/s", "from its roofline", "path", "first node");
  for (const Row& row : std::span(rows).first(std::min(rows.size(), kMostRows))) {
    StepProfile mean = *row.first;
    const double each = mean.seconds = row.seconds / row.count;
    absl::StrAppendFormat(
        &table, "  %5.1f%% %10.1f %5d %10.1f %8.0f %8s  %-20s %-32s %s\n",
        100 * row.seconds / total, row.seconds * 1e6, row.count, each * 1e6,
        row.first->bytes / each * 1e-9,
        row.first->flops == 0 ? "" : absl::StrFormat("%.4g", row.first->flops / each * 1e-12),
        roofline ? DistanceText(mean, *roofline) : "", row.first->path,
        matrix::FirstLine(row.first->origin, 48));
  }
  return table + absl::StrFormat("  %6s %10.1f %5d\n", "all", total * 1e6, steps.size()) +
         (roofline ? RooflineSummary(steps, *roofline) : "");
}

Json JsonOf(std::span<const StepProfile> steps, const std::optional<Roofline>& roofline) {
  Json list = Json::array();
  for (const StepProfile& step : steps) {
    list.push_back({{"node", step.origin},
                    {"path", step.path},
                    {"microseconds", step.seconds * 1e6},
                    {"flops", step.flops},
                    {"bytes", step.bytes},
                    {"arithmetic", step.arithmetic}});
    if (!roofline) continue;
    const Floor floor = roofline->FloorOf(step);
    list.back().update({{"roofline_microseconds", floor.seconds * 1e6},
                        {"bound", floor.bound},
                        {"distance", roofline->DistanceOf(step)},
                        {"far", roofline->DistanceOf(step) >= kFarFromRoofline}});
  }
  return list;
}

Json JsonOf(const Roofline& roofline) {
  Json json = {{"bytes_per_second", roofline.bytes_per_second},
               {"launch_microseconds", roofline.launch_seconds * 1e6}};
  if (!roofline.peaks) return json;
  for (const char* type : {"f64", "f32", "tf32", "f16", "i8"})
    json["flops_per_second"][type] = roofline.peaks->Of(type);
  return json;
}

absl::Status WriteChromeTrace(std::span<const StepProfile> steps, const std::string& path) {
  Json events = Json::array();
  double now = 0;
  for (const Json& step : JsonOf(steps)) {
    events.push_back({{"name", step["path"]},
                      {"ph", "X"},
                      {"pid", 0},
                      {"tid", 0},
                      {"ts", now},
                      {"dur", step["microseconds"]},
                      {"args", step}});
    now += step["microseconds"].get<double>();
  }
  const Json trace = {{"traceEvents", events}};
  return WriteFile(path, trace.dump(-1, ' ', false, Json::error_handler_t::replace));
}

}  // namespace gauntlet::cli
