#include "engine/backends/cpu/onednn.h"

#include <array>
#include <new>
#include <utility>

#include "absl/strings/str_cat.h"
#include "engine/threads/thread_pool.h"
#include "oneapi/dnnl/dnnl_debug.h"
#include "oneapi/dnnl/dnnl_threadpool.h"
#include "oneapi/dnnl/dnnl_threadpool_iface.hpp"

namespace gauntlet::cpu::onednn {
namespace {

dnnl_engine_t Engine() {
  static dnnl_engine* const engine = [] {
    dnnl_engine_t made = nullptr;
    Check(dnnl_engine_create(&made, dnnl_cpu, 0), "starting");
    return made;
  }();
  return engine;
}

// oneDNN plans for as many threads as this says. The setting is the calling thread's own.
class PlannedShares {
 public:
  explicit PlannedShares(int shares) {
    dnnl_threadpool_interop_get_max_concurrency(&before_);
    dnnl_threadpool_interop_set_max_concurrency(shares);
  }
  PlannedShares(const PlannedShares&) = delete;
  PlannedShares& operator=(const PlannedShares&) = delete;
  ~PlannedShares() { dnnl_threadpool_interop_set_max_concurrency(before_); }

 private:
  int before_ = 1;
};

dnnl_data_type_t TypeOf(DType dtype) {
  if (dtype == DType::kF32) return dnnl_f32;
  if (dtype == DType::kI32) return dnnl_s32;
  return dtype == DType::kI8 ? dnnl_s8 : dnnl_u8;
}

std::shared_ptr<dnnl_primitive_desc> Described(int shares, Primitive::Describe describe) {
  static const dnnl_primitive_attr* const attributes = [] {
    dnnl_primitive_attr_t made = nullptr;
    Check(dnnl_primitive_attr_create(&made), "starting");
    dnnl_primitive_attr_set_scratchpad_mode(made, dnnl_scratchpad_mode_user);
    // The default comes from the environment, and may be bf16.
    dnnl_primitive_attr_set_fpmath_mode(made, dnnl_fpmath_mode_strict);
    return made;
  }();
  const PlannedShares planned(shares);
  dnnl_primitive_desc_t made = nullptr;
  Check(describe(&made, Engine(), attributes), "choosing a kernel");
  return {made, dnnl_primitive_desc_destroy};
}

const_dnnl_memory_desc_t DescriptorOf(const dnnl_primitive_desc* primitive, int argument) {
  return dnnl_primitive_desc_query_md(primitive, dnnl_query_exec_arg_md, argument);
}

}  // namespace

void Check(dnnl_status_t status, const char* doing) {
  if (status == dnnl_out_of_memory) throw std::bad_alloc();
  if (status != dnnl_success)
    throw Error(absl::StrCat("oneDNN failed at ", doing, ": ", dnnl_status2str(status)));
}

std::string Version() {
  const dnnl_version_t& version = *dnnl_version();
  return absl::StrCat(version.major, ".", version.minor, ".", version.patch);
}

bool SumsBytesExactly() {
  // Each instruction set is the bits of all that it includes.
  static const int bits = dnnl_get_effective_cpu_isa();
  return (bits & dnnl_cpu_isa_avx512_core_vnni) == dnnl_cpu_isa_avx512_core_vnni;
}

Layout::Layout(DType dtype, std::span<const int64_t> shape, std::span<const int64_t> strides) {
  const int rank = static_cast<int>(shape.size());
  dnnl_memory_desc_t made = nullptr;
  Check(strides.empty() ? dnnl_memory_desc_create_with_tag(&made, rank, shape.data(), TypeOf(dtype),
                                                           dnnl_format_tag_any)
                        : dnnl_memory_desc_create_with_strides(&made, rank, shape.data(),
                                                               TypeOf(dtype), strides.data()),
        "describing an array");
  descriptor_ = {made, dnnl_memory_desc_destroy};
}

Layout::Layout(const_dnnl_memory_desc_t other) {
  dnnl_memory_desc_t made = nullptr;
  Check(dnnl_memory_desc_clone(&made, other), "describing an array");
  descriptor_ = {made, dnnl_memory_desc_destroy};
}

int64_t Layout::bytes() const { return static_cast<int64_t>(dnnl_memory_desc_get_size(get())); }

std::string Layout::Key() const {
  std::string key;
  const auto append = [&](dnnl_query_t count_query, dnnl_query_t query) {
    int count = 0;
    const dnnl_dims_t* values = nullptr;
    Check(dnnl_memory_desc_query(get(), count_query, &count), "reading a layout");
    Check(dnnl_memory_desc_query(get(), query, static_cast<void*>(&values)), "reading a layout");
    for (int i = 0; i < count; ++i) absl::StrAppend(&key, (*values)[i], ",");
    key += ";";
  };
  append(dnnl_query_ndims_s32, dnnl_query_padded_dims);
  append(dnnl_query_ndims_s32, dnnl_query_strides);
  append(dnnl_query_inner_nblks_s32, dnnl_query_inner_blks);
  append(dnnl_query_inner_nblks_s32, dnnl_query_inner_idxs);
  return key;
}

Primitive::Primitive(int shares, Describe describe)
    : shares_(shares),
      descriptor_(Described(shares, describe)),
      scratch_bytes_(LayoutOf(DNNL_ARG_SCRATCHPAD).bytes()) {
  const PlannedShares planned(shares);
  dnnl_primitive_t made = nullptr;
  Check(dnnl_primitive_create(&made, descriptor_.get()), "generating a kernel");
  primitive_ = {made, dnnl_primitive_destroy};
}

Primitive Primitive::Reorder(const Layout& from, const Layout& to) {
  return {1, [&](dnnl_primitive_desc_t* out, dnnl_engine_t engine,
                 const_dnnl_primitive_attr_t attributes) {
            return dnnl_reorder_primitive_desc_create(out, from.get(), engine, to.get(), engine,
                                                      attributes);
          }};
}

Layout Primitive::Choose(int argument, int shares, Describe describe) {
  return Layout(DescriptorOf(Described(shares, describe).get(), argument));
}

Layout Primitive::LayoutOf(int argument) const {
  return Layout(DescriptorOf(descriptor_.get(), argument));
}

// Claims a thread for each share, so that how sums are split does not depend on the real number.
class Primitive::Caller::Pool : public dnnl::threadpool_interop::threadpool_iface {
 public:
  Pool(int shares, int threads) : shares_(shares), threads_(threads) {}

