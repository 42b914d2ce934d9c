#include "matrix/client/location.h"

#include <unistd.h>

#include <algorithm>

#include "matrix/base/status.h"
#include "matrix/base/typed_text.h"
#include "matrix/client/server_keeper.h"
#include "matrix/store/store.h"
#include "matrix/store/verdicts.h"
#include "support/write_file.h"

namespace gauntlet::matrix {
namespace {

// Tests should not wait long for a server that they can do without.
constexpr double kPatienceBeforeTests = 3;

// Sends waiting results first, since this command may be asking about them.
absl::StatusOr<Connection> ConnectAndCatchUp(const std::string& address) {
  ABSL_ASSIGN_OR_RETURN(const Connection connection, Connection::To(address));
  Spool spool(connection);
  if (spool.Waiting().empty()) return connection;
  ABSL_RETURN_IF_ERROR(spool.DeliverAll(connection.patience()).status());
  return connection;
}

// Empty if the base has none. If the head has moved the file, it is the one that the head lacks.
std::string MatrixFileOfBase(const Repository& repository, const GateQuery& query,
                             const std::string& file) {
  const std::string& base = query.base.commit.hash;
  std::optional<std::string> bytes = repository.FileAt(base, file);
  if (!bytes && !query.head.hash.empty()) {
    const std::string gone = repository
                                 .Git({"diff-tree", "-r", "-z", "--name-only", "--diff-filter=D",
                                       base, query.head.hash, "--", ":/*gauntlet.yaml"})
                                 .value_or("");
    if (!gone.empty()) bytes = repository.FileAt(base, gone.substr(0, gone.find('\0')));
  }
  return bytes ? DecodeTypedText(*bytes).value_or(*bytes) : "";
}

absl::StatusOr<GateAnswer> AskFile(const std::string& path, GateQuery query) {
  if (!IsFile(path)) query.notes.push_back("There is no store " + path + ".");
  ABSL_ASSIGN_OR_RETURN(const auto store, OpenStoreForReading(path));
  ABSL_ASSIGN_OR_RETURN(GateAnswer answer, AnswerGate(*store, query));
  if (answer.run == 0 || answer.is_on_main_line || !store->traits().has_seals ||
      access(path.c_str(), W_OK) != 0)
    return answer;
  const auto writer = OpenStoreForWriting(path);
  const absl::Status kept = writer.ok()
                                ? KeepVerdict(**writer, answer.run, answer.green, answer.summary)
                                : writer.status();
  if (!kept.ok())
    answer.warning = absl::StrCat("The pages will lack this verdict: ", kept.message());
  return answer;
}

}  // namespace

absl::StatusOr<StoreView> StoreView::Open(const std::string& location,
                                          const ExcerptRequest& needs) {
  StoreView view;
  view.location_ = location;
  if (!IsAddress(location)) {
    ABSL_ASSIGN_OR_RETURN(view.store_, OpenStoreForReading(location));
    return view;
  }
  ABSL_ASSIGN_OR_RETURN(const Connection connection, ConnectAndCatchUp(location));
  view.location_ = connection.address();
  ABSL_ASSIGN_OR_RETURN(view.folder_, TemporaryFolder::Make());
  const Path file = view.folder_->path() / "excerpt.db";
  ABSL_RETURN_IF_ERROR(connection.FetchExcerpt(needs, file, connection.patience()));
  ABSL_ASSIGN_OR_RETURN(view.store_, OpenScratchStore(file));
  return view;
}

absl::Status StoreView::FetchArtifacts() const {
  if (!IsAddress(location_)) return absl::OkStatus();
  ABSL_ASSIGN_OR_RETURN(const Connection connection, Connection::To(location_));
  return store_->Read([&]() -> absl::Status {
    for (const std::string& name : AllArtifacts(*store_)) {
      // A name from the server must not lead out of the folder.
      const size_t slash = name.find('/');
      const Path file =
          ArtifactFolderOf(store_->path()) /
          Artifact{.name = name.substr(slash + 1), .digest = name.substr(0, slash)}.StoredName();
      ABSL_RETURN_IF_ERROR(MakeFolder(file.parent_path()));
      const absl::Status fetched = connection.FetchArtifact(name, file);
      if (!fetched.ok() && !absl::IsNotFound(fetched)) return fetched;
      if (!fetched.ok()) std::filesystem::remove(file);
    }
    return absl::OkStatus();
  });
}

std::string StoreView::ArtifactPlace() const {
  return IsAddress(location_) ? location_ + kArtifactsPath : ArtifactFolderOf(location_).string();
}

absl::StatusOr<std::unique_ptr<Keeper>> OpenKeeper(
    const std::string& location, ExcerptRequest needs, Keeping keeping,
    const std::function<void(const std::string&)>& warn) {
  if (!IsAddress(location)) {
    ABSL_ASSIGN_OR_RETURN(auto store, OpenStoreForWriting(location));
    return std::make_unique<FileKeeper>(std::move(store));
  }
  ABSL_ASSIGN_OR_RETURN(const Connection connection, Connection::To(location));
  Spool spool(connection);
  ABSL_ASSIGN_OR_RETURN(TemporaryFolder folder, TemporaryFolder::Make());
  const Path file = folder.path() / "excerpt.db";
  const double patience = keeping == Keeping::kResume
                              ? connection.patience()
                              : std::min(connection.patience(), kPatienceBeforeTests);
  absl::Status status = spool.DeliverAll(patience).status();
  if (absl::IsInvalidArgument(status))
    warn(std::string(std::exchange(status, absl::OkStatus()).message()));
  needs.to_write = true;
  if (status.ok()) status = connection.FetchExcerpt(needs, file, patience);
  const bool is_down = absl::IsUnavailable(status) && keeping != Keeping::kResume;
  if (!is_down && !status.ok()) return status;
  if (is_down && connection.role().value_or(Role::kRead) == Role::kRead)
    return Unavailable(status.message(),
                       "; and GAUNTLET_TOKEN holds no token that could write there");
  if (is_down) {
    std::filesystem::remove(file);
    warn(absl::StrCat(connection.address(),
                      " does not answer, so this command goes on without its history, and keeps "
                      "its results on disk until it does."));
  }
  ABSL_ASSIGN_OR_RETURN(auto excerpt, OpenScratchStore(file));
  auto keeper = std::make_unique<ServerKeeper>(std::move(spool), std::move(folder),
                                               std::move(excerpt), keeping);
  if (is_down) keeper->BackOff();
  return keeper;
}

absl::StatusOr<GateAnswer> AskGate(const std::string& location, const Repository& repository,
                                   GateQuery query) {
  std::optional<Connection> server;
  if (IsAddress(location)) {
    ABSL_ASSIGN_OR_RETURN(server, ConnectAndCatchUp(location));
    if (query.pages.empty()) query.pages = server->address();
  }
  const auto ask = [&] { return server ? server->AskGate(query) : AskFile(location, query); };
  ABSL_ASSIGN_OR_RETURN(const GateAnswer answer, ask());
  if (answer.wanted_file.empty()) return answer;
  query.base_files[answer.wanted_file] = MatrixFileOfBase(repository, query, answer.wanted_file);
  return ask();
}

}  // namespace gauntlet::matrix
