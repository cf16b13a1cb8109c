// A TMA transfer as the `tma_transfer_info` object, and cuda.h's names for a tensor map's enums.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "trace/tma.h"

namespace warplens::trace {

/// No `tma_transfer_info` is longer.
inline constexpr size_t kMaxTransferInfoBytes = 4096;

enum class TmaEnum : uint8_t { kSpace, kDataType, kInterleave, kSwizzle, kL2Promotion, kOobFill };

/// The number itself for a value with no name.
std::string tma_enum_name(TmaEnum kind, uint32_t value);
std::optional<uint32_t> find_tma_enum(TmaEnum kind, std::string_view name);

std::string transfer_info_json(const TmaTransfer& transfer);

TmaTransfer load_transfer(const uint32_t* payload);
void store_transfer(const TmaTransfer& transfer, uint32_t* payload);

}  // namespace warplens::trace
