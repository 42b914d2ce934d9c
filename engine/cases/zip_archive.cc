#include "engine/cases/zip_archive.h"

#include <zlib.h>

#include <algorithm>
#include <climits>
#include <cstring>

#include "absl/cleanup/cleanup.h"
#include "engine/ir/graph_error.h"

namespace gauntlet {
namespace {

// The offsets below are those of PKWARE's APPNOTE.TXT, section 4.3.
constexpr std::string_view kEndRecord = "PK\5\6";
constexpr std::string_view kZip64Locator = "PK\6\7";
constexpr std::string_view kDirectoryEntry = "PK\1\2";
constexpr uint64_t kSeeZip64 = 0xFFFFFFFF;
constexpr uint64_t kZip64Field = 1;
// Deflate can do no better, so a larger size is a lie.
constexpr uint64_t kBestCompression = 1032;
constexpr char kMalformed[] = "not a .npz file, or cut off";

std::string_view PartOf(std::string_view bytes, uint64_t start, uint64_t length) {
  Require(start <= bytes.size() && length <= bytes.size() - start, kMalformed);
  return bytes.substr(start, length);
}

uint64_t NumberAt(std::string_view bytes, uint64_t start, int width) {
  uint64_t number = 0;
  std::memcpy(&number, PartOf(bytes, start, width).data(), width);
  return number;
}

std::string_view DirectoryOf(std::string_view archive) {
  const size_t end = archive.rfind(kEndRecord);
  Require(end != std::string_view::npos, kMalformed);
  if (end < 20 || !archive.substr(end - 20).starts_with(kZip64Locator))
    return PartOf(archive, NumberAt(archive, end + 16, 4), NumberAt(archive, end + 12, 4));
  const std::string_view end64 = PartOf(archive, NumberAt(archive, end - 12, 8), 56);
  return PartOf(archive, NumberAt(end64, 48, 8), NumberAt(end64, 40, 8));
}

// It holds, in order, those of the numbers that do not fit in 32 bits.
std::string_view Zip64FieldIn(std::string_view extra) {
  while (extra.size() >= 4) {
    const std::string_view field = PartOf(extra, 4, NumberAt(extra, 2, 2));
    if (NumberAt(extra, 0, 2) == kZip64Field) return field;
    extra.remove_prefix(4 + field.size());
  }
  return {};
}

ZipMember TakeMember(std::string_view archive, std::string_view& directory) {
  Require(directory.starts_with(kDirectoryEntry), kMalformed);
  const std::string_view name = PartOf(directory, 46, NumberAt(directory, 28, 2));
  const std::string_view extra = PartOf(directory, 46 + name.size(), NumberAt(directory, 30, 2));
  const uint64_t method = NumberAt(directory, 10, 2);
  Require((method == 0 || method == Z_DEFLATED) && NumberAt(directory, 8, 2) % 2 == 0, name,
          " is encrypted, or compressed in a way that NumPy does not write");
  uint64_t next_wide = 0;
  const auto widened = [&](uint64_t start) {
    const uint64_t number = NumberAt(directory, start, 4);
    return number == kSeeZip64 ? NumberAt(Zip64FieldIn(extra), 8 * next_wide++, 8) : number;
  };
  ZipMember member{.name = std::string(name),
                   .is_deflated = method == Z_DEFLATED,
                   .size = widened(24),
                   .checksum = static_cast<uint32_t>(NumberAt(directory, 16, 4))};
  const uint64_t stored_size = widened(20);
  const uint64_t header = widened(42);
  const std::string_view local = PartOf(archive, header, 30);
  member.stored =
      PartOf(archive, header + 30 + NumberAt(local, 26, 2) + NumberAt(local, 28, 2), stored_size);
  Require(member.size / kBestCompression <= stored_size, kMalformed);
  directory.remove_prefix(
      PartOf(directory, 0, 46 + name.size() + extra.size() + NumberAt(directory, 32, 2)).size());
  return member;
}

std::string Inflated(std::string_view stored, uint64_t size) {
  std::string contents(size, '\0');
  z_stream stream{};
  if (inflateInit2(&stream, -MAX_WBITS) != Z_OK) throw std::bad_alloc();
  const absl::Cleanup finish = [&] { inflateEnd(&stream); };
  stream.next_in = reinterpret_cast<Bytef*>(const_cast<char*>(stored.data()));
  stream.next_out = reinterpret_cast<Bytef*>(contents.data());
  // zlib counts what it is given in 32 bits.
  do {
    stream.avail_in = std::min<uint64_t>(stored.size() - stream.total_in, UINT_MAX);
    stream.avail_out = std::min<uint64_t>(size - stream.total_out, UINT_MAX);
  } while (inflate(&stream, Z_NO_FLUSH) == Z_OK);
  contents.resize(stream.total_out);
  return contents;
}

}  // namespace

absl::StatusOr<std::string> ZipMember::Contents() const {
  return CatchGraphErrors([&]() -> absl::StatusOr<std::string> {
    std::string contents = is_deflated ? Inflated(stored, size) : std::string(stored);
    if (crc32_z(0, reinterpret_cast<const Bytef*>(contents.data()), contents.size()) != checksum)
      return BadInput("it is damaged: its checksum is wrong");
    if (contents.size() != size) return BadInput("it is damaged: its size is not the listed one");
    return contents;
  });
}

absl::StatusOr<std::vector<ZipMember>> ListZipMembers(std::string_view archive) {
  return CatchGraphErrors([&]() -> absl::StatusOr<std::vector<ZipMember>> {
    std::vector<ZipMember> members;
    for (std::string_view directory = DirectoryOf(archive); !directory.empty();)
      members.push_back(TakeMember(archive, directory));
    return members;
  });
}

}  // namespace gauntlet
