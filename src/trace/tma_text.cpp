#include "trace/tma_text.h"

#include <fmt/format.h>

#include <cstring>
#include <span>

#include "support/text.h"
#include "trace/record.h"

namespace warplens::trace {
namespace {

constexpr std::string_view kSpaces[] = {"NONE",
                                        "LOCAL",
                                        "GENERIC",
                                        "GLOBAL",
                                        "SHARED",
                                        "CONSTANT",
                                        "GLOBAL_TO_SHARED",
                                        "SURFACE",
                                        "TEXTURE",
                                        "DISTRIBUTED_SHARED",
                                        "TENSOR_MEM",
                                        "TENSOR_CORE_MEM"};
constexpr std::string_view kDataTypes[] = {
    "UINT8",        "UINT16",       "UINT32",        "INT32",        "UINT64",      "INT64",
    "FLOAT16",      "FLOAT32",      "FLOAT64",       "BFLOAT16",     "FLOAT32_FTZ", "TFLOAT32",
    "TFLOAT32_FTZ", "16U4_ALIGN8B", "16U4_ALIGN16B", "16U6_ALIGN16B"};
constexpr std::string_view kInterleaves[] = {"NONE", "16B", "32B"};
constexpr std::string_view kSwizzles[] = {
    "NONE", "32B", "64B", "128B", "128B_ATOM_32B", "128B_ATOM_32B_FLIP_8B", "128B_ATOM_64B"};
constexpr std::string_view kPromotions[] = {"NONE", "L2_64B", "L2_128B", "L2_256B"};
constexpr std::string_view kFills[] = {"NONE", "NAN_REQUEST_ZERO_FMA"};

struct EnumNames {
  std::string_view prefix;
  std::span<const std::string_view> names;
};

/// In the order of TmaEnum.
constexpr EnumNames kEnums[] = {
    {"", kSpaces},
    {"CU_TENSOR_MAP_DATA_TYPE_", kDataTypes},
    {"CU_TENSOR_MAP_INTERLEAVE_", kInterleaves},
    {"CU_TENSOR_MAP_SWIZZLE_", kSwizzles},
    {"CU_TENSOR_MAP_L2_PROMOTION_", kPromotions},
    {"CU_TENSOR_MAP_FLOAT_OOB_FILL_", kFills},
};

std::string shared_address(std::string_view key, uint32_t address) {
  return fmt::format(R"("{0}":{1},"{0}_offset":{2},"{0}_cluster_cta_id":{3})", key, address,
                     address & 0xffffff, address >> 24);
}

std::string side_member(std::string_view key, const TmaSide& side) {
  if (side.space != static_cast<uint32_t>(MemorySpace::kShared) &&
      side.space != static_cast<uint32_t>(MemorySpace::kDistributedShared)) {
    return {};
  }
  const bool has_mbarrier = side.has_mbarrier != 0;
  return fmt::format(R"(,"{}":{{{},"is_mbar_valid":{}{}}})", key,
                     shared_address("data_address", side.data_address), has_mbarrier,
                     has_mbarrier
                         ? fmt::format(",{}", shared_address("mbar_address", side.mbarrier_address))
                         : "");
}

std::string tiled_member(const TensorMap& map) {
  return fmt::format(
      R"(,"tiled":{{"data_type":"{}","data_type_id":{},"rank":{},"global_address":"{:#x}",)"
      R"("global_dim":[{}],"global_strides":[{}],"box_dim":[{}],"element_strides":[{}],)"
      R"("interleave":"{}","interleave_id":{},"swizzle":"{}","swizzle_id":{},)"
      R"("l2_promotion":"{}","oob_fill":"{}"}})",
      tma_enum_name(TmaEnum::kDataType, map.data_type), map.data_type, map.rank, map.global_address,
      fmt::join(map.global_dim, ","), fmt::join(map.global_strides, ","),
      fmt::join(map.box_dim, ","), fmt::join(map.element_strides, ","),
      tma_enum_name(TmaEnum::kInterleave, map.interleave), map.interleave,
      tma_enum_name(TmaEnum::kSwizzle, map.swizzle), map.swizzle,
      tma_enum_name(TmaEnum::kL2Promotion, map.l2_promotion),
      tma_enum_name(TmaEnum::kOobFill, map.oob_fill));
}

std::string tensor_member(const TmaTransfer& transfer) {
  if (transfer.kind == TmaKind::kBulk) return {};
  const bool tiled = transfer.kind == TmaKind::kTiled;
  return fmt::format(R"(,"tensor":{{"dim":{},"mode":"{}","coords":[{}],)"
                     R"("intended_transfer_count":{},"oob_transfer_count":{}{}}})",
                     transfer.dimensions, tiled ? "TILED" : "IM2COL",
                     fmt::join(transfer.coordinates, ","), transfer.element_count,
                     transfer.elements_out_of_bounds, tiled ? tiled_member(transfer.map) : "");
}

}  // namespace

std::string tma_enum_name(TmaEnum kind, uint32_t value) {
  const auto& [prefix, names] = kEnums[static_cast<size_t>(kind)];
  return value < names.size() ? std::string(prefix).append(names[value]) : std::to_string(value);
}

std::optional<uint32_t> find_tma_enum(TmaEnum kind, std::string_view name) {
  const auto& [prefix, names] = kEnums[static_cast<size_t>(kind)];
  for (uint32_t value = 0; name.starts_with(prefix) && value < names.size(); ++value) {
    if (name.substr(prefix.size()) == names[value]) return value;
  }
  const auto number = parse_unsigned(name);
  if (!number || *number > UINT32_MAX) return std::nullopt;
  return static_cast<uint32_t>(*number);
}

std::string transfer_info_json(const TmaTransfer& transfer) {
  const bool is_bulk = transfer.kind == TmaKind::kBulk;
  return fmt::format(
      R"({{"is_bulk":{},"is_tensor":{},"is_prefetch":{},"is_multicast":{},"transfer_count":{},)"
      R"("transfer_size":{},"byte_count":{},"multicast_cta_mask":{},"src_memspace":"{}",)"
      R"("dst_memspace":"{}"{}{}{}}})",
      is_bulk, !is_bulk, transfer.is_prefetch != 0, transfer.is_multicast != 0,
      transfer.element_count, transfer.element_bytes, transfer.byte_count,
      transfer.multicast_cta_mask, tma_enum_name(TmaEnum::kSpace, transfer.source.space),
      tma_enum_name(TmaEnum::kSpace, transfer.destination.space),
      side_member("dst", transfer.destination), side_member("src", transfer.source),
      tensor_member(transfer));
}

TmaTransfer load_transfer(const uint32_t* payload) {
  TmaTransfer transfer;
  std::memcpy(static_cast<void*>(&transfer), payload, sizeof transfer);
  return transfer;
}

void store_transfer(const TmaTransfer& transfer, uint32_t* payload) {
  std::memcpy(payload, &transfer, sizeof transfer);
}

}  // namespace warplens::trace
