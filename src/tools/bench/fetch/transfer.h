#pragma once

#include <cstddef>
#include <filesystem>
#include <string>

#include "base/error.h"

// Getting files from a server, and out of an archive. These throw InputError, without naming the
// source.
namespace ulpine {

struct TransferLimits {
  size_t bytes = size_t{16} << 30;  // of one download, and of all that one archive holds
  double stalled_seconds = 300;
  bool must_be_current = false;  // an earlier copy will not do when no server answers
};

// No server answered.
class Unreachable : public InputError {
 public:
  using InputError::InputError;
};

struct Download {
  bool unchanged = false;  // so nothing was written
  std::string etag;        // the server's name for exactly this content, if it has one
};

// Over HTTP or HTTPS, unless the content still has `known_etag`. The file appears whole or not at
// all.
Download download(const std::string& url, const std::filesystem::path& file,
                  const TransferLimits& limits, const std::string& known_etag);

// A tar archive, with or without gzip, into an empty folder. It may hold only files and folders.
void unpack(const std::filesystem::path& archive_file, const std::filesystem::path& folder,
            const TransferLimits& limits);

}  // namespace ulpine
