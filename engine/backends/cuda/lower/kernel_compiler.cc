#include "engine/backends/cuda/lower/kernel_compiler.h"

#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cstdlib>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "engine/base/interrupt.h"
#include "engine/threads/thread_pool.h"
#include "nvrtc.h"
#include "support/hash.h"

#ifdef GAUNTLET_TSAN
// NVRTC makes locks on first use and shares them in code that the sanitizer cannot see.
extern "C" const char* __tsan_default_suppressions() { return "race:libnvrtc.so\n"; }
#endif

namespace gauntlet::cuda {
namespace {

// clang-format off
#define GAUNTLET_NVRTC_FUNCTIONS(X) \
  X(nvrtcVersion) \
  X(nvrtcGetNumSupportedArchs) \
  X(nvrtcGetSupportedArchs) \
  X(nvrtcGetErrorString) \
  X(nvrtcCreateProgram) \
  X(nvrtcDestroyProgram) \
  X(nvrtcCompileProgram) \
  X(nvrtcGetProgramLogSize) \
  X(nvrtcGetProgramLog) \
  X(nvrtcGetCUBINSize) \
  X(nvrtcGetCUBIN) \
  X(nvrtcGetPTXSize) \
  X(nvrtcGetPTX)
// clang-format on

struct Nvrtc : SharedLibrary {
  Nvrtc()
      : SharedLibrary("libnvrtc.so.13",
                      "NVRTC comes with the CUDA 13 toolkit, conda-forge's cuda-nvrtc and the "
                      "nvidia-cuda-nvrtc wheel") {
    GAUNTLET_NVRTC_FUNCTIONS(GAUNTLET_BIND_FUNCTION)
  }
  GAUNTLET_NVRTC_FUNCTIONS(GAUNTLET_DECLARE_FUNCTION)
};

struct Header {
  const char* path;
  const char* text;
};

constexpr Header kHeaders[] = {
#include "engine/backends/cuda/kernels/headers.inc"
};

const std::string& FingerprintOfHeaders() {
  static const auto* const fingerprint = new std::string(
      Fingerprint(absl::StrJoin(kHeaders, "", [](std::string* out, const Header& header) {
        absl::StrAppend(out, header.path, header.text);
      })));
  return *fingerprint;
}

absl::StatusOr<std::string> RunNvrtc(const KernelSource& source,
                                     const std::vector<std::string>& flags, bool as_ptx) {
  ABSL_ASSIGN_OR_RETURN(const Nvrtc* nvrtc, Open<Nvrtc>());
  std::vector<const char*> paths;
  std::vector<const char*> texts;
  for (const Header& header : kHeaders) {
    paths.push_back(header.path);
    texts.push_back(header.text);
  }
  std::vector<const char*> options;
  options.reserve(flags.size());
  for (const std::string& flag : flags) options.push_back(flag.c_str());

  nvrtcProgram program = nullptr;
  nvrtcResult result =
      nvrtc->nvrtcCreateProgram(&program, source.text.c_str(), (source.name + ".cu").c_str(),
                                static_cast<int>(paths.size()), texts.data(), paths.data());
  if (result != NVRTC_SUCCESS) return MachineFailure("NVRTC: ", nvrtc->nvrtcGetErrorString(result));
  const absl::Cleanup destroy = [&] { nvrtc->nvrtcDestroyProgram(&program); };
  const auto fetch = [&](auto get_size, auto get) {
    size_t size = 0;
    get_size(program, &size);
    std::string bytes(size, '\0');
    get(program, bytes.data());
    return bytes;
  };
  result = nvrtc->nvrtcCompileProgram(program, static_cast<int>(options.size()), options.data());
  if (result == NVRTC_SUCCESS) {
    return as_ptx ? fetch(nvrtc->nvrtcGetPTXSize, nvrtc->nvrtcGetPTX)
                  : fetch(nvrtc->nvrtcGetCUBINSize, nvrtc->nvrtcGetCUBIN);
  }
  const std::string log = fetch(nvrtc->nvrtcGetProgramLogSize, nvrtc->nvrtcGetProgramLog);
  const std::string message =
      absl::StrCat("NVRTC did not compile ", source.name, " with ", flags[0], ": ", log.c_str());
  return result == NVRTC_ERROR_COMPILATION ? EngineBug(message, "\n", source.text)
                                           : MachineFailure(message);
}

// NVRTC puts the working directory before the name of each source, although none is a file there.
// It spells that as $PWD does, symbolic links and all.
std::string WithRelativeFileNames(const std::string& ptx) {
  const std::unique_ptr<char, decltype(&std::free)> folder(get_current_dir_name(), &std::free);
  if (folder == nullptr) return ptx;
  const std::string prefix = std::filesystem::path(folder.get()) / "";
  return absl::StrReplaceAll(ptx, {{"\"" + prefix, "\""}});
}

// The GPU's own compute capability if NVRTC knows it, and else the latest earlier one that it does.
int NearestThatNvrtcKnows(const Architecture& architecture) {
  const int own = architecture.compute_capability;
  if (architecture.is_in_table) return own;
  const absl::StatusOr<const Nvrtc*> nvrtc = Open<Nvrtc>();
  int count = 0;
  if (!nvrtc.ok() || (*nvrtc)->nvrtcGetNumSupportedArchs(&count) != NVRTC_SUCCESS) return own;
  std::vector<int> ascending(count);
  (*nvrtc)->nvrtcGetSupportedArchs(ascending.data());
  const auto later = std::ranges::upper_bound(ascending, own);
  return later == ascending.begin() ? own : later[-1];
}

}  // namespace

absl::StatusOr<LibraryInfo> NvrtcInfo() {
  ABSL_ASSIGN_OR_RETURN(const Nvrtc* nvrtc, Open<Nvrtc>());
  int major = 0;
  int minor = 0;
  nvrtc->nvrtcVersion(&major, &minor);
  // Only the name of the file tells the patch release.
  std::error_code ignored;
  const std::string file = std::filesystem::canonical(nvrtc->path(), ignored).filename();
  const std::string version = absl::StrCat(major, ".", minor);
  const size_t start = file.find(version);
  return LibraryInfo{start == std::string::npos ? version : file.substr(start), nvrtc->path()};
}

KernelCompiler::KernelCompiler(const Architecture& architecture, KernelFormat format,
                               const std::string& cache_directory,
                               std::shared_ptr<Reporter> reporter)
    : compute_capability_(NearestThatNvrtcKnows(architecture)),
      portable_(format != KernelFormat::kCubin ||
                compute_capability_ != architecture.compute_capability),
      flags_(
          {absl::StrCat("--gpu-architecture=", portable_ ? "compute_" : "sm_", compute_capability_),
           "--std=c++17", "--device-as-default-execution-space", "--no-cache",
           "--no-source-include"}),
      cache_(cache_directory.empty() ? "" : cache_directory + "/kernels"),
      reporter_(std::move(reporter)) {
  if (format == KernelFormat::kPtxWithLines) flags_.emplace_back("--generate-line-info");
  if (architecture.async_copy) flags_.emplace_back("-DGAUNTLET_ASYNC_COPY");
  if (architecture.dependent_launch) flags_.emplace_back("-DGAUNTLET_DEPENDENT_LAUNCH");
}

absl::StatusOr<std::string> KernelCompiler::ImageOf(const KernelSource& source,
                                                    const std::string& version) const {
  std::vector<std::string> flags = flags_;
  if (source.uses_warpgroups) flags[0] += "a";
  if (!source.fuses_multiply_add) flags.emplace_back("--fmad=false");
  const std::string key = absl::StrCat("nvrtc ", version, " ", absl::StrJoin(flags, " "), " ",
                                       FingerprintOfHeaders(), "\n", source.text);
  if (std::optional<std::string> image = cache_.Read(key)) {
    reporter_->Count(&Counters::kernel_cache_hits);
    return *std::move(image);
  }
  ABSL_ASSIGN_OR_RETURN(std::string image, RunNvrtc(source, flags, portable_));
  if (portable_) image = WithRelativeFileNames(image);
  reporter_->Count(&Counters::kernel_compiles);
  cache_.Write(key, image);
  return image;
}

absl::StatusOr<std::vector<std::string>> KernelCompiler::Compile(
    std::span<const KernelSource> sources) const {
  if (sources.empty()) return std::vector<std::string>();
  ABSL_ASSIGN_OR_RETURN(const LibraryInfo nvrtc, NvrtcInfo());
  reporter_->Update([&](Counters&, Report& report) { report.libraries["nvrtc"] = nvrtc.version; });

  std::vector<absl::StatusOr<std::string>> results(sources.size());
  // Only the calling thread can learn of an interrupt.
  std::atomic<bool> is_interrupted = false;
  RunSideBySide(std::ssize(sources), [&](int64_t i) {
    if (!CheckInterrupt().ok()) is_interrupted = true;
    if (!is_interrupted) results[i] = ImageOf(sources[i], nvrtc.version);
  });
  ABSL_RETURN_IF_ERROR(CheckInterrupt());
  std::vector<std::string> images;
  for (absl::StatusOr<std::string>& result : results) {
    ABSL_ASSIGN_OR_RETURN(images.emplace_back(), std::move(result));
  }
  return images;
}

}  // namespace gauntlet::cuda
