// A dimension: an integer expression over named symbols, in one canonical form.
//
// Models write one size in many ways. Each operation multiplies out, sorts and merges its terms, so
// that those ways usually give the same Dim:
//
//   written                            stored
//   (n + 1) * 4 - 4                    4*n
//   FloorDiv(6 * n + 4, 2)             3*n + 2
//   FloorDiv(n + 1, 2)                 floordiv(n + 1, 2)
//   FloorDiv(n, 4) * 4 + Mod(n, 4)     n
//
// A Dim is a constant plus a sum of terms. A term is a coefficient times a product of atoms. An
// atom is a symbol, or a floordiv, min or max that did not simplify, as in the third row.
//
// Kernel indices use the same algebra, with loop variables as symbols. The last row is why
// splitting an axis and joining it again costs nothing in a kernel.

#ifndef ENGINE_SHAPE_DIM_H_
#define ENGINE_SHAPE_DIM_H_

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace gauntlet {

struct Atom;
struct Term;

// A polynomial with integer coefficients over atoms. Cheap to copy and immutable.
//
// Equality is structural: equal Dims always have equal values, but not the other way round. To ask
// about values, use ShapeEnv. Coefficients saturate rather than overflow.
class Dim {
 public:
  Dim(int64_t constant = 0) : constant_(constant) {}  // NOLINT(google-explicit-constructor)
  static Dim Symbol(std::string name);

  bool is_constant() const { return terms_ == nullptr; }
  // The whole value if is_constant().
  int64_t constant() const { return constant_; }
  std::span<const Term> terms() const;
  // Null unless this is just one symbol.
  const std::string* symbol() const;

  bool Uses(std::string_view symbol) const;
  // Appends those not yet in `symbols`.
  void CollectSymbols(std::vector<std::string>& symbols) const;

  // Replaces each symbol for which `replacement` has a value.
  Dim Substitute(const std::function<std::optional<Dim>(const std::string&)>& replacement) const;
  // Rebuilds the polynomial with each atom replaced.
  Dim MapAtoms(const std::function<Dim(const Atom&)>& replacement) const;
  // Division by zero gives zero.
  int64_t Evaluate(const std::function<int64_t(const std::string&)>& value_of) const;

  // "2*batch*seq + floordiv(height + 1, 2) - 1"
  std::string ToString() const;
  uint64_t hash() const;

  friend bool operator==(const Dim& a, const Dim& b);
  friend Dim operator+(const Dim& a, const Dim& b);
  friend Dim operator*(const Dim& a, const Dim& b);
  friend Dim operator-(const Dim& a) { return a * -1; }
  friend Dim operator-(const Dim& a, const Dim& b) { return a + -b; }

  template <typename Sink>
  friend void AbslStringify(Sink& sink, const Dim& dim) {
    sink.Append(dim.ToString());
  }
  template <typename H>
  friend H AbslHashValue(H state, const Dim& dim) {
    return H::combine(std::move(state), dim.hash());
  }

  // Sorts and merges `terms`.
  static Dim FromTerms(std::vector<Term> terms, int64_t constant);
  static Dim FromAtom(const Atom& atom);

 private:
  std::shared_ptr<const std::vector<Term>> terms_;
  int64_t constant_;
};

// A factor of a term: a symbol, or an operation that a polynomial cannot express. There is no atom
// for a remainder. a % b is stored as a - b * floordiv(a, b), so that its parts can cancel.
struct Atom {
  enum class Kind : uint8_t { kSymbol, kFloorDiv, kMin, kMax };
  Kind kind = Kind::kSymbol;
  std::string name;  // of a symbol
  Dim left;
  Dim right;
  uint64_t hash = 0;

  // The same operation on other operands.
  Dim With(const Dim& new_left, const Dim& new_right) const;
};

struct Term {
  int64_t coefficient = 1;
  std::vector<std::shared_ptr<const Atom>> factors;  // sorted, never empty
};

// A factor that `a` and `b` share is cancelled, on the assumption that it is not zero.
Dim FloorDiv(const Dim& a, const Dim& b);
Dim CeilDiv(const Dim& a, const Dim& b);
Dim Mod(const Dim& a, const Dim& b);
Dim Min(const Dim& a, const Dim& b);
Dim Max(const Dim& a, const Dim& b);
// The quotient, if `b` divides `a` as a polynomial.
std::optional<Dim> ExactDiv(const Dim& a, const Dim& b);
// Whether every coefficient, and so every value, is a multiple of `divisor`.
bool IsMultipleOf(const Dim& dim, int64_t divisor);

int64_t FloorDivide(int64_t a, int64_t b);

using Shape = std::vector<Dim>;

Shape ToShape(std::span<const int64_t> sizes);
// Nothing if a size is symbolic.
std::optional<std::vector<int64_t>> StaticSizes(std::span<const Dim> shape);
Dim Product(std::span<const Dim> dims);
// Row-major, in elements.
Shape ContiguousStrides(std::span<const Dim> shape);
// "[batch,128]"
std::string ShapeText(std::span<const Dim> shape);

}  // namespace gauntlet

#endif  // ENGINE_SHAPE_DIM_H_
