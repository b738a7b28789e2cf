#pragma once

#include <unistd.h>

#include <utility>

namespace ulpine {

// Where a worker finds its ends of the protocol.
constexpr int kMessages = 3;
constexpr int kRequestBytes = 4;
constexpr int kReplyBytes = 5;

// Between ulpine and the guard. One byte from ulpine starts the program; closing it ends all.
constexpr int kLifeline = 6;

struct GuardNotice {
  enum class Kind : int { ready, no_folder, no_program, ended };
  Kind kind;
  int value;  // an errno; for `ended`, a wait status
};

class Descriptor {
 public:
  explicit Descriptor(int number = -1) : number_(number) {}
  Descriptor(Descriptor&& other) noexcept : number_(std::exchange(other.number_, -1)) {}
  Descriptor& operator=(Descriptor&& other) noexcept {
    std::swap(number_, other.number_);
    return *this;
  }
  ~Descriptor() { reset(); }

  int get() const { return number_; }
  void reset() {
    if (number_ >= 0) close(std::exchange(number_, -1));
  }

 private:
  int number_;
};

}  // namespace ulpine
