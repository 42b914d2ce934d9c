// Instructions of one thread. Where PTX leaves a result open, the body keeps the inputs away from
// it.

#include <cmath>

#include "suites/instructions/form.h"

namespace gauntlet::instructions {
namespace {

// clang-format off
std::vector<Form> Integers() {
  std::vector<Form> forms = {
      {"{add,sub,min,max,mul.lo,mul.hi}.{s,u}{16,32,64}", "T = T T"},
      {"mad.{lo,hi}.{s,u}{16,32,64}", "T = T T T"},
      {"mul.wide.{s,u}16", "b32 = T T"},
      {"mul.wide.{s,u}32", "b64 = T T"},
      {"mad.wide.{s,u}16", "b32 = T T b32"},
      {"mad.wide.{s,u}32", "b64 = T T b64"},
      {"{dp4a,dp2a.lo,dp2a.hi}.{s,u}32.{s,u}32", "b32 = b32 b32 b32"},
      {"{neg,abs}.s{16,32,64}", "T = T"},
      {"{add,min,max}.{s,u}16x2", "T = T T"},
      {"{min,max}.relu.s32", "T = T T"},
      {"add.cc.{u,s}32", "T T T = 4*T", "$. $0, $3, $4; addc.cc.u32 $1, $5, $6; addc.u32 $2, 0, 0;"},
      {"add.cc.{u,s}64", "T T T = 4*T", "$. $0, $3, $4; addc.cc.u64 $1, $5, $6; addc.u64 $2, 0, 0;"},
      {"sub.cc.u32", "T T T = 4*T", "$. $0, $3, $4; subc.cc.u32 $1, $5, $6; subc.u32 $2, 0, 0;"},
      {"sub.cc.u64", "T T T = 4*T", "$. $0, $3, $4; subc.cc.u64 $1, $5, $6; subc.u64 $2, 0, 0;"},
      {"mad.lo.cc.u32", "T T T = 4*T", "$. $0, $3, $4, $5; madc.hi.cc.u32 $1, $3, $4, $6; madc.lo.u32 $2, $5, $6, 0;"},
  };
  for (const std::string bits : {"16", "32", "64"})
    forms.push_back({"{div,rem}.{s,u}" + bits, "T = T T", "setp.eq.b" + bits + " %p, $2, 0; @%p mov.b" + bits + " $2, 7; $. $0, $1, $2;"});
  return forms;
}

std::vector<Form> Bits() {
  return {
      {"{and,or,xor}.{pred,b16,b32,b64}", "T = T T"},
      {"not.{pred,b16,b32,b64}", "T = T"},
      {"{shl.b,shr.b,shr.u,shr.s}{16,32,64}", "T = T u32"},
      {"{shl.b,shr.u,shr.s}{16,32,64} near", "T = T u32:small"},
      {"shf.{l,r}.{wrap,clamp}.b32", "T = T T u32:small"},
      {"bfe.{s,u}{32,64}", "T = T u32:small u32:small"},
      {"bfi.b{32,64}", "T = T T u32:small u32:small"},
      {"{popc,clz}.b{32,64}", "u32 = T"},
      {"bfind{,.shiftamt}.u{32,64}", "u32 = T"},
      {"szext.{clamp,wrap}.{s,u}32", "T = T u32:small"},
      {"bmsk.{clamp,wrap}.b32", "T = u32:small u32:small"},
      {"brev.b{32,64}", "T = T"},
      {"prmt.b32", "T = T T T"},
      {"lop3.b32", "T T T = T T T", "$. $0, $3, $4, $5, 0xEA; $. $1, $3, $4, $5, 0x96; $. $2, $3, $4, $5, 0x1B;"},
      {"mov.{pred,b16,u16,b32,u32,f32,b64,u64,f64}", "T = T"},
      {"mov.b32 packing", "T b16 b16 = b16 b16 T", "$. $0, {$3, $4}; $. {$1, $2}, $5;"},
      {"mov.b64 packing", "T b32 b32 = b32 b32 T", "$. $0, {$3, $4}; $. {$1, $2}, $5;"},
      {"mov.b64 packing four", "T 4*b16 = 4*b16 T", "$. $0, {$5, $6, $7, $8}; $. {$1, $2, $3, $4}, $9;"},
  };
}

std::vector<Form> Floats() {
  return {
      {"{add,sub,mul}{,.rn,.rz,.rm,.rp}{,.ftz}{,.sat}.f32", "T = T T"},
      {"fma.{rn,rz,rm,rp}{,.ftz}{,.sat}.f32", "T = T T T"},
      {"div.{rn,rz,rm,rp}{,.ftz}.f32", "T = T T"},
      {"{rcp,sqrt}.{rn,rz,rm,rp}{,.ftz}.f32", "T = T"},
      {"{neg,abs}{,.ftz}.f32", "T = T"},
      {"{min,max}{,.ftz}{,.NaN}.f32", "T = T T"},
      {"copysign.f{32,64}", "T = T T"},
      {"{add,sub,mul}{,.rn,.rz,.rm,.rp}.f64", "T = T T"},
      {"fma.{rn,rz,rm,rp}.f64", "T = T T T"},
      {"{div.rn,div.rz,div.rm,div.rp,min,max}.f64", "T = T T"},
      {"{rcp,sqrt}.{rn,rz,rm,rp}.f64", "T = T"},
      {"{neg,abs}.f64", "T = T"},
      {"{add,sub,mul,min,max}.{f16,f16x2,bf16,bf16x2}", "T = T T"},
      {"fma.rn.{f16,f16x2,bf16,bf16x2}", "T = T T T"},
      {"{neg,abs}.{f16,f16x2,bf16,bf16x2}", "T = T"},
  };
}

// The bounds are those of the PTX ISA. A relative error of 2^-23 is at most two units.
std::vector<Form> Approximations() {
  const std::string within_two_pi = "abs.f32 %r0, $1; setp.gt.f32 %p, %r0, 6.2831; @%p mov.f32 $1, 0.5; $. $0, $1;";
  return {
      {"rcp.approx{,.ftz}.f32", "T = T", "", {.units = 1}},
      {"sqrt.approx{,.ftz}.f32", "T = T", "", {.units = 2}},
      {"rsqrt.approx{,.ftz}.f32", "T = T", "", {.units = 0x1p24 * std::exp2(-22.9)}},
      {"div.{approx,full}{,.ftz}.f32", "T = T T", "", {.units = 2}},
      {"ex2.approx{,.ftz}.f32", "T = T", "", {.units = 2}},
      {"lg2.approx{,.ftz}.f32", "T = T", "", {.units = 4, .absolute = 0x1p-22}},
      {"{sin,cos}.approx{,.ftz}.f32", "T = T", within_two_pi, {.absolute = std::exp2(-20.5)}},
      {"tanh.approx.f32", "T = T", "", {.units = 0x1p13}},
      {"{rcp,rsqrt}.approx.ftz.f64", "T = T", "", {.units = 0x1p32}},
  };
}

std::vector<Form> Comparisons() {
  return {
      {"setp.{eq,ne}.b{16,32,64}", "pred = T T"},
      {"setp.{eq,ne,lt,le,gt,ge}.{s,u}{16,32,64}", "pred = T T"},
      {"setp.{lo,ls,hi,hs}.u32", "pred = T T"},
      {"setp.{eq,ne,lt,le,gt,ge,equ,neu,ltu,leu,gtu,geu,num,nan}.{f16,bf16,f32,ftz.f32,f64}", "pred = T T"},
      {"setp.{lt,ne}.{and,or}.{s32,f32}", "pred pred = T T pred", "$. $0, $2, $3, $4; $. $1, $2, $3, !$4;"},
      {"set.{eq,lt,ge}.{u32,s32,f32}.{s32,u64,f32}", "S = T T"},
      {"testp.{finite,infinite,number,notanumber}.f{32,64}", "pred = T"},
      {"selp.{b16,u16,s16,b32,u32,s32,f32,b64,u64,s64,f64}", "T = T T pred"},
  };
}

std::vector<Form> Conversions() {
  return {
      {"cvt.{s,u}{8,16,32,64}.{s,u}{8,16,32,64}", "S = T"},
      {"cvt.sat.{s,u}{8,16}.{s,u}{32,64}", "S = T"},
      {"cvt.sat.{s32.u32,u32.s32,s32.s64,u32.s64,s64.u64,u64.s64}", "S = T"},
      {"cvt.{rni,rzi,rmi,rpi}.{s,u}{8,16,32,64}.{f16,f32,f64}", "S = T"},
      {"cvt.{rni,rzi,rmi,rpi}.{ftz,sat}.{s8,u8,s32,u32}.f32", "S = T"},
      {"cvt.{rn,rz,rm,rp}.{f32,f64}.{s,u}{8,16,32,64}", "S = T"},
      {"cvt.{rn,rz}.f16.{s,u}{16,32}", "S = T"},
      {"cvt.{rn,rz}.bf16.{s,u}32", "S = T"},
      {"cvt.{rni,rzi,rmi,rpi}.{f16.f16,f32.f32,ftz.f32.f32,f64.f64}", "S = T"},
      {"cvt.{sat.f32.f32,ftz.f32.f32,ftz.sat.f32.f32,sat.f64.f64}", "S = T"},
      {"cvt.{f32.f16,f32.bf16,f64.f16,f64.f32,ftz.f64.f32}", "S = T", "", {}, {}, 65536},
      {"cvt.{rn,rz,rm,rp}.{f32.f64,ftz.f32.f64,f16.f64,f16.f32}", "S = T", "", {}, {}, 65536},
      {"cvt.{rn,rz}.{bf16.f32,bf16.f64,bf16.f16,f16.bf16}", "S = T", "", {}, {}, 65536},
      {"cvt.{rn,rz}.{relu,satfinite,relu.satfinite}.{f16,bf16}.f32", "S = T"},
      {"cvt.{rn,rz}{,.relu}{,.satfinite}.{f16x2,bf16x2}.f32", "S = T T"},
      {"cvt.{rna,rn,rz}.tf32.f32", "S = T", "$. $0, $1; and.b32 $0, $0, 0xFFFFE000;"},
      {"cvt.rn.satfinite{,.relu}.{e4m3x2,e5m2x2}.f32", "S = T T", "", {}, {}, 65536},
      {"cvt.rn.satfinite{,.relu}.{e4m3x2,e5m2x2}.f16x2", "S = T", "", {}, {}, 65536},
      {"cvt.rn{,.relu}.f16x2.{e4m3x2,e5m2x2}", "S = T"},
  };
}
// clang-format on

}  // namespace

std::map<std::string, std::vector<Form>> ArithmeticPatterns() {
  return {{"Integers", Integers()},       {"Bits", Bits()},
          {"Floats", Floats()},           {"Approximations", Approximations()},
          {"Comparisons", Comparisons()}, {"Conversions", Conversions()}};
}

}  // namespace gauntlet::instructions
