#include "engine/backends/cuda/exec/compressed_gemm.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <functional>
#include <map>

#include "absl/strings/numbers.h"
#include "absl/strings/str_join.h"
#include "engine/backends/cuda/exec/cusparselt.h"
#include "engine/backends/cuda/exec/data_types.h"
#include "engine/plan/arena.h"

namespace gauntlet::cuda {
namespace {

constexpr uint32_t kAlignment = 16;
constexpr size_t kMostPlans = 1024;
constexpr int64_t kShortestTimedSide = 1024;
constexpr int64_t kMostTimedRows = 4096;
// Release 0.8 lists f16 kernels from number 36 on that end in an illegal instruction on Hopper.
constexpr int kMostConfigurations = 25;
constexpr cusparseOperation_t kAsIs = CUSPARSE_OPERATION_NON_TRANSPOSE;

// out^T [columns, rows] = w [columns, depth] * x^T
struct Problem {
  DType operand, result;
  int64_t rows, columns, depth;
  bool has_bias;

  int64_t x_row_bytes() const { return depth * ElementBytes(operand); }
  int64_t out_row_bytes() const { return columns * ElementBytes(result); }
  std::string ToString() const {
    return absl::StrCat(rows, "x", depth, "x", columns, " ", DTypeName(operand), " to ",
                        DTypeName(result), has_bias ? " bias" : "");
  }
};

// The library's objects point at each other, so they live and go together.
struct Descriptors {
  CusparseLt::Matrix w, x, out;
  CusparseLt::Product product;
  CusparseLt::Algorithm algorithm;
  CusparseLt::Plan plan;
  size_t workspace_bytes = 0;
  std::vector<std::function<void()>> releases;

  Descriptors() = default;
  Descriptors(const Descriptors&) = delete;
  Descriptors& operator=(const Descriptors&) = delete;
  ~Descriptors() {
    for (; !releases.empty(); releases.pop_back()) releases.back()();
  }
};

struct Pointers {
  char *x, *w, *bias, *out, *workspace;
};

class CusparseLtGemms : public CompressedGemms {
 public:
  CusparseLtGemms(Device device, const CusparseLt& api, std::shared_ptr<CusparseLt::Handle> handle,
                  TuningSettings settings, std::string version)
      : device_(std::move(device)),
        api_(api),
        handle_(std::move(handle)),
        settings_(std::move(settings)),
        version_(std::move(version)) {}

  absl::StatusOr<Launch> Prepare(const CompressStep& step, const Bindings& bindings) override {
    const std::vector<int64_t> shape = Evaluate(step.x.shape, bindings);
    const auto descriptors = std::make_shared<Descriptors>();
    RETURN_IF_ERROR(DescribeWeight(*descriptors, step.x.dtype, shape[0], shape[1]));
    size_t bytes = 0;
    size_t scratch_bytes = 0;
    RETURN_IF_ERROR(
        Check(api_.compressed_size(handle_.get(), &descriptors->w, &bytes, &scratch_bytes),
              "sizing a weight"));
    if (const int64_t room = Evaluate(step.out.shape[0], bindings); std::cmp_greater(bytes, room))
      return EngineBug("cuSPARSELt ", version_, " needs ", bytes, " bytes for a weight that has ",
                       room);
    return Launch{[this, descriptors, w = Operand(step.x, bindings),
                   out = Operand(step.out, bindings)](const LaunchContext& c) {
                    return Check(api_.compress(handle_.get(), &descriptors->w, 1, kAsIs, w.In(c),
                                               out.In(c), c.workspace, c.stream),
                                 "compressing a weight");
                  },
                  static_cast<int64_t>(scratch_bytes)};
  }

