// One form of an instruction, such as add.rz.ftz.f32, with a few lines of PTX that try it.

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

  // $0, $1 and so on are the operands, and $. is the instruction. It may also use %t, the thread's
  // number among 128; %tile, the address of 40 KiB of shared memory; %own, that of its own 16 bytes
  // in global memory; %map; and %r0 to %r7, %d0 to %d3, %p and %q. If it is empty, it is the
  // instruction on all the operands.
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
