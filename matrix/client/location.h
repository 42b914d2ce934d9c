// What --store names: a file, or a server. A command reads both as a Database, and writes both
// through a Keeper. `needs` says which part of a server's store it is going to read.

#ifndef MATRIX_CLIENT_LOCATION_H_
#define MATRIX_CLIENT_LOCATION_H_

#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "matrix/gate/gate_query.h"
#include "matrix/history/excerpt.h"
#include "matrix/store/keeper.h"

namespace gauntlet::matrix {

class StoreView {
 public:
  static absl::StatusOr<StoreView> Open(const std::string& location, const ExcerptRequest& needs);

  Database& operator*() const { return *store_; }
  Database* operator->() const { return store_.get(); }

  // Brings the artifacts of a server's excerpt into the folder beside it.
  absl::Status FetchArtifacts() const;
  // The folder or address under which a person finds them.
  std::string ArtifactPlace() const;

 private:
  std::string location_;
  std::optional<TemporaryFolder> folder_;
  std::unique_ptr<Database> store_;
};

// For a server:
enum class Keeping {
  kReadBack,  // results also show in database(); server errors wait until Finish
  kResume,    // the same, but it fails if the server cannot be read
  kPassOn,    // what is kept is only sent, and the receipt is the server's
};

// While a server is down, results are kept on disk and its store reads as empty. `warn` says so.
absl::StatusOr<std::unique_ptr<Keeper>> OpenKeeper(
    const std::string& location, ExcerptRequest needs, Keeping keeping,
    const std::function<void(const std::string&)>& warn);

// For a run off the main line, it also stores the verdict for the pages, if it may write.
absl::StatusOr<GateAnswer> AskGate(const std::string& location, const Repository& repository,
                                   GateQuery query);

}  // namespace gauntlet::matrix

#endif  // MATRIX_CLIENT_LOCATION_H_
