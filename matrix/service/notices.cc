// Tests that begin to fail at one commit with similar messages get one post. Past ten such causes
// at once, one post sums up the rest. A post is not repeated, even after a restart, unless the
// failure is mended and comes back, the test gets a message that it has not had, or the metric
// worsens again. Dirty runs are never posted.

#include "matrix/service/notices.h"

#include <map>
#include <set>

#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "matrix/base/status.h"
#include "matrix/base/text.h"
#include "matrix/history/causes.h"
#include "matrix/history/metrics.h"
#include "matrix/history/trends.h"
#include "matrix/result/headline.h"
#include "matrix/result/json.h"
#include "nlohmann/json.hpp"
#include "re2/re2.h"

namespace gauntlet::matrix {
namespace {

constexpr size_t kMostTestsNamed = 5;

void RecordAsTold(Database& store, const Affliction& affliction) {
  store.Execute("INSERT OR REPLACE INTO notices VALUES (?, ?, ?)", affliction.cause,
                affliction.subject, affliction.commit);
}

std::set<std::string> CommitsAround(const Timeline& timeline, const std::string& commit) {
  constexpr int kReach = 3;
  std::set<std::string> commits;
  for (int run = 0; run <= timeline.last(); ++run) {
    if (timeline.runs[run].revision.commit != commit) continue;
    for (int near = std::max(0, run - kReach); near <= std::min(timeline.last(), run + kReach);
         ++near)
      commits.insert(timeline.runs[near].revision.commit);
  }
  return commits;
}

// Each way in which the test has failed since it last passed, with the first commit that had it.
std::map<std::string, std::string> WaysOfFailing(Database& store, const Timeline& timeline,
                                                 const Track& track, const FailureTrend& failure) {
  std::map<std::string, std::string> commits;
  std::set<std::string> headlines;
  bool has_begun = false;
  for (int run = 0; run <= timeline.last(); ++run) {
    const std::string& commit = timeline.runs[run].revision.commit;
    has_begun |= commit == failure.first_bad;
    if (!has_begun) continue;
    const std::optional<StoredCase> result = CaseAt(store, track.points[run].row, failure.test_row);
    if (!result || (result->status != Status::kFailed && result->status != Status::kXfail))
      continue;
    if (const auto [headline, is_new] = headlines.insert(Headline(*result)); is_new)
      commits.emplace(CauseKey(*headline, timeline.header.axes), commit);
  }
  return commits;
}

// Slack reads a mention or a link only between angle brackets.
std::string SlackText(std::string_view text) {
  return absl::StrReplaceAll(FirstLine(text, 300), {{"&", "&amp;"}, {"<", "&lt;"}, {">", "&gt;"}});
}

std::string SlackCode(std::string_view text) {
  return absl::StrCat("`", absl::StrReplaceAll(SlackText(text), {{"`", "'"}}), "`");
}

// An owner, whom the main line's matrix file names, may be a mention of a user or a group.
std::string SlackOwner(const std::string& owner) {
  return RE2::FullMatch(owner, R"((<(@|!subteam\^)\w+>[, ]*)+)") ? owner : SlackText(owner);
}

std::string SlackJson(const std::string& text) { return Dump({{"text", text}}); }

}  // namespace

std::vector<Affliction> FindAfflictions(Database& store) {
  std::map<std::pair<std::string, std::string>, Affliction> found;
  const std::vector<RunInfo> line = RunsOfLine(store, LineOf(store));
  for (const std::string& tier : TimelineNames(line)) {
    if (tier == kAdHocTimeline) continue;
    const Timeline timeline = LoadTimeline(store, line, tier);
    const auto add = [&](const Trend& trend, std::string_view key, Affliction affliction,
                         const std::map<std::string, std::string>& ways) {
      affliction.owner = timeline.header.OwnerOf(trend.suite);
      if (affliction.owner.empty()) affliction.owner = timeline.matrix.OwnerOf(trend.suite);
      const auto cause_of = [&](std::string_view way) {
        return HexDigest(absl::StrCat(affliction.is_regression, affliction.owner, "\n", way));
      };
      affliction.cause = cause_of(key);
      affliction.subject = absl::StrCat(trend.suite, " ", trend.test);
      affliction.tier = tier;
      affliction.cell = CellText(trend.cell);
      affliction.test_row = trend.test_row;
      const auto [entry, is_new] =
          found.try_emplace({affliction.cause, affliction.subject}, affliction);
      if (!is_new) ++entry->second.cells;
      entry->second.near_commits.merge(affliction.near_commits);
      for (const auto& way : ways) entry->second.past_causes.insert(cause_of(way.first));
    };
    const Trends trends = FindTrends(store, timeline);
    std::map<std::pair<std::string, Cell>, const Track*> tracks;
    for (const auto& [identity, track] : timeline.tracks)
      tracks[{track.latest.suite, track.latest.cell}] = &track;
    for (const FailureTrend& failure : trends.failures) {
      const auto ways =
          WaysOfFailing(store, timeline, *tracks.at({failure.suite, failure.cell}), failure);
      const std::string key = CauseKey(failure.headline, timeline.header.axes);
      add(failure, key,
          {.commit = ways.contains(key) ? ways.at(key) : failure.first_bad,
           .words = failure.headline},
          ways);
    }
    for (const RegressionTrend& step : trends.regressions) {
      add(step, step.metric,
          {.commit = step.first_bad,
           .is_regression = true,
           .near_commits = CommitsAround(timeline, step.first_bad),
           .words = DescribeChange(step.metric, step.change.before, step.change.after)},
          {});
    }
  }
  std::vector<Affliction> afflictions;
  for (auto& entry : found) afflictions.push_back(std::move(entry.second));
  return afflictions;
}

absl::StatusOr<std::vector<Notice>> FindNews(Database& store,
                                             const std::vector<Affliction>& afflictions) {
  using Key = std::pair<std::string, std::string>;
  std::map<Key, Notice> news;  // by cause and commit
  ABSL_RETURN_IF_ERROR(store.Write([&] {
    const bool is_first =
        store.Execute(
            "INSERT OR IGNORE INTO facts VALUES ('notices', 'begun', seal('notices', 'begun'))") >
        0;
    std::map<Key, std::string> mended;  // commits, by cause and subject
    std::set<Key> told;                 // by cause and commit
    for (Rows row = store.Query("SELECT cause, subject, commit_id FROM notices"); row.Next();) {
      mended[{row.Text(0), row.Text(1)}] = row.Text(2);
      told.emplace(row.Text(0), row.Text(2));
    }
    for (const Affliction& affliction : afflictions) {
      const auto earlier = mended.extract({affliction.cause, affliction.subject});
      if (!earlier.empty() &&
          (!affliction.is_regression || affliction.near_commits.contains(earlier.mapped())))
        continue;
      if (is_first || told.contains({affliction.cause, affliction.commit})) {
        RecordAsTold(store, affliction);
      } else {
        news[{affliction.cause, affliction.commit}].push_back(affliction);
      }
    }
    for (const Affliction& affliction : afflictions) {
      for (const std::string& cause : affliction.past_causes)
        mended.erase({cause, affliction.subject});
    }
    for (const auto& [key, commit] : mended)
      store.Execute("DELETE FROM notices WHERE cause = ? AND subject = ?", key.first, key.second);
    return absl::OkStatus();
  }));
  std::vector<Notice> notices;
  for (auto& entry : news) notices.push_back(std::move(entry.second));
  std::ranges::stable_sort(notices, std::greater(), &Notice::size);
  return notices;
}

absl::Status MarkAsTold(Database& store, const Notice& notice) {
  return store.Write([&] {
    for (const Affliction& affliction : notice) RecordAsTold(store, affliction);
    return absl::OkStatus();
  });
}

std::string SlackMessage(const Notice& notice, const std::string& pages) {
  const Affliction& first = notice.front();
  std::string text = absl::StrCat(first.owner.empty() ? "" : SlackOwner(first.owner) + ": ", "*",
                                  first.is_regression ? "Regression" : "New failure",
                                  "* on the main line since ", SlackCode(ShortName(first.commit)),
                                  ", tier ", SlackCode(first.tier), "\n", SlackCode(first.words));
  for (const Affliction& one : std::span(notice).first(std::min(notice.size(), kMostTestsNamed))) {
    absl::StrAppend(&text, "\n• ", SlackCode(one.subject),
                    one.cell.empty() ? "" : " in " + SlackCode(one.cell),
                    one.cells > 1 ? " and " + Count(one.cells - 1, "more cell") : "");
    if (!pages.empty())
      absl::StrAppend(&text, " <", pages, "/#/test?id=", one.test_row, "|history>");
  }
  if (notice.size() > kMostTestsNamed)
    absl::StrAppend(&text, "\nand ",
                    Count(static_cast<int64_t>(notice.size() - kMostTestsNamed), "more test"));
  return SlackJson(text);
}

std::string SlackSummary(std::span<const Notice> notices, const std::string& pages) {
  std::set<std::string> owners;
  for (const Notice& notice : notices) owners.insert(SlackOwner(notice.front().owner));
  owners.erase("");
  return SlackJson(
      absl::StrCat(absl::StrJoin(owners, ", "), owners.empty() ? "" : ": ", "*",
                   Count(std::ssize(notices), "more cause"),
                   "* of failures and regressions on the main line. See ",
                   pages.empty() ? "`gauntlet trends`" : "<" + pages + "/|the overview>", "."));
}

}  // namespace gauntlet::matrix
