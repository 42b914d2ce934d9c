// wgmma on 16-bit floats. Each of a warpgroup's four warps computes its own 16 rows.

#include <algorithm>
#include <cstring>

#include "absl/strings/numbers.h"
#include "absl/strings/strip.h"
#include "engine/ptx/instructions/families.h"
#include "engine/ptx/instructions/fragments.h"
#include "engine/ptx/instructions/products.h"
#include "engine/ptx/instructions/swizzle.h"

namespace gauntlet::ptx {
namespace {

constexpr int kDepth = 16;
constexpr int kMostColumns = 256;

// An operand in shared memory, as its descriptor has it. `outer` counts A's rows or B's columns.
struct SharedMatrix {
  SharedMatrix(uint64_t descriptor, bool is_transposed)
      : start((descriptor & 0x3FFF) * 16),
        leading((descriptor >> 16 & 0x3FFF) * 16),
        stride((descriptor >> 32 & 0x3FFF) * 16),
        width(std::array{16, 128, 64, 32}[descriptor >> 62]),
        runs_along_depth(!is_transposed) {
    if ((descriptor >> 49 & 7) != 0)
      throw Fault{0, "the interpreter knows no descriptor with a base offset"};
  }

  // Of eight elements that lie side by side. Eight rows of `width` bytes are one atom, and the two
  // distances lead from atom to atom. With a swizzle of 128 bytes, along the depth, element
  // (outer 9, k 8) is in row 1 of atom 1: at start + stride + 128 + 16, and then swizzled.
  uint64_t AddressOf(uint64_t outer, uint64_t k) const {
    const bool is_swizzled = width > 16;
    const uint64_t in_row = width / 2;
    const uint64_t offset =
        runs_along_depth
            ? outer / 8 * stride + outer % 8 * width + k / 8 * (is_swizzled ? 16 : leading)
            : outer / in_row * (is_swizzled ? leading : stride) + outer % in_row * 2 +
                  k / 8 * (is_swizzled ? stride : leading) + k % 8 * width;
    return Swizzled(start + offset, width);
  }

  uint64_t start, leading, stride;
  int width;
  bool runs_along_depth;
};

struct MatrixPart {
  int first = 0, count = 0;            // along `outer`
  int outer_step = 0, depth_step = 0;  // in the host's copy
};

void ReadShared(Warp& warp, const Instruction& instruction, const SharedMatrix& matrix,
                const NarrowFloat format, MatrixPart part, float* values) {
  const SharedMemory::Access by = warp.AccessBy(kSeveralLanes, instruction);
  const int step = matrix.runs_along_depth ? part.depth_step : part.outer_step;
  for (int outer = 0; outer < part.count; outer += matrix.runs_along_depth ? 1 : 8) {
    for (int k = 0; k < kDepth; k += matrix.runs_along_depth ? 8 : 1) {
      const uint64_t address = matrix.AddressOf(part.first + outer, k);
      std::array<uint16_t, 8> codes;
      std::memcpy(codes.data(), warp.block->shared.ReadAsynchronously(address, 16, by), 16);
      warp.products.ReadsShared(address, instruction.place);
      for (int i = 0; i < 8; ++i)
        values[outer * part.outer_step + k * part.depth_step + i * step] = format.Decode(codes[i]);
    }
  }
}

uint64_t SameInAllLanes(const Warp& warp, Operand operand) {
  for (int lane = 1; lane < kLanes; ++lane)
    if (warp.Bits(operand, lane) != warp.Bits(operand, 0))
      throw Fault{lane, "the threads of a warp give it different descriptors or scales"};
  return warp.Bits(operand, 0);
}

struct WarpgroupProduct {
  int columns = 0;
  Type type;
  bool a_is_shared = false;
  bool negates = false;
  bool transposes_a = false, transposes_b = false;

