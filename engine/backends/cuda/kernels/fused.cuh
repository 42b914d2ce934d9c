// What generated kernels may use.

#pragma once

#include "engine/backends/cuda/kernels/runs.cuh"
#include "engine/backends/cuda/kernels/shortcuts.cuh"
