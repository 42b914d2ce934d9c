// oneDNN's primitives, on the engine's threads. It starts none of its own, and nothing here changes
// a setting that outlasts a call.

#ifndef ENGINE_BACKENDS_CPU_ONEDNN_H_
#define ENGINE_BACKENDS_CPU_ONEDNN_H_

#include <array>
#include <cstdint>
#include <initializer_list>
#include <memory>
#include <span>
#include <stdexcept>
#include <string>

#include "absl/functional/function_ref.h"
#include "engine/types/tensor.h"
#include "oneapi/dnnl/dnnl.h"

namespace gauntlet::cpu::onednn {

// Throws this, or std::bad_alloc.
struct Error : std::runtime_error {
  using std::runtime_error::runtime_error;
};
void Check(dnnl_status_t status, const char* doing);

std::string Version();

// Whether its matmul of bytes is exact. Without AVX-512 VNNI, pairs of products may saturate in 16
// bits, and sums may pass through floats.
bool SumsBytesExactly();

// How an array lies in memory.
class Layout {
 public:
  // Without strides, it is for a primitive to choose.
  Layout(DType dtype, std::span<const int64_t> shape, std::span<const int64_t> strides = {});
  explicit Layout(const_dnnl_memory_desc_t other);

  const_dnnl_memory_desc_t get() const { return descriptor_.get(); }
  int64_t bytes() const;
  // Equal for equal layouts.
  std::string Key() const;

 private:
  std::shared_ptr<dnnl_memory_desc> descriptor_;
};

// Threads may share it.
class Primitive {
 public:
  using Describe = absl::FunctionRef<dnnl_status_t(dnnl_primitive_desc_t* out, dnnl_engine_t engine,
                                                   const_dnnl_primitive_attr_t attributes)>;
  struct Argument {
    int name;  // DNNL_ARG_SRC and so on
    const void* data;
  };

  // Its work is cut into `shares`, whatever the number of threads that then take them.
  Primitive(int shares, Describe describe);
  static Primitive Reorder(const Layout& from, const Layout& to);

  // The layout that it would have for an argument, without the cost of generating its code.
  static Layout Choose(int argument, int shares, Describe describe);
  Layout LayoutOf(int argument) const;
  int64_t scratch_bytes() const { return scratch_bytes_; }

  // One thread's calls. Each names the same arguments, of which null ones are left out.
  class Caller {
   public:
    explicit Caller(const Primitive& primitive, int threads = 1);
    Caller(const Caller&) = delete;
    Caller& operator=(const Caller&) = delete;
    ~Caller();

    void Run(std::initializer_list<Argument> arguments, void* scratch);

   private:
    class Pool;

    const Primitive& primitive_;
    std::unique_ptr<Pool> pool_;
    dnnl_stream_t stream_ = nullptr;
    std::array<dnnl_exec_arg_t, 5> bound_{};
  };

 private:
  int shares_;
  std::shared_ptr<dnnl_primitive_desc> descriptor_;
  std::shared_ptr<dnnl_primitive> primitive_;
  int64_t scratch_bytes_;
};

}  // namespace gauntlet::cpu::onednn

#endif  // ENGINE_BACKENDS_CPU_ONEDNN_H_