  // The operands are the sums, A's registers or descriptor, B's descriptor, and whether to add.
  bool operator()(Warp& warp, const Instruction& instruction, LaneMask lanes) const {
    if (!warp.IsWhole(lanes)) return false;
    if ((warp.time.warp | 3) >= std::ssize(warp.block->warps))
      throw Fault{0, "the thread is in no whole warpgroup"};
    const std::span<const Operand> operands = instruction.operands;
    const std::span<const Operand> sums = operands.first(instruction.results);
    const std::span<const Operand> of_a =
        operands.subspan(instruction.results, a_is_shared ? 1 : 4);
    warp.products.Issue(sums, a_is_shared ? std::span<const Operand>() : of_a);

    std::array<float, size_t{16} * kDepth> a;
    std::array<float, size_t{kDepth} * kMostColumns> b;
    std::array<float, size_t{16} * kMostColumns> values;
    if (a_is_shared) {
      ReadShared(warp, instruction, {SameInAllLanes(warp, of_a[0]), transposes_a}, *type.narrow,
                 {warp.time.warp % 4 * 16, 16, kDepth, 1}, a.data());
    } else {
      ReadFragmentA(warp, of_a, type, a.data());
    }
    if (negates)
      for (float& value : a) value = -value;
    ReadShared(warp, instruction, {SameInAllLanes(warp, operands.last(2)[0]), transposes_b},
               *type.narrow, {0, columns, 1, columns}, b.data());
    if (SameInAllLanes(warp, operands.back()) != 0) {
      ReadSums(warp, sums, values.data());
    } else {
      std::fill_n(values.begin(), 16 * columns, 0);
    }
    AddProduct(a.data(), b.data(), kDepth, columns, values.data());
    WriteSums(warp, sums, values.data());
    return true;
  }
};

void DecodeProduct(Form& form) {
  WarpgroupProduct product;
  std::string_view shape = form.TakeStartingWith("m64n").value_or("");
  Form::Require(absl::ConsumePrefix(&shape, "m64n") && absl::ConsumeSuffix(&shape, "k16") &&
                absl::SimpleAtoi(shape, &product.columns) && form.Take("f32"));
  product.type = form.TakeType();
  const std::vector<Operand> sums = form.Registers(0, kWord);
  product.a_is_shared = form.TermAt(1).kind != Term::Kind::kList;
  std::vector<Operand> sources = form.Sources(1, product.a_is_shared ? kDoubleWord : kWord);
  const auto is_sign = [&](int index) {
    return form.Integer(index) == 1 || form.Integer(index) == -1;
  };
  Form::Require(product.type.narrow != nullptr && product.type.bits == 16 &&
                form.TakeType().narrow == product.type.narrow && product.columns % 8 == 0 &&
                product.columns <= kMostColumns && 2 * std::ssize(sums) == product.columns &&
                (product.a_is_shared || sources.size() == 4) && is_sign(4) && is_sign(5));
  sources.push_back(form.Source(2, kDoubleWord));
  sources.push_back(form.Source(3, kPredicate));
  product.negates = form.Integer(4) != form.Integer(5);
  product.transposes_a = product.a_is_shared && form.Integer(6) != 0;
  product.transposes_b = form.Integer(product.a_is_shared ? 7 : 6) != 0;
  Instruction& instruction = form.Emit(product, sums, sources);
  instruction.kind = Instruction::Kind::kWarpgroupProduct;
  instruction.work = 5 * product.columns;
}

template <typename Step>
Action ByWholeWarp(Step step) {
  return [step](Warp& warp, const Instruction&, LaneMask lanes) {
    if (!warp.IsWhole(lanes)) return false;
    step(warp);
    return true;
  };
}

}  // namespace

bool DecodeWarpgroupMatrix(Form& form) {
  if (form.opcode() != "wgmma") return false;
  Form::Require(form.Take("sync") && form.Take("aligned"));
  form.assembler().kernel().has_warpgroup_products = true;
  if (form.Take("fence")) {
    form.Emit(ByWholeWarp([](Warp& warp) { warp.products.Fence(); }));
  } else if (form.Take("commit_group")) {
    form.Emit(ByWholeWarp([](Warp& warp) { warp.products.Commit(); }));
  } else if (form.Take("wait_group")) {
    form.Emit(ByWholeWarp([groups_left = form.Integer(0)](Warp& warp) {
      warp.products.Wait(groups_left, warp.block->shared, warp.time);
    }));
  } else {
    Form::Require(form.Take("mma_async"));
    DecodeProduct(form);
  }
  return true;
}

}  // namespace gauntlet::ptx
