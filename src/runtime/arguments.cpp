#include "runtime/arguments.h"

#include <cuda.h>

#include <algorithm>

namespace warplens::runtime {
namespace {

constexpr size_t kMaxParameterBytes = 32768;

/// `extra` is a list of keys and values in any order.
Result<ByteView> packed_buffer(void** extra) {
  const uint8_t* buffer = nullptr;
  const size_t* size = nullptr;
  for (; *extra != CU_LAUNCH_PARAM_END; extra += 2) {
    if (extra[0] == CU_LAUNCH_PARAM_BUFFER_POINTER) {
      buffer = static_cast<const uint8_t*>(extra[1]);
    } else if (extra[0] == CU_LAUNCH_PARAM_BUFFER_SIZE) {
      size = static_cast<const size_t*>(extra[1]);
    } else {
      return Error{"its launch has an `extra` option that is not known"};
    }
  }
  if (!buffer || !size) return ByteView{};
  if (*size > kMaxParameterBytes) return Error{"its parameter buffer is too large"};
  return ByteView{buffer, *size};
}

}  // namespace

Result<std::unique_ptr<Arguments>> Arguments::copy(const ParameterLayout& layout, void** pointers,
                                                   void** extra,
                                                   const rewrite::ControlParameter& control) {
  ByteView buffer;
  if (extra) {
    WL_ASSIGN(buffer, packed_buffer(extra));
  }
  if (!layout.fields.empty() && !pointers == buffer.empty()) {
    return Error{"its arguments were given twice or not at all"};
  }
  auto arguments = std::make_unique<Arguments>();
  arguments->came_packed_ = !pointers && extra;
  arguments->original_bytes_ = buffer.size();
  arguments->control_offset_ = layout.control_offset;
  arguments->control_ = control;

  Bytes& values = arguments->values_;
  values.assign(buffer.begin(), buffer.end());
  for (const auto& field : layout.fields) {
    values.resize(std::max(values.size(), field.offset + field.size));
  }
  for (size_t i = 0; i < layout.fields.size(); ++i) {
    uint8_t* value = values.data() + layout.fields[i].offset;
    if (pointers && !pointers[i]) return Error{"one of its argument pointers is null"};
    if (pointers) std::memcpy(value, pointers[i], layout.fields[i].size);
    arguments->pointers_.push_back(value);
  }
  arguments->pointers_.push_back(&arguments->control_);
  return arguments;
}

void** Arguments::packed_up_to(size_t bytes) {
  packed_ = values_;
  packed_.resize(std::max(packed_.size(), control_offset_ + sizeof control_));
  store(packed_, control_offset_, control_);
  packed_bytes_ = bytes;
  extra_ = {CU_LAUNCH_PARAM_BUFFER_POINTER, packed_.data(), CU_LAUNCH_PARAM_BUFFER_SIZE,
            &packed_bytes_, CU_LAUNCH_PARAM_END};
  return extra_.data();
}

}  // namespace warplens::runtime
