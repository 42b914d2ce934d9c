#include "engine/base/elements.h"

#include <algorithm>
#include <array>
#include <bit>
#include <new>
#include <type_traits>

#include "engine/base/scalar_math.h"
#include "engine/base/small_float.h"

namespace gauntlet {
namespace {

template <typename To, typename From>
To Convert(From value) {
  if constexpr (std::is_integral_v<To> && std::is_floating_point_v<From>) {
    using Wide = std::conditional_t<std::is_same_v<To, uint64_t>, uint64_t, int64_t>;
    return static_cast<To>(scalar::ToInteger<Wide>(value));
  } else {
    return static_cast<To>(value);
  }
}

// A codec names the stored type and converts to and from it.
template <typename Native>
struct NativeCodec {
  using Stored = Native;
  Native Decode(Native code) const { return code; }
  template <typename T>
  Native Encode(T value, bool /*saturate*/) const {
    return Convert<Native>(value);
  }
};

struct BoolCodec {
  using Stored = uint8_t;
  static int Decode(uint8_t code) { return code != 0 ? 1 : 0; }
  template <typename T>
  uint8_t Encode(T value, bool /*saturate*/) const {
    return value != 0;
  }
};

// The byte holds the value as i8 or u8 would.
struct SubByteCodec {
  using Stored = int8_t;
  int bits;
  bool is_signed;
  static int64_t Decode(int8_t code) { return code; }
  template <typename T>
  int8_t Encode(T value, bool /*saturate*/) const {
    return static_cast<int8_t>(scalar::Wrap(Convert<int64_t>(value), bits, is_signed));
  }
};

struct Float16Codec {
  using Stored = uint16_t;
  static float Decode(uint16_t code) {
    const uint32_t magnitude = (code & 0x7FFFU) << 13;
    const float value = magnitude >= 0x0F800000U ? std::bit_cast<float>(magnitude | 0x7F800000U)
                                                 : std::bit_cast<float>(magnitude) * 0x1p112F;
    return std::bit_cast<float>(std::bit_cast<uint32_t>(value) | (code & 0x8000U) << 16);
  }
  template <typename T>
  uint16_t Encode(T value, bool /*saturate*/) const {
    if constexpr (std::is_same_v<T, float>) {
      const auto bits = std::bit_cast<uint32_t>(value);
      const uint32_t magnitude = bits & 0x7FFFFFFFU;
      const uint32_t sign = bits >> 16 & 0x8000U;
      if (magnitude > 0x7F800000U) return Float16().nan;
      if (magnitude >= 0x47800000U) return sign | Float16().infinity;
      // Adding one half lines a subnormal's bits up at the bottom, rounded by the hardware.
      if (magnitude < 0x38800000U) {
        return sign | (std::bit_cast<uint32_t>(std::bit_cast<float>(magnitude) + 0.5F) & 0xFFFFU);
      }
      return sign | (magnitude - 0x38000000U + 0xFFFU + (magnitude >> 13 & 1U)) >> 13;
    } else {
      return EncodeSmallFloat(Float16(), static_cast<double>(value), false);
    }
  }
};

struct BFloat16Codec {
  using Stored = uint16_t;
  static float Decode(uint16_t code) { return std::bit_cast<float>(uint32_t{code} << 16); }
  template <typename T>
  uint16_t Encode(T value, bool /*saturate*/) const {
    if constexpr (std::is_same_v<T, float>) {
      const auto bits = std::bit_cast<uint32_t>(value);
      return value != value ? BFloat16().nan : (bits + 0x7FFFU + (bits >> 16 & 1U)) >> 16;
    } else {
      return EncodeSmallFloat(BFloat16(), static_cast<double>(value), false);
    }
  }
};

template <SmallFloat kFormat>
struct ByteFloatCodec {
  using Stored = uint8_t;
  const float* table = Table().data();

