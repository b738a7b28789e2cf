#pragma once

#include <cstdint>
#include <filesystem>
#include <initializer_list>
#include <map>
#include <memory>
#include <string>
#include <variant>
#include <vector>

struct sqlite3;
struct sqlite3_stmt;

namespace ulpine {

// An SQLite file. Values reach a statement only as parameters. Throws InputError naming the file.
class Database {
 public:
  using Field = std::variant<int64_t, double, std::string>;
  using Record = std::vector<Field>;

  Database(std::filesystem::path path, bool create);

  // `sql` is a literal, and is prepared once.
  std::vector<Record> run(const char* sql, std::initializer_list<Field> parameters = {});

  // All of `work`, or none of it.
  template <typename Work>
  void atomically(const Work& work) {
    run("BEGIN IMMEDIATE");
    try {
      work();
      run("COMMIT");
    } catch (...) {
      roll_back();
      throw;
    }
  }

  // A file that someone has edited may hold any type in any column.
  template <typename T>
  T get(const Record& record, size_t column) const {
    const T* value = std::get_if<T>(&record.at(column));
    if (value == nullptr) fail("a column holds a value of the wrong type");
    return *value;
  }

  [[noreturn]] void fail(const std::string& cause) const;

 private:
  void require(int status) const;
  void roll_back();

  std::filesystem::path path_;
  std::shared_ptr<sqlite3> handle_;
  std::map<const char*, std::shared_ptr<sqlite3_stmt>> prepared_;
};

}  // namespace ulpine
