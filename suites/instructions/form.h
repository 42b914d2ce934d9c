// One form of an instruction, such as add.rz.ftz.f32, with a few lines of PTX that try it.
//
// Each form runs on a GPU and in the interpreter, on pairs of edge values, their neighbours, ties
// and random bits. It is assembled for the oldest target that the interpreter says has it, so the
// driver checks that too. The results must agree bit for bit, with these exceptions:
//
// - Any NaN equals any other.
// - An approximate instruction must be within the bound that the PTX ISA states.
// - A matrix instruction must be exact on small whole numbers. On others it may differ by one unit
//   in the last place for each term.
//
// recorded.tsv has a digest of a GPU's results for each exact form.

#ifndef SUITES_INSTRUCTIONS_FORM_H_
#define SUITES_INSTRUCTIONS_FORM_H_

#include <map>
#include <string>
#include <string_view>
#include <vector>

namespace gauntlet::instructions {

// How far PTX lets a result be from the interpreter's. The two parts add up.
struct Bound {
  double units = 0;  // in the last place
  double absolute = 0;

  bool is_exact() const { return units == 0 && absolute == 0; }
};

// What tensor copies read: the inputs' bytes, as 16-bit elements.
struct Box {
  int swizzle_bytes = 0;
  int rank = 0;  // 0 if the form copies nothing
  bool is_im2col = false;
};

struct Form {
  // Each choice in braces makes a form of its own: "neg.{s,f}32" makes two. After a space may come
  // words that tell two trials of one instruction apart.
  std::string name;

  // The types of the results, '=', and those of the inputs. T is the last type in the name, and S
  // the one before. "4*f32" is four of them.
  std::string operands;

  // PTX for the trial. If it is empty, the instruction is applied to all the operands. It may use:
  //
  //   $.            the instruction
  //   $0, $1, ..    the operands
  //   %t            the thread's number among 128
  //   %tile         the address of 40 KiB of shared memory
  //   %own          the address of the thread's own 16 bytes of global memory
  //   %map          a tensor map
  //   %r0 to %r7, %d0 to %d3, %p, %q    scratch registers
  std::string body;

  Bound bound;
  Box box;
  int cases = 8192;  // one for each thread
};

// By family, with the choices made and the types spelled out.
const std::map<std::string, std::vector<Form>>& Families();

std::map<std::string, std::vector<Form>> ArithmeticPatterns();
std::map<std::string, std::vector<Form>> CooperativePatterns();

}  // namespace gauntlet::instructions

#endif  // SUITES_INSTRUCTIONS_FORM_H_
