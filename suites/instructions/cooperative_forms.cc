// Instructions that use memory, or that threads do together.

#include <algorithm>
#include <bit>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "suites/instructions/form.h"

namespace gauntlet::instructions {
namespace {

using absl::StrCat;

// Such as "{$2, $3}".
std::string List(int first, int count) {
  std::vector<std::string> operands;
  for (int i = first; i < first + count; ++i) operands.push_back(StrCat("$", i));
  return StrCat("{", absl::StrJoin(operands, ", "), "}");
}

// Each thread stores so many words of its inputs, which leaves 512 bytes of the tile filled for
// each.
std::string FillTile(int first, int count) {
  std::string body = "mad.lo.u32 %r0, %t, 4, %tile;";
  for (int i = 0; i < count; ++i)
    absl::StrAppendFormat(&body, "st.shared.b32 [%%r0+%d], $%d;", 512 * i, first + i);
  return body;
}

// Where a thread has 16 bytes to itself, in each state space. The address is left in %d0.
constexpr std::pair<std::string_view, std::string_view> kOwnBytes[] = {
    {".global", "mov.u64 %d0, %own;"},
    {".shared", "mad.lo.u32 %r0, %t, 16, %tile; cvt.u64.u32 %d0, %r0;"},
    {".local", ".local .align 16 .b8 depot[16]; mov.u64 %d0, depot;"},
    {"", "mad.lo.u32 %r0, %t, 16, %tile; cvt.u64.u32 %d0, %r0; cvta.shared.u64 %d0, %d0;"}};

// clang-format off
std::vector<Form> Memory() {
  std::vector<Form> forms;
  for (const auto& [space, address] : kOwnBytes) {
    const auto loading = [&](std::string_view results, int first) {
      return StrCat(address, "st", space, ".v2.b64 [%d0], ", List(first, 2), "; $. ", results, ", [%d0];");
    };
    const auto storing = [&](std::string_view values) {
      return StrCat(address, "st", space, ".v2.b64 [%d0], {0, 0}; $. [%d0], ", values, "; ld", space, ".v2.b64 {$0, $1}, [%d0];");
    };
    forms.insert(forms.end(), {
        {StrCat("ld", space, ".{s8,u8,b8,s16,u16,b16,s32,u32,b32}"), "b32 = 2*b64", loading("$0", 1)},
        {StrCat("ld", space, ".{s8,u8,s16,u16,s32,u32,b64} widening"), "b64 = 2*b64", loading("$0", 1)},
        {StrCat("ld", space, ".v2.{b8,b16,b32,b64}"), "2*T = 2*b64", loading(List(0, 2), 2)},
        {StrCat("ld", space, ".v4.{b8,b16,b32}"), "4*T = 2*b64", loading(List(0, 4), 4)},
        {StrCat("st", space, ".{b8,b16,b32,b64}"), "2*b64 = T", storing("$2")},
        {StrCat("st", space, ".v2.{b8,b16,b32,b64}"), "2*b64 = 2*T", storing(List(2, 2))},
        {StrCat("st", space, ".v4.{b8,b16,b32}"), "2*b64 = 4*T", storing(List(2, 4))}});
  }
  for (const auto& [space, address] : {kOwnBytes[0], kOwnBytes[1]}) {
    for (const std::string_view bits : {"32", "64"}) {
      const auto around = [&](std::string_view atomic) {
        return StrCat(address, "st", space, ".b", bits, " [%d0], $2; ", atomic, "ld", space, ".b", bits, " $1, [%d0];");
      };
      forms.insert(forms.end(), {
          {StrCat("atom", space, ".{add.u,add.f,min.u,min.s,max.u,max.s,and.b,or.b,xor.b,exch.b}", bits), "T T = T T", around("$. $0, [%d0], $3;")},
          {StrCat("atom", space, ".cas.b", bits), "T T = T T T", around("$. $0, [%d0], $3, $4;")},
          {StrCat("red", space, ".{add.u,add.f,max.s}", bits), "T T = T T", around(StrCat("mov.b", bits, " $0, 0; $. [%d0], $3;"))}});
    }
  }
  forms.push_back({"atom.global.cas.b16", "T T = T T T", "st.global.b16 [%own], $2; $. $0, [%own], $3, $4; ld.global.b16 $1, [%own];"});
  forms.push_back({"atom.shared.add.u32 contended", "T = T", FillTile(1, 1) + "bar.sync 0; $. %r1, [%tile], $1; bar.sync 0; ld.shared.u32 $0, [%tile];"});
  return forms;
}

std::vector<Form> Exchanges() {
  return {
      {"shfl.sync.{up,down,bfly,idx}.b32", "T pred = T u32:small u32", "and.b32 $4, $4, 0x1F1F; $. $0|$1, $2, $3, $4, -1;"},
      {"vote.sync.ballot.b32", "T = pred", "$. $0, $1, -1;"},
      {"vote.sync.{all,any,uni}.pred", "T T = u32:small", "setp.ne.u32 %p, $2, 0; $. $0, %p, -1; $. $1, !%p, -1;"},
      {"vote.sync.ballot.b32 by halves", "T = pred", "and.b32 %r0, %t, 16; shl.b32 %r0, 0xFFFF, %r0; $. $0, $1, %r0;"},
      {"bar.red.popc.u32", "T = pred", "$. $0, 0, $1;"},
      {"bar.red.{and,or}.pred", "T T = u32:small", "setp.ne.u32 %p, $2, 0; $. $0, 0, %p; $. $1, 0, !%p;"},
      {"bar.arrive", "b32 = b32", FillTile(1, 1) + "mov.b32 $0, 0; setp.lt.u32 %p, %t, 64; @%p $. 1, 128; @!%p bar.sync 1, 128; @!%p ld.shared.b32 $0, [%r0+-256];"},
      {"bar.warp.sync", "b32 = b32", FillTile(1, 1) + "$. -1; xor.b32 %r0, %r0, 20; ld.shared.b32 $0, [%r0];"},
      {"mov.u32 special", "4*T = T", "$. $0, %laneid; $. $1, %ntid.x; $. $2, %nctaid.x; $. $3, %ctaid.x;"},
  };
}

std::vector<Form> Copies() {
  std::vector<Form> forms;
  for (const auto& [cache, bytes] : {std::pair("ca", 4), {"ca", 8}, {"ca", 16}, {"cg", 16}}) {
    forms.push_back({StrCat("cp.async.", cache, ".shared.global of ", bytes), "2*b64 = 2*b64 u32:small", StrCat(
        "st.global.v2.b64 [%own], {$2, $3}; mad.lo.u32 %r0, %t, 16, %tile; st.shared.v2.b64 [%r0], {-1, -1}; fence.sc.gpu;"
        "and.b32 $4, $4, 20; min.u32 $4, $4, ", bytes, "; $. [%r0], [%own], ", bytes, ", $4;"
        "cp.async.commit_group; cp.async.wait_group 0; ld.shared.v2.b64 {$0, $1}, [%r0];")});
  }
  // The block's first thread picks a corner, from which the box may overhang the tensor on any side.
  for (const int rank : {2, 4}) {
    for (const int swizzle : {0, 32, 64, 128}) {
      forms.push_back({StrCat("cp.async.bulk.tensor.", rank, "d.shared::cluster.global.mbarrier::complete_tx::bytes swizzled by ", swizzle), "2*b64 = 4*u32", StrCat(
          "setp.eq.u32 %p, %t, 0; add.u32 %r1, %tile, 8192; @%p mbarrier.init.shared.b64 [%r1], 1; fence.proxy.async; bar.sync 0;"
          "mov.u32 %r2, %ctaid.x; rem.u32 $2, %r2, 13; mad.lo.s32 $2, $2, 8, -16; rem.u32 $3, %r2, 11; mad.lo.s32 $3, $3, 3, -5;"
          "rem.u32 $4, %r2, 5; sub.s32 $4, $4, 1; rem.u32 $5, %r2, 2;"
          "@%p mbarrier.arrive.expect_tx.shared.b64 _, [%r1], 2048;"
          "@%p $. [%tile], [%map, ", List(2, rank), "], [%r1];"
          "again: mbarrier.try_wait.parity.shared.b64 %q, [%r1], 0; @!%q bra again;"
          "mad.lo.u32 %r0, %t, 16, %tile; ld.shared.v2.b64 {$0, $1}, [%r0];"), {}, {swizzle, rank}});
    }
  }
  // Here it picks a window and a pixel of it. The 16 windows from there wrap lines and images, and may pass the last.
  for (const auto& [rank, start, offsets] : {std::tuple(3, "$3", "h0"), {4, "$3, $4", "h0, h1"}, {5, "$3, $4, %r3", "h0, h1, h2"}}) {
    forms.push_back({StrCat("cp.async.bulk.tensor.", rank, "d.shared::cluster.global.im2col.mbarrier::complete_tx::bytes"), "2*b64 = 4*u32", StrCat(
        "{ .reg .b16 h<3>; setp.eq.u32 %p, %t, 0; add.u32 %r1, %tile, 8192; @%p mbarrier.init.shared.b64 [%r1], 1; fence.proxy.async; bar.sync 0;"
        "mov.u32 %r2, %ctaid.x; rem.u32 $2, %r2, 7; mul.lo.s32 $2, $2, 8; rem.u32 $3, %r2, 4; mad.lo.s32 $3, $3, 3, -2;"
        "rem.u32 $4, %r2, 3; mad.lo.s32 $4, $4, 2, -1; shr.u32 %r3, %r2, 5; shr.u32 $5, %r2, 2; rem.u32 $5, $5, 3;"
        "cvt.u16.u32 h2, %r2; rem.u16 h0, h2, 5; shr.u16 h1, h2, 4; shr.u16 h2, h2, 3; and.b16 h2, h2, 1;"
        "@%p mbarrier.arrive.expect_tx.shared.b64 _, [%r1], 2048;"
        "@%p $. [%tile], [%map, {$2, ", start, ", $5}], [%r1], {", offsets, "};"
        "again: mbarrier.try_wait.parity.shared.b64 %q, [%r1], 0; @!%q bra again;"
        "mad.lo.u32 %r0, %t, 16, %tile; ld.shared.v2.b64 {$0, $1}, [%r0]; }"), {}, {128, rank, true}});
  }
  return forms;
}

// Whole numbers show where each element goes. PTX leaves the rounding of other sums open, so they
// get one unit for each term.
std::vector<Form> WarpMatrices() {
  std::vector<Form> forms;
  for (const int count : {1, 2, 4}) {
    forms.push_back({StrCat("ldmatrix.sync.aligned.m8n8.x", count, "{,.trans}.shared.b16"), StrCat(count, "*b32 = 4*b32 u32:small"), StrCat(
        FillTile(count, 4), "bar.sync 0; mad.lo.u32 %r0, $", count + 4, ", 16, %tile; $. ", List(0, count), ", [%r0];")});
  }
  struct Shape {
    int depth = 0, in_b = 0;
    std::string_view type, packed;
  };
  for (const auto& [depth, in_b, type, packed] : {Shape{8, 1, "f16", "x2"}, {16, 2, "f16", "x2"}, {8, 1, "bf16", "x2"}, {16, 2, "bf16", "x2"},
                                                  {8, 2, "tf32", ""}, {32, 2, "e4m3", "x4"}, {32, 2, "e5m2", "x4"}}) {
    for (const std::string_view range : {"whole", "sparse", "positive"}) {
      forms.push_back({StrCat("mma.sync.aligned.m16n8k", depth, ".row.col.f32.", type, ".", type, ".f32 ", range),
                       StrCat("4*f32 = 4*f32:", range, " ", 3 * in_b, "*", type, packed, ":", range),
                       StrCat("$. ", List(0, 4), ", ", List(8, 2 * in_b), ", ", List(8 + 2 * in_b, in_b), ", ", List(4, 4), ";"),
                       {.units = range == "positive" ? depth : 0.0}, {}, 1024});
    }
  }
  return forms;
}
// clang-format on

struct WarpgroupTrial {
  int columns = 16;
  std::string_view type = "f16";
  std::string_view range = "whole";
  int swizzle_bytes = 128;
  bool a_is_shared = true;
  bool transposes = false;
  int scale_of_a = 1;
};

// The tile is all values, so any descriptor names some matrix. Its two distances differ, and B
// starts inside a swizzled row if it can, as it does when a kernel steps along the depth.
Form WarpgroupForm(const WarpgroupTrial& trial) {
  const int sums = trial.columns / 2;
  const int atom = 8 * std::max(trial.swizzle_bytes, 16);
  const uint64_t swizzle_code =
      trial.swizzle_bytes == 0 ? 0 : 8 - std::countr_zero<unsigned>(trial.swizzle_bytes);
  const uint64_t descriptor =
      swizzle_code << 62 | static_cast<uint64_t>(atom / 16) << 32 | (3 * atom / 16) << 16;
  const int start_of_b = 2048 + (trial.swizzle_bytes > 32 && !trial.transposes ? 32 : 0);
  const int transposes = trial.transposes ? 1 : 0;

  std::string body = FillTile(2 * sums, 72) + "fence.proxy.async; bar.sync 0;";
  for (int i = 0; i < sums; ++i) absl::StrAppend(&body, "mov.b32 $", i, ", $", sums + i, ";");
  absl::StrAppend(&body, "shr.u32 %r0, %tile, 4; cvt.u64.u32 %d0, %r0; or.b64 %d0, %d0, 0x",
                  absl::Hex(descriptor), "; add.u64 %d1, %d0, ", start_of_b / 16,
                  "; mov.u32 %r1, %ctaid.x; setp.ne.u32 %p, %r1, 0; wgmma.fence.sync.aligned; $. ",
                  List(0, sums), ", ", trial.a_is_shared ? "%d0" : List(2 * sums, 4), ", %d1, %p, ",
                  trial.scale_of_a, ", 1, ", trial.a_is_shared ? StrCat(transposes, ", ") : "",
                  transposes,
                  "; wgmma.commit_group.sync.aligned; wgmma.wait_group.sync.aligned 0;");
  return {
      .name = StrCat("wgmma.mma_async.sync.aligned.m64n", trial.columns, "k16.f32.", trial.type,
                     ".", trial.type, " ", trial.range, " swizzled by ", trial.swizzle_bytes,
                     trial.a_is_shared ? "" : " from registers",
                     trial.transposes ? " transposed" : "", trial.scale_of_a < 0 ? " negated" : ""),
      .operands = StrCat(sums, "*f32 = ", sums, "*f32:", trial.range, " 72*", trial.type,
                         "x2:", trial.range),
      .body = body,
      .bound = {.units = trial.range == "positive" ? 16.0 : 0},
      .cases = 256};
}

std::vector<Form> WarpgroupMatrices() {
  std::vector<Form> forms = {WarpgroupForm({.scale_of_a = -1})};
  for (const bool transposes : {false, true}) {
    for (const int swizzle : {0, 32, 64, 128})
      forms.push_back(
          WarpgroupForm({.columns = 96, .swizzle_bytes = swizzle, .transposes = transposes}));
    for (const int columns : {8, 64, 128, 256})
      for (const std::string_view type : {"f16", "bf16"})
        for (const bool a_is_shared : {false, true})
          forms.push_back(WarpgroupForm({columns, type, "whole", 128, a_is_shared, transposes}));
  }
  for (const std::string_view type : {"f16", "bf16"})
    for (const std::string_view range : {"sparse", "positive"})
      forms.push_back(WarpgroupForm({.type = type, .range = range}));
  return forms;
}

}  // namespace

std::map<std::string, std::vector<Form>> CooperativePatterns() {
  return {{"Memory", Memory()},
          {"Exchanges", Exchanges()},
          {"Copies", Copies()},
          {"WarpMatrices", WarpMatrices()},
          {"WarpgroupMatrices", WarpgroupMatrices()}};
}

}  // namespace gauntlet::instructions
