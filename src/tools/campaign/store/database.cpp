#include "tools/campaign/store/database.h"

#include <sqlite3.h>
#include <unistd.h>

#include "base/error.h"

namespace ulpine {
namespace {

constexpr int kBusyMilliseconds = 10'000;

struct Binder {
  sqlite3_stmt* statement;
  int place;

  int operator()(int64_t value) const { return sqlite3_bind_int64(statement, place, value); }
  int operator()(double value) const { return sqlite3_bind_double(statement, place, value); }
  int operator()(const std::string& value) const {
    return sqlite3_bind_text64(statement, place, value.data(), value.size(), SQLITE_STATIC,
                               SQLITE_UTF8);
  }
};

// Reading a store with a write-ahead log makes files beside it. Where that cannot be, and no log is
// there, no campaign is at work, and the file is read as it is.
std::string uri_of(const std::filesystem::path& path) {
  const std::filesystem::path file = absolute(path);
  std::string uri = "file:";
  for (const unsigned char byte : file.string()) uri += fmt::format("%{:02X}", byte);
  const bool frozen = access(file.parent_path().c_str(), W_OK) != 0 &&
                      access((file.string() + "-wal").c_str(), F_OK) != 0 &&
                      access((file.string() + "-journal").c_str(), F_OK) != 0;
  return frozen ? uri + "?immutable=1" : uri;
}

Database::Field field_of(sqlite3_stmt* statement, int column) {
  switch (sqlite3_column_type(statement, column)) {
    case SQLITE_INTEGER: return static_cast<int64_t>(sqlite3_column_int64(statement, column));
    case SQLITE_FLOAT: return sqlite3_column_double(statement, column);
    default: {
      const auto* bytes = static_cast<const char*>(sqlite3_column_blob(statement, column));
      return bytes == nullptr ? "" : std::string(bytes, sqlite3_column_bytes(statement, column));
    }
  }
}

}  // namespace

Database::Database(std::filesystem::path path, bool create) : path_(std::move(path)) {
  sqlite3* handle = nullptr;
  const int flags = SQLITE_OPEN_READWRITE | (create ? SQLITE_OPEN_CREATE : 0);
  const int status =
      sqlite3_open_v2(uri_of(path_).c_str(), &handle, flags | SQLITE_OPEN_URI, nullptr);
  handle_.reset(handle, sqlite3_close_v2);
  require(status);
  sqlite3_busy_timeout(handle, kBusyMilliseconds);
}

void Database::fail(const std::string& cause) const { refuse("{}: {}", path_.string(), cause); }

void Database::require(int status) const {
  if (status == SQLITE_OK || status == SQLITE_ROW || status == SQLITE_DONE) return;
  const bool lacks_room = status == SQLITE_FULL || status == SQLITE_IOERR;
  throw InputError(fmt::format("{}: {}", path_.string(), sqlite3_errmsg(handle_.get())),
                   lacks_room ? "once the disk has room, the same command goes on" : "");
}

std::vector<Database::Record> Database::run(const char* sql,
                                            std::initializer_list<Field> parameters) {
  std::shared_ptr<sqlite3_stmt>& prepared = prepared_[sql];
  if (!prepared) {
    sqlite3_stmt* fresh = nullptr;
    require(sqlite3_prepare_v2(handle_.get(), sql, -1, &fresh, nullptr));
    prepared.reset(fresh, sqlite3_finalize);
  }
  const std::unique_ptr<sqlite3_stmt, int (*)(sqlite3_stmt*)> use(prepared.get(), sqlite3_reset);
  int place = 0;
  for (const Field& parameter : parameters)
    require(std::visit(Binder{use.get(), ++place}, parameter));
  std::vector<Record> records;
  for (;;) {
    const int status = sqlite3_step(use.get());
    require(status);
    if (status != SQLITE_ROW) return records;
    Record& record = records.emplace_back(sqlite3_column_count(use.get()));
    for (size_t i = 0; i < record.size(); ++i) record[i] = field_of(use.get(), static_cast<int>(i));
  }
}

void Database::roll_back() { sqlite3_exec(handle_.get(), "ROLLBACK", nullptr, nullptr, nullptr); }

}  // namespace ulpine
