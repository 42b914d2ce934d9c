// Lets a model take its GPU memory from a pool of the caller's.

#ifndef ENGINE_TYPES_ALLOCATOR_H_
#define ENGINE_TYPES_ALLOCATOR_H_

#include <cstdint>

namespace gauntlet {

// Any thread may call it, with locks of the engine held, so it must not use a model. The engine
// waits for the GPU after each Allocate and before each Free, so a pool may be ordered by streams.
class Allocator {
 public:
  virtual ~Allocator() = default;

  // Aligned to 256 bytes, on the visible GPU with this number. Null if there is no room.
  virtual void* Allocate(int64_t bytes, int device) = 0;
  virtual void Free(void* memory) = 0;
};

}  // namespace gauntlet

#endif  // ENGINE_TYPES_ALLOCATOR_H_
