// An index expression with its symbols bound, in a form that is quick to evaluate.

#ifndef ENGINE_BACKENDS_CPU_INDEX_PROGRAM_H_
#define ENGINE_BACKENDS_CPU_INDEX_PROGRAM_H_

#include <cstdint>
#include <optional>
#include <utility>
#include <vector>

#include "engine/plan/kernel.h"
#include "engine/shape/guard.h"

namespace gauntlet::cpu {

// Variables are numbered: the loops first, then one for each register of the kernel.
class IndexProgram {
 public:
  IndexProgram(const Dim& index, const Bindings& bindings, int loops);

  int64_t Evaluate(const int64_t* variables) const;

  // The index is `first`, and grows by `stride` with each of the next `length` - 1 values of the
  // variable. So i / 8 + i at i = 5 is the piece {5, 1, 3}.
  struct Piece {
    int64_t first, stride, length;
  };
  Piece PieceAlong(int variable, const int64_t* variables) const;

  // How much the index grows with the variable, if that is the same everywhere.
  std::optional<int64_t> StrideOf(int variable) const;
  // The position registers that it reads.
  const std::vector<Register>& positions() const { return positions_; }

 private:
  struct Operation {
    Atom::Kind kind;
    int variable;                        // of a symbol
    std::vector<IndexProgram> operands;  // of the other kinds
  };
  struct Product {
    int64_t coefficient;
    std::vector<Operation> factors;
  };

  IndexProgram(const Dim& bound, int loops);
  static Piece PieceOf(const Operation& operation, int variable, const int64_t* variables);
  bool Uses(int variable) const;
  static bool Uses(const Product& product, int variable);

  int64_t constant_ = 0;
  std::vector<std::pair<int, int64_t>> linear_;  // variable and stride
  std::vector<Product> others_;
  std::vector<Register> positions_;
};

}  // namespace gauntlet::cpu

#endif  // ENGINE_BACKENDS_CPU_INDEX_PROGRAM_H_
