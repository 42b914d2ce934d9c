// What the interpreted libraries have in common: rules, errors and the enqueuing of a call.

#ifndef ENGINE_BACKENDS_CUDA_INTERPRETED_LIBRARY_CALL_H_
#define ENGINE_BACKENDS_CUDA_INTERPRETED_LIBRARY_CALL_H_

#include <cstdint>
#include <cstring>
#include <functional>
#include <initializer_list>
#include <string>
#include <string_view>
#include <type_traits>

#include "cuda.h"
#include "engine/backends/cuda/interpreted/operation.h"
#include "engine/types/status.h"

namespace gauntlet::cuda::interpreted {

// What a report has in the place of a library's version.
inline constexpr char kLibraryVersion[] = "interpreted";

// No call needs a workspace here. Each still asks for this much and overwrites it, as a real
// library may.
inline constexpr size_t kWorkspaceBytes = 1024;

struct Rule {
  bool holds = false;
  std::string_view text;
};
// Fails with the text of the first that does not hold.
absl::Status CheckRules(std::initializer_list<Rule> rules);

inline bool IsAligned(const void* pointer, uintptr_t bytes) {
  return reinterpret_cast<uintptr_t>(pointer) % bytes == 0;
}

// A library function returns only a code. This keeps the reason, so that the library's function for
// error strings can give it.
void KeepReason(const absl::Status& status);
const char* LatestReason();

template <auto kFailure>
decltype(kFailure) CodeOf(const absl::Status& status) {
  if (status.ok()) return {};
  KeepReason(status);
  return kFailure;
}

struct LibraryCall {
  std::string function;
  std::string variant;
  double multiply_adds = 0;
  double elements = 0;  // read or written
  void* workspace = nullptr;
  std::function<absl::Status(const Allowance&)> compute;
};
absl::Status Enqueue(CUstream stream, LibraryCall call);

// NVIDIA's libraries keep descriptors in the caller's memory, behind an opaque type.
template <typename Description, typename Opaque>
Description Unpack(const Opaque* opaque) {
  static_assert(sizeof(Description) <= sizeof(Opaque) && std::is_trivially_copyable_v<Description>);
  Description description;
  std::memcpy(static_cast<void*>(&description), opaque, sizeof description);
  return description;
}

template <typename Description, typename Opaque>
void Pack(const Description& description, Opaque* opaque) {
  static_assert(sizeof(Description) <= sizeof(Opaque) && std::is_trivially_copyable_v<Description>);
  std::memcpy(static_cast<void*>(opaque), &description, sizeof description);
}

// For functions that set an attribute. False if the size is not the attribute's.
template <typename T>
bool SetAttribute(T& attribute, const void* value, size_t bytes) {
  if (bytes == sizeof(T)) std::memcpy(static_cast<void*>(&attribute), value, bytes);
  return bytes == sizeof(T);
}

}  // namespace gauntlet::cuda::interpreted

#endif  // ENGINE_BACKENDS_CUDA_INTERPRETED_LIBRARY_CALL_H_
