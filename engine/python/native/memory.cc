// The memory of other libraries' arrays: through the buffer protocol, and through DLPack.

#include "engine/api/csr.h"
#include "engine/python/native/bindings.h"
#include "nanobind/ndarray.h"
#include "support/hash.h"

namespace gauntlet::python {
namespace {

using Imported = nb::ndarray<nb::ro>;

// No format is asked for, since NumPy has none for bfloat16 and the 8-bit floats.
uintptr_t AddressOf(nb::handle array) {
  Py_buffer buffer;
  if (PyObject_GetBuffer(array.ptr(), &buffer, PyBUF_STRIDES) != 0) throw nb::python_error();
  const auto address = reinterpret_cast<uintptr_t>(buffer.buf);
  PyBuffer_Release(&buffer);
  return address;
}

struct Borrow {
  Imported array;
};

nb::tuple Describe(const Borrow& borrow) {
  const Imported& array = borrow.array;
  std::vector<int64_t> shape;
  std::vector<int64_t> strides;
  for (size_t axis = 0; axis < array.ndim(); ++axis) {
    shape.push_back(static_cast<int64_t>(array.shape(axis)));
    strides.push_back(array.stride(axis));
  }
  const nb::dlpack::dtype dtype = array.dtype();
  return nb::make_tuple(nb::make_tuple(dtype.code, dtype.bits, dtype.lanes), shape, strides,
                        reinterpret_cast<uintptr_t>(array.data()));
}

nb::ndarray<nb::array_api> Export(std::pair<uint8_t, uint8_t> dtype,
                                  const std::vector<size_t>& shape, uintptr_t address,
                                  std::pair<int, int> device, nb::handle owner) {
  return {PointerTo(address),  shape.size(),
          shape.data(),        owner,
          /*strides=*/nullptr, nb::dlpack::dtype{dtype.first, dtype.second, 1},
          device.first,        device.second};
}

// A block is an address and a count of bytes.
std::vector<uint64_t> Checksums(const std::vector<std::pair<uintptr_t, size_t>>& blocks) {
  const WithoutGil released;
  std::vector<uint64_t> sums;
  sums.reserve(blocks.size());
  for (const auto& [address, bytes] : blocks)
    sums.push_back(StableHash({static_cast<const char*>(PointerTo(address)), bytes}));
  return sums;
}

nb::tuple PartsOf(const Csr& csr) {
  return nb::make_tuple(BytesOf(csr.offsets), BytesOf(csr.columns), BytesOf(csr.values));
}

}  // namespace

void BindMemory(nb::module_& module) {
  module.def("address_of", AddressOf);
  nb::class_<Borrow>(module, "Borrow")
      .def(nb::init<Imported>(), nb::arg().noconvert())
      .def("describe", Describe);
  module.def("export_dlpack", Export);
  module.def("checksums", Checksums);
  module.def("csr_from_coordinates",
             [](int64_t height, int64_t width, Ref rows, Ref columns, Ref values) {
               return PartsOf(Check(CsrFromCoordinates(
                   height, width, Borrowed(std::move(rows)).values<int64_t>(),
                   Borrowed(std::move(columns)).values<int64_t>(), Borrowed(std::move(values)))));
             });
  module.def("csr_from_offsets", [](int64_t width, Ref offsets, Ref columns, Ref values) {
    return PartsOf(Check(CsrFromOffsets(width, Borrowed(std::move(offsets)).values<int64_t>(),
                                        Borrowed(std::move(columns)).values<int64_t>(),
                                        Borrowed(std::move(values)))));
  });
}

}  // namespace gauntlet::python
