// The statements of a generated kernel, each of which names one value once.

#ifndef ENGINE_BACKENDS_CUDA_LOWER_KERNEL_BODY_H_
#define ENGINE_BACKENDS_CUDA_LOWER_KERNEL_BODY_H_

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "engine/backends/cuda/lower/kernel_launch.h"

namespace gauntlet::cuda {

class KernelBody {
 public:
  explicit KernelBody(bool wide_indices);

  Signature& signature() { return signature_; }
  const std::string& text() const { return text_; }

  // Declares a variable for the expression, or returns the one that this scope has for it already.
  // So work that several lanes share is done once.
  std::string Let(std::string_view type, const std::string& expression);
  std::string Mutable(std::string_view type, std::string_view initial);
  void Line(std::string_view statement);
  void Open(std::string_view heading);
  void Close(std::string_view suffix = "");

  // A value of type Index that is not negative, for use in index expressions.
  static Dim Variable(const std::string& name);
  // An expression of type Index. What depends on sizes alone is computed by the host.
  std::string Index(const Dim& index);
  // The coordinates of `flat` within `extents`.
  std::vector<Dim> Unflatten(const Dim& flat, std::span<const Dim> extents);

  // Between a stored element and its compute type.
  std::string Decode(DType dtype, const std::string& code);
  std::string Encode(DType dtype, DType from, const std::string& value, bool saturate);
  std::string Literal(const Tensor& scalar);

 private:
  std::string Factor(const Atom& atom);
  std::string Size(const Dim& size);

  const bool wide_indices_;
  Signature signature_;
  std::string text_;
  int names_ = 0;
  std::vector<std::map<std::string, std::string>> scopes_;
  std::map<std::string, std::pair<DType, std::string>> code_of_;  // for each decoded value
};

}  // namespace gauntlet::cuda

#endif  // ENGINE_BACKENDS_CUDA_LOWER_KERNEL_BODY_H_