  int get_num_threads() const override { return shares_; }
  bool get_in_parallel() const override { return is_in_parallel_; }
  uint64_t get_flags() const override { return 0; }
  void wait() override {}

  void parallel_for(int count, const std::function<void(int, int)>& share) override {
    constexpr double kShareCycles = 50'000;
    is_in_parallel_ = true;
    ParallelFor(threads_, count, kShareCycles, [&](int64_t begin, int64_t end, int /*thread*/) {
      for (int64_t i = begin; i < end; ++i) share(static_cast<int>(i), count);
    });
    is_in_parallel_ = false;
  }

 private:
  const int shares_;
  const int threads_;
  bool is_in_parallel_ = false;
};

Primitive::Caller::Caller(const Primitive& primitive, int threads) : primitive_(primitive) {
  if (primitive.shares_ > 1) pool_ = std::make_unique<Pool>(primitive.shares_, threads);
  Check(dnnl_threadpool_interop_stream_create(&stream_, Engine(), pool_.get()),
        "starting a kernel");
}

Primitive::Caller::~Caller() {
  for (const dnnl_exec_arg_t& argument : bound_) dnnl_memory_destroy(argument.memory);
  dnnl_stream_destroy(stream_);
}

void Primitive::Caller::Run(std::initializer_list<Argument> arguments, void* scratch) {
  int count = 0;
  const auto bind = [&](const Argument& argument) {
    if (argument.data == nullptr) return;
    auto& [name, memory] = bound_.at(count++);
    name = argument.name;
    void* const data = const_cast<void*>(argument.data);  // NOLINT(*-const-cast)
    Check(memory != nullptr
              ? dnnl_memory_set_data_handle(memory, data)
              : dnnl_memory_create(&memory, DescriptorOf(primitive_.descriptor_.get(), name),
                                   Engine(), data),
          "starting a kernel");
  };
  for (const Argument& argument : arguments) bind(argument);
  if (primitive_.scratch_bytes_ > 0) bind({DNNL_ARG_SCRATCHPAD, scratch});
  const PlannedShares planned(primitive_.shares_);
  Check(dnnl_primitive_execute(primitive_.primitive_.get(), stream_, count, bound_.data()),
        "running a kernel");
}

}  // namespace gauntlet::cpu::onednn
