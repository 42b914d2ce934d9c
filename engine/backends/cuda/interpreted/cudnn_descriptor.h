// An object of cuDNN's graph API. Every kind is a list of named attributes.

#ifndef ENGINE_BACKENDS_CUDA_INTERPRETED_CUDNN_DESCRIPTOR_H_
#define ENGINE_BACKENDS_CUDA_INTERPRETED_CUDNN_DESCRIPTOR_H_

#include <cstring>
#include <map>
#include <string>
#include <vector>

#include "cudnn.h"

namespace gauntlet::cuda::interpreted {

struct CudnnDescriptor {
  using Name = cudnnBackendAttributeName_t;

  cudnnBackendDescriptorType_t kind{};
  bool is_final = false;
  std::map<Name, std::string> bytes;
  // The attributes that are descriptors themselves. The library keeps copies of them.
  std::map<Name, std::vector<CudnnDescriptor>> parts;

  template <typename T>
  std::vector<T> List(Name name) const {
    const auto found = bytes.find(name);
    if (found == bytes.end() || found->second.size() < sizeof(T)) return {};
    std::vector<T> values(found->second.size() / sizeof(T));
    std::memcpy(static_cast<void*>(values.data()), found->second.data(), values.size() * sizeof(T));
    return values;
  }

  template <typename T>
  T One(Name name, T otherwise = {}) const {
    const std::vector<T> values = List<T>(name);
    return values.empty() ? otherwise : values.front();
  }

  template <typename T>
  void Set(Name name, const std::vector<T>& values) {
    bytes[name] = {reinterpret_cast<const char*>(values.data()), values.size() * sizeof(T)};
  }

  // An empty one if it was not set.
  CudnnDescriptor Part(Name name) const {
    const auto found = parts.find(name);
    return found == parts.end() || found->second.empty() ? CudnnDescriptor()
                                                         : found->second.front();
  }
};

}  // namespace gauntlet::cuda::interpreted

#endif  // ENGINE_BACKENDS_CUDA_INTERPRETED_CUDNN_DESCRIPTOR_H_
