#include "tools/bench/fetch/sha256.h"

#include <fmt/ranges.h>
#include <openssl/sha.h>

#include <array>

#include "base/files.h"
#include "base/library.h"

namespace ulpine {

std::string sha256(std::string_view bytes) {
  std::array<unsigned char, SHA256_DIGEST_LENGTH> digest{};
  const auto hash = ULPINE_FROM(kLibCrypto, SHA256);
  if (hash(reinterpret_cast<const unsigned char*>(bytes.data()), bytes.size(), digest.data()) ==
      nullptr) {
    refuse("OpenSSL does not offer SHA-256");
  }
  return fmt::format("{:02x}", fmt::join(digest, ""));
}

std::string sha256_of_file(const std::filesystem::path& path) {
  return sha256(map_file(path).view());
}

}  // namespace ulpine
