// Lets a model take its GPU memory from a pool of the caller's.

#ifndef ENGINE_TYPES_ALLOCATOR_H_
#define ENGINE_TYPES_ALLOCATOR_H_

#include <cstdint>

namespace gauntlet {

// The engine shares ownership of the allocator, and keeps it until its last block is freed.
//
// It must be thread-safe. It may be called while the engine holds locks, so it must not use a
// model. The engine waits for the GPU after each Allocate and before each Free, so a stream-ordered
// pool is safe.
class Allocator {
 public:
  virtual ~Allocator() = default;

  // Memory aligned to 256 bytes, on the visible GPU with this number. Null if there is no room.
  virtual void* Allocate(int64_t bytes, int device) = 0;
  virtual void Free(void* memory) = 0;
};

}  // namespace gauntlet

#endif  // ENGINE_TYPES_ALLOCATOR_H_
