// A quantization scheme as a value. docs/quantization.md defines each scheme.

#ifndef ENGINE_TYPES_QUANTIZER_H_
#define ENGINE_TYPES_QUANTIZER_H_

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"

namespace gauntlet {

// A plain value that owns no memory. Two quantizers are equal exactly when ToString gives the same
// text, however they were spelt when parsed.
class Quantizer {
 public:
  enum class Scheme : uint8_t {
    kNone,
    kInt8Weight,
    kInt8Dynamic,
    kInt4Weight,
    kFp8Weight,
    kFp8Tensor,
    kFp8Row,
    kFp8Block,
    kMxfp8,
    kNvfp4,
  };

  // With every field at its default.
  explicit Quantizer(Scheme scheme);
  Quantizer() : Quantizer(Scheme::kNone) {}

  // A scheme, then fields after plus signs: "nvfp4+rht+sign_mask:0xD7E8".
  static absl::StatusOr<Quantizer> Parse(std::string_view text);
  // The one spelling of this value.
  std::string ToString() const;
  // The same in every process and release.
  uint64_t Hash() const;

  Scheme scheme() const { return scheme_; }
  // fp8-tensor and fp8-block: scales are powers of two, and amax is at least this.
  bool power_of_two_scales() const { return power_of_two_scales_; }
  float amax_epsilon() const { return amax_epsilon_; }
  // nvfp4: the signs of the Hadamard rotation, if there is one. A set bit is -1.
  std::optional<uint16_t> rotation_signs() const { return rotation_signs_; }

  bool operator==(const Quantizer&) const = default;

 private:
  absl::Status SetField(std::string_view name, std::optional<std::string_view> value,
                        std::optional<uint16_t>& sign_mask);

  Scheme scheme_;
  bool power_of_two_scales_;
  float amax_epsilon_ = 0;
  std::optional<uint16_t> rotation_signs_;
};

}  // namespace gauntlet

#endif  // ENGINE_TYPES_QUANTIZER_H_