  // The library takes rows in multiples. The rest go through a padded copy in the workspace.
  absl::StatusOr<Launch> Prepare(const CompressedGemmStep& step,
                                 const Bindings& bindings) override {
    const int64_t rows = Evaluate(step.x.shape[0], bindings);
    if (rows == 0) return Launch();
    const int64_t multiple = 16 / ElementBytes(step.x.dtype);
    const Problem bulk{step.x.dtype,
                       step.out.dtype,
                       rows / multiple * multiple,
                       step.out.shape[1].constant(),
                       step.x.shape[1].constant(),
                       step.bias.has_value()};
    Problem rest = bulk;
    rest.rows = rows == bulk.rows ? 0 : multiple;
    const int64_t x_bytes = AlignedBytes(rest.rows * rest.x_row_bytes());
    const int64_t copy_bytes = x_bytes + AlignedBytes(rest.rows * rest.out_row_bytes());
    ASSIGN_OR_RETURN(const Choice for_bulk, Choose(bulk));
    ASSIGN_OR_RETURN(const Choice for_rest, Choose(rest));
    return Launch{
        [=, this, x = Operand(step.x, bindings), w = Operand(step.w, bindings),
         bias = Operand(step.bias, bindings),
         out = Operand(step.out, bindings)](const LaunchContext& c) {
          char* const copies = static_cast<char*>(c.workspace);
          if (bulk.rows > 0) {
            RETURN_IF_ERROR(Multiply(bulk, for_bulk.configuration,
                                     {x.In(c), w.In(c), bias.In(c), out.In(c), copies + copy_bytes},
                                     c.stream));
          }
          const int64_t left = rows - bulk.rows;
          if (left == 0) return absl::OkStatus();
          RETURN_IF_ERROR(device_.Copy({x.In(c) + bulk.rows * bulk.x_row_bytes(), true},
                                       {copies, true}, left * bulk.x_row_bytes(), c.stream));
          RETURN_IF_ERROR(Multiply(
              rest, for_rest.configuration,
              {copies, w.In(c), bias.In(c), copies + x_bytes, copies + copy_bytes}, c.stream));
          return device_.Copy({copies + x_bytes, true},
                              {out.In(c) + bulk.rows * bulk.out_row_bytes(), true},
                              left * bulk.out_row_bytes(), c.stream);
        },
        copy_bytes + std::max(for_bulk.workspace_bytes, for_rest.workspace_bytes)};
  }

 private:
  struct Choice {
    std::optional<int> configuration;  // none for the library's own
    int64_t workspace_bytes = 0;
  };

  absl::Status Check(cusparseStatus_t status, std::string_view doing) const {
    return status == CUSPARSE_STATUS_SUCCESS
               ? absl::OkStatus()
               : MachineFailure("cuSPARSELt, ", doing, ": ", api_.error_name(status));
  }

  template <typename Object>
  absl::Status Keep(Descriptors& owner, cusparseStatus_t made, const Object& object,
                    cusparseStatus_t (*release)(const Object*)) const {
    if (made == CUSPARSE_STATUS_SUCCESS)
      owner.releases.emplace_back([release, &object] { release(&object); });
    return Check(made, "describing a product");
  }

  absl::Status DescribeWeight(Descriptors& d, DType dtype, int64_t columns, int64_t depth) const {
    return Keep(d,
                api_.structured_init(handle_.get(), &d.w, columns, depth, depth, kAlignment,
                                     DataTypeOf(dtype), CUSPARSE_ORDER_ROW, CusparseLt::kHalfZeros),
                d.w, api_.matrix_destroy);
  }

