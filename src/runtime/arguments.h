#pragma once

#include <array>
#include <cstddef>
#include <memory>
#include <vector>

#include "rewrite/channel.h"
#include "support/bytes.h"

namespace warplens::runtime {

struct ParameterLayout {
  struct Field {
    size_t offset = 0;
    size_t size = 0;
  };
  std::vector<Field> fields;  ///< The original's parameters.
  size_t control_offset = 0;
};

/// A launch's arguments with the ControlParameter appended, in both of the driver's forms.
///
/// It copies the values, not the pointers: a graph node's own storage moves under the driver's
/// feet if it is given as the source of that node's new parameters.
class Arguments {
 public:
  /// Takes a launch's `kernelParams` and `extra`.
  static Result<std::unique_ptr<Arguments>> copy(const ParameterLayout& layout, void** pointers,
                                                 void** extra,
                                                 const rewrite::ControlParameter& control);

  /// Whether the program used `extra`.
  bool came_packed() const { return came_packed_; }

  /// For `kernelParams`. It serves the original too, which does not look at the last pointer.
  void** pointers() { return pointers_.data(); }

  /// For `extra`; valid until the next call of either.
  void** packed() { return packed_up_to(control_offset_ + sizeof control_); }
  void** packed_without_control() { return packed_up_to(original_bytes_); }

 private:
  void** packed_up_to(size_t bytes);

  Bytes values_;
  Bytes packed_;
  size_t original_bytes_ = 0;
  size_t control_offset_ = 0;
  bool came_packed_ = false;
  rewrite::ControlParameter control_{};
  std::vector<void*> pointers_;
  size_t packed_bytes_ = 0;
  std::array<void*, 5> extra_{};
};

}  // namespace warplens::runtime
