#include "matrix/result/result.h"

#include <numeric>
#include <random>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "matrix/base/clock.h"
#include "matrix/base/text.h"

namespace gauntlet::matrix {

std::string TestId(std::string_view path, std::string_view name) {
  return absl::StrCat(path, path.empty() ? "" : "::", name);
}

std::string_view CaseResult::Property(const std::string& key) const {
  const auto found = properties.find(key);
  return found == properties.end() ? std::string_view() : found->second;
}

void CaseResult::Fail(std::string_view why) {
  status = Status::kFailed;
  message = absl::StrCat(why, message.empty() ? "" : "\n", message);
}

std::string Run::RepeatCommand(const std::string& suite, const Cell& cell) const {
  const auto found = repeat.find(suite);
  if (found == repeat.end()) return "";
  std::vector<std::string> arguments = found->second;
  // A matrix would vary the axes that are left out. Other commands take their defaults, except that
  // the default GPU depends on the machine.
  Cell settings = matrix_text.empty() ? WithoutDefaults(cell, axes) : cell;
  if (const auto gpu = cell.find(kGpuAxis); gpu != cell.end()) settings.insert(*gpu);
  for (std::string& argument : SetArguments(settings)) arguments.push_back(std::move(argument));
  return ShellLine(arguments);
}

std::string NewRunId() {
  return absl::StrFormat("%s-%08x", FormatTime(Now(), "%Y%m%d-%H%M%S"), std::random_device()());
}

Counts& Counts::operator+=(const Counts& other) {
  for (size_t i = 0; i < by_status.size(); ++i) by_status[i] += other.by_status[i];
  return *this;
}

int64_t Counts::Total() const {
  return std::accumulate(by_status.begin(), by_status.end(), int64_t{0});
}

std::string Counts::Text() const {
  std::vector<std::string> parts;
  using enum Status;
  for (const Status status :
       {kPassed, kFailed, kMissing, kFlaky, kXpass, kXfail, kRefused, kSkipped}) {
    if ((*this)[status] > 0) parts.push_back(absl::StrCat((*this)[status], " ", NameOf(status)));
  }
  return parts.empty() ? "none" : absl::StrJoin(parts, ", ");
}

}  // namespace gauntlet::matrix