  absl::StatusOr<std::unique_ptr<Descriptors>> Describe(const Problem& p,
                                                        std::optional<int> configuration,
                                                        const void* bias) const {
    auto made = std::make_unique<Descriptors>();
    Descriptors& d = *made;
    const CusparseLt::Handle* handle = handle_.get();
    RETURN_IF_ERROR(DescribeWeight(d, p.operand, p.columns, p.depth));
    RETURN_IF_ERROR(Keep(d,
                         api_.dense_init(handle, &d.x, p.rows, p.depth, p.depth, kAlignment,
                                         DataTypeOf(p.operand), CUSPARSE_ORDER_ROW),
                         d.x, api_.matrix_destroy));
    RETURN_IF_ERROR(Keep(d,
                         api_.dense_init(handle, &d.out, p.columns, p.rows, p.columns, kAlignment,
                                         DataTypeOf(p.result), CUSPARSE_ORDER_COL),
                         d.out, api_.matrix_destroy));
    RETURN_IF_ERROR(Check(
        api_.product_init(
            handle, &d.product, kAsIs, CUSPARSE_OPERATION_TRANSPOSE, &d.w, &d.x, &d.out, &d.out,
            p.operand == DType::kI8 ? CusparseLt::kCompute32I : CusparseLt::kCompute32F),
        "describing " + p.ToString()));
    if (p.has_bias) {
      RETURN_IF_ERROR(Check(api_.product_set(handle, &d.product, CusparseLt::kBiasPointer,
                                             static_cast<const void*>(&bias), sizeof bias),
                            "adding a bias"));
    }
    RETURN_IF_ERROR(Keep(
        d, api_.algorithm_init(handle, &d.algorithm, &d.product, CusparseLt::kDefaultAlgorithm),
        d.algorithm, api_.algorithm_destroy));
    if (configuration) {
      RETURN_IF_ERROR(Check(api_.algorithm_set(handle, &d.algorithm, CusparseLt::kConfiguration,
                                               &*configuration, sizeof(int)),
                            "choosing a kernel"));
    }
    RETURN_IF_ERROR(Keep(d, api_.plan_init(handle, &d.plan, &d.product, &d.algorithm), d.plan,
                         api_.plan_destroy));
    RETURN_IF_ERROR(
        Check(api_.workspace_size(handle, &d.plan, &d.workspace_bytes), "sizing the workspace"));
    return made;
  }

  // A plan holds the address of its bias, and so is made on the host when that is known.
  absl::Status Multiply(const Problem& problem, std::optional<int> configuration, const Pointers& p,
                        CUstream stream) {
    static constexpr float kOne = 1;
    if (plans_.size() >= kMostPlans) plans_.clear();
    std::unique_ptr<Descriptors>& d = plans_[{problem.ToString(), configuration, p.bias}];
    if (d == nullptr) {
      ASSIGN_OR_RETURN(d, Describe(problem, configuration, p.bias));
    }
    return Check(api_.multiply(handle_.get(), &d->plan, &kOne, p.w, p.x, &kZero, p.out, p.out,
                               p.workspace, &stream, 1),
                 "multiplying");
  }

  absl::StatusOr<Choice> Choose(const Problem& problem) {
    if (problem.rows == 0) return Choice();
    if (const auto known = choices_.find(problem.ToString()); known != choices_.end())
      return known->second;
    Choice choice;
    if (std::min(problem.columns, problem.depth) >= kShortestTimedSide) {
      ASSIGN_OR_RETURN(choice.configuration, TimedConfiguration(problem));
    }
    ASSIGN_OR_RETURN(const auto descriptors,
                     Describe(problem, choice.configuration, &kPlaceholder));
    choice.workspace_bytes = static_cast<int64_t>(descriptors->workspace_bytes);
    if (choices_.size() >= kMostPlans) {
      choices_.clear();
      timed_.clear();
    }
    return choices_[problem.ToString()] = choice;
  }

  // The library has no heuristic, and its default kernel is slower than a dense GEMM. So this does
  // not wait for autotune=max, without which one timing serves all rows up to a power of two.
  absl::StatusOr<int> TimedConfiguration(Problem problem) {
    if (!settings_.autotune)
      problem.rows = std::min(
          static_cast<int64_t>(std::bit_ceil(static_cast<uint64_t>(problem.rows))), kMostTimedRows);
    const std::string key =
        absl::StrCat("cusparselt ", version_, " ", settings_.device_name, " ", problem.ToString());
    if (const auto known = timed_.find(key); known != timed_.end()) return known->second;
    int configuration = 0;
    if (!absl::SimpleAtoi(settings_.choices.Read(key).value_or(""), &configuration)) {
      ASSIGN_OR_RETURN(configuration, Fastest(problem));
      settings_.choices.Write(key, absl::StrCat(configuration));
    }
    return timed_[key] = configuration;
  }

