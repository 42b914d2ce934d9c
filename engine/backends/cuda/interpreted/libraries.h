// Stand-ins for NVIDIA's math libraries on an interpreted GPU. Each function checks its arguments
// against the library's manual, for the GPU of the current Session, and then computes the result.
// None shares code with the engine's callers.

#ifndef ENGINE_BACKENDS_CUDA_INTERPRETED_LIBRARIES_H_
#define ENGINE_BACKENDS_CUDA_INTERPRETED_LIBRARIES_H_

namespace gauntlet::cuda {

struct CublasLt;
struct Cudnn;
struct Cusparse;
struct CusparseLt;

namespace interpreted {

const CublasLt& InterpretedCublasLt();
const Cudnn& InterpretedCudnn();
const Cusparse& InterpretedCusparse();
const CusparseLt& InterpretedCusparseLt();

}  // namespace interpreted
}  // namespace gauntlet::cuda

#endif  // ENGINE_BACKENDS_CUDA_INTERPRETED_LIBRARIES_H_
