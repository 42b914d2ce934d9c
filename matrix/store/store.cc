#include "matrix/store/store.h"

#include <sys/vfs.h>

#include <algorithm>
#include <array>

#include "absl/log/log.h"
#include "absl/strings/match.h"
#include "absl/time/clock.h"
#include "matrix/base/files.h"
#include "matrix/base/status.h"
#include "matrix/store/schema.h"
#include "matrix/store/seals.h"
#include "support/write_file.h"

namespace gauntlet::matrix {
namespace {

constexpr int kApplicationId = 0x47544C54;  // "GTLT"
// In bytes. A larger store has only the rows checked that a command reads.
constexpr uintmax_t kLargestCheckedOnOpening = 8 << 20;

// Within a transaction. 0 if the database has nothing in it yet.
absl::StatusOr<int> CheckVersion(Database& store) {
  // The version comes first: a newer store's schema may be one that this SQLite cannot read.
  if (store.Number("PRAGMA application_id") != kApplicationId) {
    if (store.Number("SELECT count(*) FROM sqlite_schema") == 0) return 0;
    return Invalid(store.path(), ": this database is not a Gauntlet store");
  }
  const int64_t version = store.Number("PRAGMA user_version").value_or(0);
  if (version > kStoreVersion) {
    return Invalid(store.path(), ": written by a newer Gauntlet: its format is ", version,
                   ", and this one reads up to ", kStoreVersion);
  }
  const bool has_origins =
      store.Number("SELECT 1 FROM main.sqlite_schema WHERE name = 'origins'").has_value();
  if (version < 1 || has_origins != (version > 1))
    return absl::DataLossError(store.path() +
                               ": the store is damaged: its tables are not those of its format");
  return static_cast<int>(version);
}

absl::StatusOr<int> VersionOf(Database& store) {
  absl::StatusOr<int> version;
  ABSL_RETURN_IF_ERROR(store.Read([&] { return (version = CheckVersion(store)).status(); }));
  return version;
}

absl::Status CheckIfSmall(Database& store) {
  std::error_code ignored;
  if (std::filesystem::file_size(store.path(), ignored) > kLargestCheckedOnOpening)
    return absl::OkStatus();
  return store.Read([&] {
    CheckStructure(store);
    return absl::OkStatus();
  });
}

// The write-ahead log's index is shared memory, which two hosts do not share.
bool IsOnNetworkFileSystem(const std::string& path) {
  // As statfs names NFS, SMB in three versions, AFS, Ceph, Lustre, GPFS, BeeGFS, PanFS and WekaFS.
  constexpr std::array<uint32_t, 11> kKinds = {0x6969,     0x517B,     0xFF534D42, 0xFE534D42,
                                               0x5346414F, 0x00C36400, 0x0BD00BD0, 0x47504653,
                                               0x19830326, 0xAAD7AAEA, 0x18031977};
  struct statfs system = {};
  return statfs(path.c_str(), &system) == 0 &&
         std::ranges::count(kKinds, static_cast<uint32_t>(system.f_type)) > 0;
}

absl::Status ChooseJournal(Database& store) {
  if (IsOnNetworkFileSystem(store.path())) {
    // While another process has the log open, it stays.
    const absl::Status status = store.Script("PRAGMA journal_mode = DELETE");
    return absl::IsAborted(status) ? absl::OkStatus() : status;
  }
  // This pragma does not wait for other processes that are creating the same store.
  absl::Status status;
  for (int tries = 0; tries < 500; ++tries) {
    status = store.Script("PRAGMA journal_mode = WAL");
    if (!absl::IsAborted(status)) break;
    absl::SleepFor(absl::Milliseconds(20));
  }
  return status;
}

absl::Status Migrate(Database& store) {
  return store.Write([&]() -> absl::Status {
    // Another process may have done it meanwhile.
    ABSL_ASSIGN_OR_RETURN(int version, CheckVersion(store));
    if (version > 0 && version < kStoreVersion) CheckStructure(store);
    ABSL_RETURN_IF_ERROR(store.error());
    VLOG(1) << "bringing " << store.path() << " from format " << version << " to " << kStoreVersion;
    while (version < kStoreVersion)
      ABSL_RETURN_IF_ERROR(store.Script(MigrationTo(++version).c_str()));
    return store.Script(absl::StrCat("PRAGMA application_id = ", kApplicationId,
                                     "; PRAGMA user_version = ", kStoreVersion)
                            .c_str());
  });
}

absl::Status CheckPath(const std::string& path) {
  if (IsAddress(path))
    return Invalid("this command needs the store's own file, and not a server's address");
  if (path.empty() || IsFolder(path)) return Invalid("the store '", path, "' must be a file");
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<std::unique_ptr<Database>> OpenStoreForWriting(const std::string& path) {
  ABSL_RETURN_IF_ERROR(CheckPath(path));
  ABSL_RETURN_IF_ERROR(MakeFolder(Path(path).parent_path()));
  // Check read-only first. On closing, a writer would merge a leftover log into the file, even a
  // file that it refused.
  if (IsFile(path) && IsFile(path + "-wal")) {
    if (const auto reader = Database::Open(path, /*writable=*/false); reader.ok()) {
      const absl::Status status = VersionOf(**reader).status();
      if (absl::IsInvalidArgument(status)) return status;
    }
  }
  ABSL_ASSIGN_OR_RETURN(std::unique_ptr<Database> store, Database::Open(path, /*writable=*/true));
  ABSL_ASSIGN_OR_RETURN(const int version, VersionOf(*store));
  ABSL_RETURN_IF_ERROR(ChooseJournal(*store));
  ABSL_RETURN_IF_ERROR(version < kStoreVersion ? Migrate(*store) : CheckIfSmall(*store));
  ABSL_RETURN_IF_ERROR(
      store->Script("PRAGMA synchronous = NORMAL; PRAGMA cache_size = -65536; PRAGMA "
                    "journal_size_limit = 16777216"));
  return store;
}

absl::StatusOr<std::unique_ptr<Database>> OpenStoreForReading(const std::string& path,
                                                              Opening opening) {
  ABSL_RETURN_IF_ERROR(CheckPath(path));
  if (!IsFile(path)) return OpenStoreForWriting(kInMemory);
  // A writer that is killed as it creates the store leaves a journal, which only a writer undoes.
  if (IsFile(path + "-journal")) {
    if (const auto writer = Database::Open(path, /*writable=*/true); writer.ok())
      VersionOf(**writer).IgnoreError();
  }
  ABSL_ASSIGN_OR_RETURN(std::unique_ptr<Database> store, Database::Open(path, /*writable=*/false));
  ABSL_ASSIGN_OR_RETURN(const int version, VersionOf(*store));
  if (version == 0) return OpenStoreForWriting(kInMemory);
  if (opening == Opening::kFirst) {
    ABSL_RETURN_IF_ERROR(CheckIfSmall(*store));
  }
  ABSL_RETURN_IF_ERROR(store->Script(ViewsOver(version).c_str()));
  store->traits().has_seals = version > 1;
  return store;
}

absl::StatusOr<std::unique_ptr<Database>> OpenScratchStore(const std::string& path) {
  ABSL_ASSIGN_OR_RETURN(std::unique_ptr<Database> store, Database::Open(path, /*writable=*/true));
  ABSL_RETURN_IF_ERROR(store->Script("PRAGMA journal_mode = MEMORY; PRAGMA synchronous = OFF"));
  ABSL_RETURN_IF_ERROR(Migrate(*store));
  store->traits().is_excerpt = true;
  return store;
}

bool IsAddress(std::string_view location) {
  return absl::StartsWithIgnoreCase(location, "http://") ||
         absl::StartsWithIgnoreCase(location, "https://");
}

Path ArtifactFolderOf(const std::string& store_path) {
  const Path path(store_path);
  return path.extension() == ".db" ? Path(path).replace_extension(".artifacts")
                                   : Path(store_path + ".artifacts");
}

}  // namespace gauntlet::matrix
