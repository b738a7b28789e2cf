#include <curl/curl.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <cmath>
#include <cstdlib>
#include <exception>
#include <memory>
#include <thread>

#include "base/files.h"
#include "base/library.h"
#include "base/text.h"
#include "tools/bench/fetch/transfer.h"

#define CURL_CALL(name) ULPINE_FROM(kLibCurl, name)

namespace ulpine {
namespace {

constexpr long kMostRedirects = 10;
constexpr long kNotModified = 304;

struct Receiver {
  AtomicFile file;
  size_t limit;
  size_t received = 0;
  std::exception_ptr failure;
};

size_t receive(char* bytes, size_t size, size_t count, void* context) {
  auto& receiver = *static_cast<Receiver*>(context);
  try {
    receiver.received += size * count;
    if (receiver.received > receiver.limit) {
      throw InputError(fmt::format("it is larger than the limit of {}",
                                   describe_bytes(static_cast<double>(receiver.limit))),
                       "raise --max-download");
    }
    receiver.file.write({bytes, size * count});
    return size * count;
  } catch (...) {
    receiver.failure = std::current_exception();
    return CURL_WRITEFUNC_ERROR;
  }
}

// The path that is compiled into libcurl need not exist where ulpine is installed.
const char* certificates() {
  for (const char* variable : {"CURL_CA_BUNDLE", "SSL_CERT_FILE"}) {
    const char* path = std::getenv(variable);
    if (path != nullptr && *path != '\0') return path;
  }
  for (const char* path : {"/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt",
                           "/etc/ssl/ca-bundle.pem", "/etc/ssl/cert.pem"}) {
    std::error_code absent;
    if (std::filesystem::exists(path, absent)) return path;
  }
  return nullptr;
}

// A weak tag, like a date, may stay the same when the bytes change.
std::string strong_etag(CURL* curl) {
  curl_header* header = nullptr;
  const CURLHcode code = CURL_CALL(curl_easy_header)(curl, "ETag", 0, CURLH_HEADER, -1, &header);
  return code == CURLHE_OK && header->value[0] == '"' ? header->value : "";
}

// With the HTTP status. No byte of a refusal's body is received.
std::pair<CURLcode, long> perform_patiently(CURL* curl) {
  constexpr std::array kBusy = {429, 502, 503, 504};
  constexpr int kMostRetries = 3;
  constexpr curl_off_t kLongestWait = 60;
  for (int retries = 0;; ++retries) {
    const CURLcode result = CURL_CALL(curl_easy_perform)(curl);
    long status = 0;
    curl_off_t asked = 0;
    CURL_CALL(curl_easy_getinfo)(curl, CURLINFO_RESPONSE_CODE, &status);
    CURL_CALL(curl_easy_getinfo)(curl, CURLINFO_RETRY_AFTER, &asked);
    if (std::ranges::count(kBusy, status) == 0 || retries == kMostRetries || asked > kLongestWait)
      return {result, status};
    std::this_thread::sleep_for(std::chrono::seconds(asked > 0 ? asked : 1 << retries));
  }
}

}  // namespace

Download download(const std::string& url, const std::filesystem::path& file,
                  const TransferLimits& limits, const std::string& known_etag) {
  const std::unique_ptr<CURL, void (*)(CURL*)> curl(CURL_CALL(curl_easy_init)(),
                                                    CURL_CALL(curl_easy_cleanup));
  if (!curl) refuse("libcurl does not start");
  const auto set = [&](CURLoption option, auto value) {
    CURL_CALL(curl_easy_setopt)(curl.get(), option, value);
  };
  Receiver receiver{AtomicFile(file), limits.bytes};
  std::array<char, CURL_ERROR_SIZE> cause{};
  const long patience = std::max(1L, std::lround(limits.stalled_seconds));
  set(CURLOPT_URL, url.c_str());
  set(CURLOPT_USERAGENT, "ulpine");
  set(CURLOPT_PROTOCOLS_STR, "http,https");
  set(CURLOPT_REDIR_PROTOCOLS_STR, lowercase(url).starts_with("https:") ? "https" : "http,https");
  set(CURLOPT_FOLLOWLOCATION, 1L);
  set(CURLOPT_MAXREDIRS, kMostRedirects);
  set(CURLOPT_FAILONERROR, 1L);
  set(CURLOPT_NOSIGNAL, 1L);
  set(CURLOPT_CONNECTTIMEOUT, patience);
  set(CURLOPT_LOW_SPEED_LIMIT, 1L);
  set(CURLOPT_LOW_SPEED_TIME, patience);
  set(CURLOPT_ERRORBUFFER, cause.data());
  set(CURLOPT_WRITEFUNCTION, receive);
  set(CURLOPT_WRITEDATA, &receiver);
  if (const char* bundle = certificates()) set(CURLOPT_CAINFO, bundle);
  const char* folders = std::getenv("SSL_CERT_DIR");
  if (folders != nullptr && *folders != '\0') set(CURLOPT_CAPATH, folders);
  // This decodes what is encoded all the same. But some servers call a .tgz an encoded .tar.
  if (extension_of(file) != ".gz" && extension_of(file) != ".tgz")
    set(CURLOPT_ACCEPT_ENCODING, "identity");
  const std::string condition = "If-None-Match: " + known_etag;
  const std::unique_ptr<curl_slist, void (*)(curl_slist*)> headers(
      known_etag.empty() ? nullptr : CURL_CALL(curl_slist_append)(nullptr, condition.c_str()),
      CURL_CALL(curl_slist_free_all));
  set(CURLOPT_HTTPHEADER, headers.get());

  const auto [result, status] = perform_patiently(curl.get());
  if (receiver.failure) std::rethrow_exception(receiver.failure);
  if (result == CURLE_PARTIAL_FILE) refuse("the download was cut off ({})", cause.data());
  if (result != CURLE_OK && result != CURLE_HTTP_RETURNED_ERROR) {
    // curl quotes what it took for the host, which may be a part of a password.
    const bool may_quote = cause[0] != '\0' && url.find('@') == std::string::npos;
    const std::string message = fmt::format(
        "cannot download it: {}", may_quote ? cause.data() : CURL_CALL(curl_easy_strerror)(result));
    if (result == CURLE_COULDNT_RESOLVE_HOST || result == CURLE_COULDNT_CONNECT) {
      throw Unreachable(message);
    }
    throw InputError(message);
  }
  if (status == kNotModified && !known_etag.empty()) return {.unchanged = true};
  if (status != 200) refuse("the server answered with status {}", status);
  receiver.file.commit();
  return {.etag = strong_etag(curl.get())};
}

}  // namespace ulpine