  static const std::array<float, 256>& Table() {
    static const std::array<float, 256> values = [] {
      std::array<float, 256> decoded{};
      for (unsigned code = 0; code < 256; ++code)
        decoded.at(code) = DecodeSmallFloat(kFormat, code);
      return decoded;
    }();
    return values;
  }
  float Decode(uint8_t code) const { return table[code]; }
  template <typename T>
  uint8_t Encode(T value, bool saturate) const {
    return EncodeSmallFloat(kFormat, static_cast<double>(value), saturate);
  }
};

struct E8M0Codec {
  using Stored = uint8_t;
  static float Decode(uint8_t code) { return DecodeE8M0(code); }
  template <typename T>
  uint8_t Encode(T value, bool saturate) const {
    return EncodeE8M0(static_cast<double>(value), saturate);
  }
};

template <typename Visitor>
void VisitCodec(DType dtype, Visitor visit) {
  // clang-format off
  switch (dtype) {
    case DType::kF32: return visit(NativeCodec<float>{});
    case DType::kF64: return visit(NativeCodec<double>{});
    case DType::kI8: return visit(NativeCodec<int8_t>{});
    case DType::kU8: return visit(NativeCodec<uint8_t>{});
    case DType::kI16: return visit(NativeCodec<int16_t>{});
    case DType::kU16: return visit(NativeCodec<uint16_t>{});
    case DType::kI32: return visit(NativeCodec<int32_t>{});
    case DType::kU32: return visit(NativeCodec<uint32_t>{});
    case DType::kI64: return visit(NativeCodec<int64_t>{});
    case DType::kU64: return visit(NativeCodec<uint64_t>{});
    case DType::kBool: return visit(BoolCodec{});
    case DType::kI4: return visit(SubByteCodec{4, true});
    case DType::kU4: return visit(SubByteCodec{4, false});
    case DType::kI2: return visit(SubByteCodec{2, true});
    case DType::kU2: return visit(SubByteCodec{2, false});
    case DType::kF16: return visit(Float16Codec{});
    case DType::kBF16: return visit(BFloat16Codec{});
    case DType::kF8E4M3: return visit(ByteFloatCodec<E4M3()>{});
    case DType::kF8E4M3Fnuz: return visit(ByteFloatCodec<E4M3Fnuz()>{});
    case DType::kF8E5M2: return visit(ByteFloatCodec<E5M2()>{});
    case DType::kF8E5M2Fnuz: return visit(ByteFloatCodec<E5M2Fnuz()>{});
    case DType::kF4E2M1: return visit(ByteFloatCodec<E2M1()>{});
    case DType::kF8E8M0: return visit(E8M0Codec{});
  }
  // clang-format on
}

}  // namespace

template <typename T>
void ReadElements(DType dtype, const void* source, int64_t stride, int64_t count, T* out) {
  VisitCodec(dtype, [=]<typename Codec>(Codec codec) {
    const auto* codes = static_cast<const Codec::Stored*>(source);
    // Only float is worth the code of a second, vectorized loop.
    if (std::is_same_v<T, float> && stride == 1) {
      for (int64_t i = 0; i < count; ++i) out[i] = Convert<T>(codec.Decode(codes[i]));
    } else {
      for (int64_t i = 0; i < count; ++i) out[i] = Convert<T>(codec.Decode(codes[i * stride]));
    }
  });
}

template <typename T>
void WriteElements(DType dtype, const T* values, int64_t count, void* destination, int64_t stride,
                   bool saturate) {
  VisitCodec(dtype, [=]<typename Codec>(Codec codec) {
    auto* codes = static_cast<Codec::Stored*>(destination);
    if (std::is_same_v<T, float> && stride == 1) {
      for (int64_t i = 0; i < count; ++i) codes[i] = codec.Encode(values[i], saturate);
    } else {
      for (int64_t i = 0; i < count; ++i) codes[i * stride] = codec.Encode(values[i], saturate);
    }
  });
}

template void ReadElements(DType, const void*, int64_t, int64_t, float*);
template void ReadElements(DType, const void*, int64_t, int64_t, double*);
template void ReadElements(DType, const void*, int64_t, int64_t, int64_t*);
template void ReadElements(DType, const void*, int64_t, int64_t, uint64_t*);
template void WriteElements(DType, const float*, int64_t, void*, int64_t, bool);
template void WriteElements(DType, const double*, int64_t, void*, int64_t, bool);
template void WriteElements(DType, const int64_t*, int64_t, void*, int64_t, bool);
template void WriteElements(DType, const uint64_t*, int64_t, void*, int64_t, bool);

Tensor ZerosOrThrow(DType dtype, std::vector<int64_t> shape) {
  absl::StatusOr<Tensor> tensor = Tensor::Zeros(dtype, std::move(shape));
  if (!tensor.ok()) throw std::bad_alloc();
  return *std::move(tensor);
}

void CastElements(DType from, const void* source, int64_t count, DType to, void* destination,
                  bool saturate) {
  VisitComputeType(from, [&]<typename T>(T) {
    constexpr int64_t kChunk = 1024;
    std::array<T, kChunk> values;
    for (int64_t done = 0; done < count; done += kChunk) {
      const int64_t chunk = std::min(kChunk, count - done);
      ReadElements(from, static_cast<const char*>(source) + done * ElementBytes(from), 1, chunk,
                   values.data());
      WriteElements(to, values.data(), chunk,
                    static_cast<char*>(destination) + done * ElementBytes(to), 1, saturate);
    }
  });
}

}  // namespace gauntlet
