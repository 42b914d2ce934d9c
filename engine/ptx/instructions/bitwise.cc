// Logic, shifts, bit fields and byte permutations.

#include <algorithm>
#include <bit>
#include <type_traits>

#include "engine/ptx/decode/lanewise.h"
#include "engine/ptx/instructions/families.h"

namespace gauntlet::ptx {
namespace {

template <typename U>
Operand Logic(Form& form, Type type) {
  const std::string_view opcode = form.opcode();
  const Operand a = form.Source(1, type);
  if (opcode == "not") return Map(form, [](U x) { return ~x; }, a);
  const Operand b = form.Source(2, type);
  if (opcode == "and") return Map(form, [](U x, U y) { return x & y; }, a, b);
  if (opcode == "or") return Map(form, [](U x, U y) { return x | y; }, a, b);
  return Map(form, [](U x, U y) { return x ^ y; }, a, b);
}

// A distance past the width counts as the width.
template <typename U>
Operand Shift(Form& form, Type type) {
  constexpr uint32_t kBits = 8 * sizeof(U);
  const Operand a = form.Source(1, type);
  const Operand distance = form.Source(2, kWord);
  if (form.opcode() == "shl")
    return Map(form, [](U x, uint32_t n) { return n < kBits ? x << n : 0; }, a, distance);
  const Operand extended = form.Extended(a, type);
  if (!type.is_signed())
    return Map(form, [](U x, uint32_t n) { return n < kBits ? x >> n : 0; }, extended, distance);
  return Map(
      form, [](std::make_signed_t<U> x, uint32_t n) { return x >> (n < kBits ? n : kBits - 1); },
      extended, distance);
}

Operand FunnelShift(Form& form, Type type) {
  const bool is_left = form.Take("l");
  const bool clamps = form.Take("clamp");
  Form::Require((is_left || form.Take("r")) && (clamps || form.Take("wrap")));
  return MapBits(form, false, {form.Source(1, type), form.Source(2, type), form.Source(3, kWord)},
                 [=](const BitsOfLane& x) {
                   const uint64_t distance = clamps ? std::min<uint64_t>(x[2], 32) : x[2] % 32;
                   const uint64_t both = x[1] << 32 | x[0];
                   return is_left ? both << distance >> 32 : both >> distance;
                 });
}

uint64_t LowBits(uint64_t count) { return count >= 64 ? ~uint64_t{0} : (uint64_t{1} << count) - 1; }

// Where a field reaches past the value, the rest is filled as if with its sign.
Operand ExtractField(Form& form, Type type) {
  return MapBits(
      form, type.is_wide(), {form.Source(1, type), form.Source(2, kWord), form.Source(3, kWord)},
      [type](const BitsOfLane& x) -> uint64_t {
        const uint64_t bits = type.bits;
        const uint64_t start = x[1] & 0xFF;
        const uint64_t length = x[2] & 0xFF;
        if (length == 0) return 0;
        const uint64_t present = start < bits ? LowBits(std::min(length, bits - start)) : 0;
        const bool is_negative =
            type.is_signed() && (x[0] >> std::min(start + length - 1, bits - 1) & 1) != 0;
        return (x[0] >> start % 64 & present) | (is_negative ? ~present : 0);
      });
}

Operand InsertField(Form& form, Type type) {
  return MapBits(
      form, type.is_wide(),
      {form.Source(1, type), form.Source(2, type), form.Source(3, kWord), form.Source(4, kWord)},
      [](const BitsOfLane& x) {
        const uint64_t start = x[2] & 0xFF;
        if (start >= 64) return x[1];
        const uint64_t field = LowBits(x[3] & 0xFF) << start;
        return (x[0] << start & field) | (x[1] & ~field);
      });
}

// szext keeps so many low bits, and extends them as its type says.
Operand ExtendField(Form& form, Type type) {
  const bool clamps = form.Take("clamp");
  Form::Require(type.bits == 32 && (clamps || form.Take("wrap")));
  return MapBits(form, false, {form.Source(1, type), form.Source(2, kWord)},
                 [=](const BitsOfLane& x) {
                   const uint64_t kept = LowBits(clamps ? std::min<uint64_t>(x[1], 32) : x[1] % 32);
                   const bool is_negative = type.is_signed() && (x[0] & kept & ~(kept >> 1)) != 0;
                   return is_negative ? x[0] | ~kept : x[0] & kept;
                 });
}

// bmsk sets so many bits, from a position.
Operand MaskOfField(Form& form, Type type) {
  const bool clamps = form.Take("clamp");
  Form::Require(type.bits == 32 && (clamps || form.Take("wrap")));
  const auto limited = [=](uint64_t n) { return clamps ? std::min<uint64_t>(n, 32) : n % 32; };
  return MapBits(form, false, {form.Source(1, kWord), form.Source(2, kWord)},
                 [=](const BitsOfLane& x) { return LowBits(limited(x[1])) << limited(x[0]); });
}

Operand ReverseBits(Form& form, Type type) {
  return MapBits(form, type.is_wide(), {form.Source(1, type)}, [type](const BitsOfLane& x) {
    uint64_t result = 0;
    for (int i = 0; i < type.bits; ++i) result = result << 1 | (x[0] >> i & 1);
    return result;
  });
}

Operand CountBits(Form& form, Type type) {
  const bool counts_ones = form.opcode() == "popc";
  return MapBits(form, false, {form.Source(1, type)}, [=](const BitsOfLane& x) -> uint64_t {
    return counts_ones ? std::popcount(x[0]) : type.bits - std::bit_width(x[0]);
  });
}

// The highest bit that is set, or with .shiftamt its distance from the top. All ones if none is.
Operand FindBit(Form& form, Type type) {
  const bool from_top = form.Take("shiftamt");
  Form::Require(!type.is_signed());
  return MapBits(form, false, {form.Source(1, type)}, [=](const BitsOfLane& x) -> uint64_t {
    if (x[0] == 0) return 0xFFFFFFFF;
    return from_top ? type.bits - std::bit_width(x[0]) : std::bit_width(x[0]) - 1;
  });
}

// Each digit of the selector names one of eight bytes, or with its top bit set, that byte's sign.
Operand PermuteBytes(Form& form, Type type) {
  const auto permute = [](uint32_t low, uint32_t high, uint32_t selector) {
    const uint64_t bytes = uint64_t{high} << 32 | low;
    uint32_t result = 0;
    for (int i = 0; i < 4; ++i, selector >>= 4) {
      const uint32_t byte = bytes >> 8 * (selector & 7) & 0xFF;
      result |= ((selector & 8) != 0 ? (byte >> 7) * 0xFF : byte) << 8 * i;
    }
    return result;
  };
  return Map(form, permute, form.Source(1, type), form.Source(2, type), form.Source(3, type));
}

// Bit 4a + 2b + c of the table is the result for the bits a, b and c.
Operand LookUpLogic(Form& form, Type type) {
  const int64_t table = form.Integer(4);
  return MapBits(form, false, {form.Source(1, type), form.Source(2, type), form.Source(3, type)},
                 [table](const BitsOfLane& x) {
                   uint64_t result = 0;
                   for (int row = 0; row < 8; ++row) {
                     const auto is = [&](int i) { return (row & 4 >> i) != 0 ? x[i] : ~x[i]; };
                     if ((table >> row & 1) != 0) result |= is(0) & is(1) & is(2);
                   }
                   return result;
                 });
}

Operand LogicOfAnyWidth(Form& form, Type type) {
  return type.is_wide() ? Logic<uint64_t>(form, type) : Logic<uint32_t>(form, type);
}

Operand ShiftOfAnyWidth(Form& form, Type type) {
  return type.is_wide() ? Shift<uint64_t>(form, type) : Shift<uint32_t>(form, type);
}

}  // namespace

bool DecodeBitwise(Form& form) {
  static constexpr std::pair<std::string_view, Operand (*)(Form&, Type)> kDecoders[] = {
      {"and", LogicOfAnyWidth}, {"or", LogicOfAnyWidth},  {"xor", LogicOfAnyWidth},
      {"not", LogicOfAnyWidth}, {"shl", ShiftOfAnyWidth}, {"shr", ShiftOfAnyWidth},
      {"shf", FunnelShift},     {"bfe", ExtractField},    {"bfi", InsertField},
      {"popc", CountBits},      {"clz", CountBits},       {"prmt", PermuteBytes},
      {"lop3", LookUpLogic},    {"szext", ExtendField},   {"bmsk", MaskOfField},
      {"brev", ReverseBits},    {"bfind", FindBit},
  };
  for (const auto& [opcode, decode] : kDecoders) {
    if (opcode != form.opcode()) continue;
    const Type type = form.TakeType();
    const Operand result = decode(form, type);
    form.Assign(decode == CountBits || decode == FindBit ? kWord : type, result);
    return true;
  }
  return false;
}

}  // namespace gauntlet::ptx
