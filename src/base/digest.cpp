#include "base/digest.h"

#include <fmt/ranges.h>
#include <openssl/sha.h>

#include <array>

#include "base/files.h"
#include "base/library.h"

namespace ulpine {
namespace {

template <size_t kLength, typename Hash>
std::string hex_digest(Hash hash, std::string_view bytes) {
  std::array<unsigned char, kLength> digest{};
  if (hash(reinterpret_cast<const unsigned char*>(bytes.data()), bytes.size(), digest.data()) ==
      nullptr) {
    refuse("OpenSSL does not offer this kind of digest");
  }
  return fmt::format("{:02x}", fmt::join(digest, ""));
}

}  // namespace

std::string sha1(std::string_view bytes) {
  return hex_digest<SHA_DIGEST_LENGTH>(ULPINE_FROM(kLibCrypto, SHA1), bytes);
}

std::string sha256(std::string_view bytes) {
  return hex_digest<SHA256_DIGEST_LENGTH>(ULPINE_FROM(kLibCrypto, SHA256), bytes);
}

std::string sha256_of_file(const std::filesystem::path& path) {
  return sha256(map_file(path).view());
}

}  // namespace ulpine