  absl::StatusOr<int> Fastest(const Problem& p) {
    // As the places of a group's two values, this byte says the first and the second.
    constexpr uint8_t kValidPlaces = 0x44;
    ASSIGN_OR_RETURN(const auto likely, Describe(p, {}, &kPlaceholder));
    int count = 0;
    size_t w_bytes = 0;
    size_t unused = 0;
    RETURN_IF_ERROR(Check(api_.algorithm_get(handle_.get(), &likely->algorithm,
                                             CusparseLt::kConfigurationCount, &count, sizeof count),
                          "listing kernels"));
    RETURN_IF_ERROR(Check(api_.compressed_size(handle_.get(), &likely->w, &w_bytes, &unused),
                          "sizing a weight"));
    const int64_t read_bytes = std::max(static_cast<int64_t>(w_bytes), p.rows * p.x_row_bytes());
    ASSIGN_OR_RETURN(const std::shared_ptr<void> read,
                     device_.Allocate(2 * AlignedBytes(read_bytes)));
    ASSIGN_OR_RETURN(const std::shared_ptr<void> out, device_.Allocate(p.rows * p.out_row_bytes()));
    ASSIGN_OR_RETURN(const std::shared_ptr<void> workspace,
                     device_.Allocate(settings_.workspace_bytes));
    ASSIGN_OR_RETURN(const Owned<CUstream> stream, device_.NewStream());
    RETURN_IF_ERROR(
        device_.Fill(read.get(), kValidPlaces, 2 * AlignedBytes(read_bytes), stream.get()));
    char* const x = static_cast<char*>(read.get());
    const Pointers pointers{x, x + AlignedBytes(read_bytes), p.has_bias ? x : nullptr,
                            static_cast<char*>(out.get()), static_cast<char*>(workspace.get())};

    int fastest = 0;
    double least = HUGE_VAL;
    for (int configuration = 0; configuration < std::min(count, kMostConfigurations);
         ++configuration) {
      const auto described = Describe(p, configuration, pointers.bias);
      if (!described.ok() ||
          std::cmp_greater((*described)->workspace_bytes, settings_.workspace_bytes))
        continue;
      const absl::StatusOr<double> seconds = TimeOnDevice(device_, stream.get(), 8, [&] {
        return Multiply(p, configuration, pointers, stream.get());
      });
      if (seconds.ok() && *seconds < kClearlyQuicker * least)
        std::tie(least, fastest) = std::pair(*seconds, configuration);
    }
    RETURN_IF_ERROR(device_->Check(device_->cuStreamSynchronize(stream.get()), "tuning a product"));
    return fastest;
  }

  alignas(kBufferAlignment) static constexpr char kPlaceholder = 0;

  const Device device_;
  const CusparseLt& api_;
  const std::shared_ptr<CusparseLt::Handle> handle_;
  const TuningSettings settings_;
  const std::string version_;
  std::map<std::string, Choice> choices_;
  std::map<std::string, int> timed_;
  std::map<std::tuple<std::string, std::optional<int>, const void*>, std::unique_ptr<Descriptors>>
      plans_;
};

}  // namespace

absl::StatusOr<LibraryInfo> CusparseLtInfo() {
  ASSIGN_OR_RETURN(const CusparseLt* api, Open<CusparseLt>());
  std::vector<int> version;
  for (const libraryPropertyType part : {MAJOR_VERSION, MINOR_VERSION, PATCH_LEVEL})
    api->get_property(part, &version.emplace_back());
  LibraryInfo info{absl::StrJoin(version, "."), api->path()};
  if (version < std::vector{0, 8})
    return MachineFailure(info.path, " is cuSPARSELt ", info.version,
                          ", and 0.8 or later is needed");
  return info;
}

absl::StatusOr<std::unique_ptr<CompressedGemms>> CompressedGemms::Create(
    const Device& device, const TuningSettings& settings) {
  ASSIGN_OR_RETURN(const LibraryInfo info, CusparseLtInfo());
  ASSIGN_OR_RETURN(const CusparseLt* api, Open<CusparseLt>());
  const auto handle = std::make_shared<CusparseLt::Handle>();
  if (const cusparseStatus_t status = api->init(handle.get()); status != CUSPARSE_STATUS_SUCCESS)
    return MachineFailure("starting cuSPARSELt: ", api->error_name(status));
  device.ledger().Update(
      [&](Counters&, Report& report) { report.libraries["cusparselt"] = info.version; });
  return std::make_unique<CusparseLtGemms>(
      device, *api,
      device.Own(handle.get(),
                 [api, handle](CusparseLt::Handle* started) { api->destroy(started); }),
      settings, info.version);
}

}  // namespace gauntlet::cuda
