#include "matrix/store/upkeep.h"

#include <unistd.h>

#include <filesystem>
#include <set>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_replace.h"
#include "matrix/base/status.h"
#include "matrix/store/reader.h"
#include "matrix/store/run_writer.h"
#include "matrix/store/seals.h"
#include "matrix/store/store.h"
#include "support/hash.h"
#include "support/write_file.h"

namespace gauntlet::matrix {
namespace {

void RemoveUnusedArtifacts(Database& store) {
  std::set<Path> used;
  for (const std::string& file : AllArtifacts(store)) used.insert(Path(file).parent_path());
  std::error_code ignored;
  for (const auto& entry :
       std::filesystem::directory_iterator(ArtifactFolderOf(store.path()), ignored)) {
    const bool is_ours = entry.path().filename().string().size() == Fingerprint("").size();
    if (store.error().ok() && is_ours && !used.contains(entry.path().filename()))
      std::filesystem::remove_all(entry.path(), ignored);
  }
}

void RemoveUnusedRows(Database& store) {
  store.Execute("DELETE FROM identities WHERE id NOT IN (SELECT identity FROM cells)");
  store.Execute("DELETE FROM tests WHERE id NOT IN (SELECT test FROM results)");
  store.Execute("DELETE FROM details WHERE id NOT IN (SELECT detail FROM results)");
  store.Execute("DELETE FROM sources WHERE commit_id NOT IN (SELECT commit_id FROM runs)");
}

absl::Status CheckAndCopyArtifacts(const std::string& copy, const Path& from, const Path& to) {
  ABSL_ASSIGN_OR_RETURN(const auto store, OpenStoreForReading(copy, Opening::kAgain));
  return store->Read([&]() -> absl::Status {
    CheckEverything(*store);
    for (const std::string& file : AllArtifacts(*store)) {
      if (IsFile(to / file) || !IsFile(from / file)) continue;
      ABSL_ASSIGN_OR_RETURN(const std::string content, ReadFile(from / file, SIZE_MAX));
      ABSL_RETURN_IF_ERROR(WriteFileAndFolder(to / file, content));
    }
    return absl::OkStatus();
  });
}

}  // namespace

absl::StatusOr<int64_t> Prune(Database& store, double time) {
  int64_t removed = 0;
  // A transaction for each run, so that uploads get their turns.
  for (bool found = true; found; removed += found) {
    ABSL_RETURN_IF_ERROR(store.Write([&] {
      const std::optional<int64_t> run =
          store.Number("SELECT id FROM runs WHERE updated < ?", time);
      found = run.has_value();
      if (found) RemoveRun(store, *run);
      return absl::OkStatus();
    }));
  }
  ABSL_RETURN_IF_ERROR(store.Write([&] {
    if (removed > 0) RemoveUnusedRows(store);
    store.Execute("DELETE FROM runner_days WHERE last_seen < ?", time);
    return absl::OkStatus();
  }));
  // Deleting files cannot be rolled back, so the removal of the rows is committed first.
  ABSL_RETURN_IF_ERROR(store.Write([&] {
    RemoveUnusedArtifacts(store);
    return absl::OkStatus();
  }));
  if (removed > 0) {
    ABSL_RETURN_IF_ERROR(store.Script("VACUUM; PRAGMA wal_checkpoint(PASSIVE)"));
  }
  return removed;
}

absl::Status BackUp(Database& store, const std::string& path) {
  std::error_code error;
  if (path.empty() || IsFolder(path) || std::filesystem::equivalent(path, store.path(), error))
    return Invalid("the backup '", path, "' must be a file other than the store");
  if (IsFile(path + "-wal") && !std::filesystem::is_empty(path + "-wal"))
    return Invalid(path, " is in use, so a backup cannot replace it");
  ABSL_RETURN_IF_ERROR(MakeFolder(Path(path).parent_path()));
  ABSL_RETURN_IF_ERROR(store.Read([&] {
    // A copy would rebuild a damaged index, and so hide the damage.
    CheckStructure(store);
    return absl::OkStatus();
  }));
  const std::string partial = absl::StrCat(path, ".", getpid(), ".partial");
  const absl::Cleanup remove = [&] { std::filesystem::remove(partial, error); };
  store.Execute("VACUUM INTO ?", partial);
  ABSL_RETURN_IF_ERROR(store.error());
  const absl::Status checked =
      CheckAndCopyArtifacts(partial, ArtifactFolderOf(store.path()), ArtifactFolderOf(path));
  if (!checked.ok())
    return {checked.code(), absl::StrReplaceAll(checked.message(), {{partial, store.path()}})};
  std::filesystem::rename(partial, path, error);
  return error ? Unavailable("cannot write ", path, ": ", error.message()) : absl::OkStatus();
}

}  // namespace gauntlet::matrix
