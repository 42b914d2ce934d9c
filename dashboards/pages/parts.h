// Helpers shared by the files that build the pages' documents.

#ifndef DASHBOARDS_PAGES_PARTS_H_
#define DASHBOARDS_PAGES_PARTS_H_

#include <set>
#include <string>

#include "absl/strings/escaping.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "dashboards/digest/digest.h"
#include "matrix/base/text.h"
#include "matrix/result/json.h"
#include "nlohmann/json.hpp"

namespace gauntlet::dashboards {

using matrix::Json;

// The index document passes these two limits on to the pages.
inline constexpr int kCasesPerPage = 200;
inline constexpr int kTestsPerSeriesDocument = 32;

// A tier's name may hold anything, so files and addresses use this.
inline std::string TierKey(const std::string& tier) { return matrix::HexDigest(tier).substr(0, 8); }

// To six digits, which halves a document of measurements.
inline double Rounded(double value) {
  return absl::SimpleAtod(absl::StrCat(value), &value) ? value : 0;
}

inline Json RunOrNull(std::optional<int> run) { return run ? Json(*run) : Json(); }

inline Json RunJson(const matrix::RunInfo& run) {
  return {{"row", run.row},
          {"id", run.id},
          {"commit", run.revision.commit},
          {"name", ShortName(run.revision)},
          {"subject", run.revision.subject},
          {"time", run.created},
          {"ref", run.ref},
          {"change", run.change},
          {"tier", TimelineOf(run)}};
}

// A safe document name for a thing whose own name may be any text, such as a commit's label.
inline std::string DocumentName(std::string_view kind, std::string_view text) {
  return absl::StrCat(kind, "-", absl::BytesToHexString(text));
}

// The cells that pages link to.
using Links = std::set<int64_t>;

Json GridDocument(matrix::Database& store, const Digest& digest, Links& links);
Json OverviewDocument(matrix::Database& store, const TierDigest& tier, Links& links);
Json HistoryDocument(const TierDigest& tier, Links& links);
// Adds the names of the documents that it leads to.
Json PerformanceDocument(matrix::Database& store, const TierDigest& tier,
                         std::set<std::string>& details);
Json CoverageDocument(const TierDigest& tier);

Json SlowestDocument(matrix::Database& store, const TierDigest& tier, Links& links,
                     std::set<std::string>& details);
Json ChangesDocument(matrix::Database& store, Links& links, std::set<std::string>& details);
Json RunnersDocument(matrix::Database& store, const Digest& digest);

// Detail documents. If the store lacks the subject, the document says so.
Json CommitDocument(matrix::Database& store, const matrix::Line& line, const std::string& name);
Json ChangeDocument(matrix::Database& store, const std::string& name);
Json TestDocument(matrix::Database& store, const matrix::Line& line, int64_t test);
Json SearchDocument(matrix::Database& store, const matrix::Line& line, std::string_view text);

// The gist, for a reader without scripts.
std::string PlainHtml(const Digest& digest);

}  // namespace gauntlet::dashboards

#endif  // DASHBOARDS_PAGES_PARTS_H_
