#include "process/wire.h"

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>

#include "base/error.h"
#include "base/json.h"
#include "process/failure.h"
#include "tensor/unused_bits.h"

namespace ulpine {
namespace {

using nlohmann::json;

// Called before allocating, as the size is only the other side's claim.
void require_inside(int file, size_t offset, size_t size) {
  struct stat status{};
  fstat(file, &status);
  const auto length = static_cast<size_t>(status.st_size);
  if (size > 0 && (offset > length || size > length - offset)) {
    protocol_broken("bytes lie outside the shared file");
  }
}

void read_exactly(int file, size_t offset, size_t size, void* to) {
  for (size_t done = 0; done < size;) {
    const ssize_t step =
        pread(file, static_cast<char*>(to) + done, size - done, static_cast<off_t>(offset + done));
    if (step <= 0) protocol_broken("the shared file shrank");
    done += static_cast<size_t>(step);
  }
}

Tensor read_tensor(int file, const json& tensor, size_t origin) {
  const auto name = tensor.at("dtype").get<std::string>();
  const std::optional<DType> dtype = dtype_from_name(name);
  if (!dtype) {
    throw BackendFailure(Verdict::error, fmt::format("an output has the type {:.40}", name));
  }
  auto shape = tensor.at("shape").get<Shape>();
  const auto offset = origin + tensor.at("offset").get<size_t>();
  size_t size = size_of(*dtype);
  try {
    size *= static_cast<size_t>(element_count(shape));
  } catch (const InputError& error) {
    protocol_broken(error.what());
  }
  require_inside(file, offset, size);
  Tensor result(*dtype, std::move(shape));
  read_exactly(file, offset, size, result.bytes());
  clear_unused_bits(result);
  return result;
}

}  // namespace

void protocol_broken(std::string_view cause) {
  throw BackendFailure(Verdict::crash, fmt::format("the worker broke the protocol: {}", cause));
}

size_t WireWriter::write(std::string_view bytes) {
  constexpr size_t kAlignment = 64;
  const size_t offset = (end_ + kAlignment - 1) / kAlignment * kAlignment;
  for (end_ = offset; !bytes.empty();) {
    const ssize_t step = pwrite(file_, bytes.data(), bytes.size(), static_cast<off_t>(end_));
    if (step < 0) refuse("cannot write a tensor to shared memory: {}", std::strerror(errno));
    bytes.remove_prefix(static_cast<size_t>(step));
    end_ += static_cast<size_t>(step);
  }
  return offset;
}

json WireWriter::value(const Data& value) {
  const auto encode = [&](const Tensor& tensor) {
    const size_t offset = write({tensor.data<const char>(), tensor.byte_size()});
    return json{{"dtype", name_of(tensor.dtype())}, {"shape", tensor.shape()}, {"offset", offset}};
  };
  if (value.kind == Data::Kind::none) return nullptr;
  if (value.kind == Data::Kind::tensor) return encode(value.tensor);
  json items = json::array();
  for (const Tensor& item : value.items) items.push_back(encode(item));
  return items;
}

json WireWriter::values(std::span<const Data> values) {
  json result = json::array();
  for (const Data& each : values) result.push_back(value(each));
  return result;
}

std::vector<Data> read_values(int file, const json& values, size_t origin) {
  if (!values.is_array()) protocol_broken("values are not an array");
  std::vector<Data> result;
  for (const json& value : values) {
    if (value.is_null()) {
      result.emplace_back();
    } else if (value.is_array()) {
      std::vector<Tensor> items;
      for (const json& item : value) items.push_back(read_tensor(file, item, origin));
      result.emplace_back(std::move(items));
    } else {
      result.emplace_back(read_tensor(file, value, origin));
    }
  }
  return result;
}

std::string read_bytes(int file, size_t offset, size_t size) {
  require_inside(file, offset, size);
  std::string bytes(size, '\0');
  read_exactly(file, offset, size, bytes.data());
  return bytes;
}

std::vector<double> read_seconds(const json& seconds, int runs) {
  auto times = seconds.get<std::vector<double>>();
  if (std::ssize(times) != runs)
    protocol_broken(fmt::format("{} times for {} runs", times.size(), runs));
  if (std::ranges::any_of(times, [](double time) { return time < 0; }))
    protocol_broken("a time is negative");
  return times;
}

std::string to_line(const json& message) {
  return message.dump(-1, ' ', false, json::error_handler_t::replace) + '\n';
}

}  // namespace ulpine
