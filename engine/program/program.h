// A loaded model, whatever format it came in. Most are one piece. One with graph breaks is cut into
// pieces as calls meet those breaks: see program_runner.h.

#ifndef ENGINE_PROGRAM_PROGRAM_H_
#define ENGINE_PROGRAM_PROGRAM_H_

#include <map>
#include <memory>
#include <span>
#include <string>

#include "absl/base/thread_annotations.h"
#include "absl/status/status.h"
#include "absl/synchronization/mutex.h"
#include "engine/program/front_end.h"
#include "engine/program/outline.h"
#include "engine/program/piece.h"
#include "engine/types/declared.h"
#include "engine/types/tensor_ref.h"

namespace gauntlet {

// Thread-safe. What it answers never depends on earlier calls.
class Program {
 public:
  // `name` stands for the model in messages.
  Program(std::string name, Outline outline, std::unique_ptr<const FrontEnd> front_end);

  const std::string& name() const { return name_; }
  std::span<const DeclaredTensor> inputs() const { return outline_.inputs; }
  std::span<const DeclaredTensor> outputs() const { return outline_.outputs; }
  std::span<const std::string> defaulted_inputs() const { return outline_.defaulted_inputs; }
  std::span<const DeclaredTensor> shared_weights() const { return outline_.shared_weights; }
  std::span<const Block> blocks() const { return outline_.blocks; }
  const Block& block(BlockId id) const { return outline_.blocks[id]; }
  const std::string& NameOf(ValueId id) const { return outline_.value_names[id]; }
  const FrontEnd& front_end() const { return *front_end_; }

  // If this imports with no break, there is no need for other pieces.
  const Piece& whole() const { return whole_; }
  // The same object each time.
  const Piece& PieceOf(const OperationRange& range) const ABSL_LOCKS_EXCLUDED(mutex_);

  // Fails, naming the input and the axis, if these are not inputs that the model declares. Only
  // their types and shapes are read.
  absl::Status CheckInputs(std::span<const TensorRef> given) const;
  // Exporters use names loosely, so two axes with one name may differ in size. If a call on such
  // inputs fails, that is the likely cause, and this adds it to the error. `given` has passed
  // CheckInputs.
  absl::Status NotingUnequalNamesakes(absl::Status error, std::span<const TensorRef> given) const;

 private:
  const std::string name_;
  const Outline outline_;
  const std::unique_ptr<const FrontEnd> front_end_;
  const Piece whole_;

  mutable absl::Mutex mutex_;  // no other lock is taken under it
  mutable std::map<OperationRange, Piece> pieces_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace gauntlet

#endif  // ENGINE_PROGRAM_PROGRAM_H_
