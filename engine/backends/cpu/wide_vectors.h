// Compiles a function for AVX-512, AVX2 and SSE2, and has the loader pick by the processor.

#ifndef ENGINE_BACKENDS_CPU_WIDE_VECTORS_H_
#define ENGINE_BACKENDS_CPU_WIDE_VECTORS_H_

// Sanitizers' run-times start too late for that.
#if defined(__SANITIZE_ADDRESS__) || defined(GAUNTLET_TSAN) || defined(__clang__)
#define GAUNTLET_WIDE_VECTORS
#else
#define GAUNTLET_WIDE_VECTORS \
  __attribute__((target_clones("arch=x86-64-v4", "arch=x86-64-v3", "default")))
#endif

#endif  // ENGINE_BACKENDS_CPU_WIDE_VECTORS_H_
