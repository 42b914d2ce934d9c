// Takes out of a failure's message what differs from one run to the next.

#ifndef MATRIX_HISTORY_MASKING_H_
#define MATRIX_HISTORY_MASKING_H_

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace gauntlet::matrix {

// Addresses, and the ids of objects, processes and threads.
std::string MaskIds(std::string text);

enum class Paths {
  // For a message whose checkout folder has been replaced already. Other paths are kept.
  kKeepNames,
  // For any other message, where a worktree cannot be told from a scratch folder.
  kMaskAll,
};

// Also times, line numbers, the folders of files, scratch paths and the order of a set. A value
// that only looks like a path, such as "/v1/user", stays.
std::string Mask(std::string_view message, Paths paths);

// The message of a tolerance check, such as NumPy's
//
//   Not equal to tolerance rtol=0.001, atol=0
//   Mismatched elements: 61 / 64 (95.3%)
//   Max absolute difference: 0.0098
//    x: array([0.51, 0.07, nan])
//
// is taken apart into the errors {61, 0.0098}, a NaN, and words with every number masked.
struct ToleranceCheck {
  std::string words;
  std::vector<double> errors;
  bool has_nan = false;
  bool has_infinity = false;
};

// Nothing for any other message. `masked` is as Mask gives it.
std::optional<ToleranceCheck> ReadToleranceCheck(std::string masked);

}  // namespace gauntlet::matrix

#endif  // MATRIX_HISTORY_MASKING_H_
