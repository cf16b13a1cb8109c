#include "trace/read/tma_line.h"

#include <fmt/format.h>

#include <utility>

#include "trace/tma_text.h"

namespace warplens::trace {
namespace {

template <typename Number, size_t kCount>
Status read_numbers(JsonObject object, std::string_view key, std::array<Number, kCount>& numbers) {
  JsonValue value;
  if (object.at_key(key).get(value)) return {};
  const auto wrong = [&] { return wrong_value(key, fmt::format("at most {} integers", kCount)); };
  JsonArray items;
  if (value.get(items) || items.size() > kCount) return wrong();
  size_t count = 0;
  for (const JsonValue item : items) {
    // A negative coordinate may have been written as its unsigned bits.
    std::conditional_t<std::is_signed_v<Number>, int64_t, uint64_t> number = 0;
    if (item.get(number)) return wrong();
    if (!std::in_range<Number>(number) && !std::in_range<uint32_t>(number)) return wrong();
    numbers[count++] = static_cast<Number>(number);
  }
  return {};
}

void read_enum(JsonFields& fields, std::string_view key, TmaEnum kind, uint32_t& target) {
  std::string name;
  fields.read(key, name);
  target = find_tma_enum(kind, name).value_or(0);
}

void read_flag(JsonFields& fields, std::string_view key, uint32_t& target) {
  bool flag = false;
  fields.read(key, flag);
  target = flag ? 1 : 0;
}

Status read_side(JsonObject object, TmaSide& side) {
  JsonFields fields(object);
  fields.read("data_address", side.data_address);
  read_flag(fields, "is_mbar_valid", side.has_mbarrier);
  fields.read("mbar_address", side.mbarrier_address);
  return fields.status();
}

Status read_map(JsonObject object, TensorMap& map) {
  JsonFields fields(object);
  read_enum(fields, "data_type", TmaEnum::kDataType, map.data_type);
  read_enum(fields, "interleave", TmaEnum::kInterleave, map.interleave);
  read_enum(fields, "swizzle", TmaEnum::kSwizzle, map.swizzle);
  read_enum(fields, "l2_promotion", TmaEnum::kL2Promotion, map.l2_promotion);
  read_enum(fields, "oob_fill", TmaEnum::kOobFill, map.oob_fill);
  fields.read("data_type_id", map.data_type);
  fields.read("interleave_id", map.interleave);
  fields.read("swizzle_id", map.swizzle);
  fields.read("rank", map.rank);
  fields.read_hex("global_address", map.global_address);
  WL_TRY(read_numbers(object, "global_dim", map.global_dim));
  WL_TRY(read_numbers(object, "global_strides", map.global_strides));
  WL_TRY(read_numbers(object, "box_dim", map.box_dim));
  WL_TRY(read_numbers(object, "element_strides", map.element_strides));
  return fields.status();
}

Status read_tensor(JsonObject object, TmaTransfer& transfer) {
  JsonFields fields(object);
  std::optional<JsonObject> map;
  fields.read("dim", transfer.dimensions);
  fields.read("oob_transfer_count", transfer.elements_out_of_bounds);
  fields.read("tiled", map);
  WL_TRY(read_numbers(object, "coords", transfer.coordinates));
  transfer.kind = map ? TmaKind::kTiled : TmaKind::kIm2col;
  if (map) WL_TRY(read_map(*map, transfer.map));
  return fields.status();
}

Status read_info(JsonObject info, TmaTransfer& transfer) {
  JsonFields fields(info);
  std::optional<JsonObject> source, destination, tensor;
  read_flag(fields, "is_prefetch", transfer.is_prefetch);
  read_flag(fields, "is_multicast", transfer.is_multicast);
  fields.read("transfer_count", transfer.element_count);
  fields.read("transfer_size", transfer.element_bytes);
  fields.read("byte_count", transfer.byte_count);
  fields.read("multicast_cta_mask", transfer.multicast_cta_mask);
  read_enum(fields, "src_memspace", TmaEnum::kSpace, transfer.source.space);
  read_enum(fields, "dst_memspace", TmaEnum::kSpace, transfer.destination.space);
  fields.read("src", source);
  fields.read("dst", destination);
  fields.read("tensor", tensor);
  if (source) WL_TRY(read_side(*source, transfer.source));
  if (destination) WL_TRY(read_side(*destination, transfer.destination));
  if (tensor) WL_TRY(read_tensor(*tensor, transfer));
  return fields.status();
}

}  // namespace

Result<TmaTransfer> parse_tma_line(JsonObject line) {
  TmaTransfer transfer;
  JsonFields fields(line);
  std::optional<JsonObject> info;
  fields.read("tma_param_size", transfer.operand_bytes);
  fields.read_hex("desc_addr", transfer.address);
  fields.read("tma_transfer_info", info);
  WL_TRY(fields.status());
  if (info) WL_TRY(read_info(*info, transfer));
  return transfer;
}

bool fits_a_transfer(JsonValue info) {
  JsonObject object;
  TmaTransfer transfer;
  if (info.get(object) || !read_info(object, transfer).ok()) return false;
  const std::string own = transfer_info_json(transfer);
  if (own == simdjson::minify(info)) return true;

  // The keys may only be in another order.
  JsonParser parser;
  const auto parsed = parser.parse_object(own, false);
  ensure(parsed.ok(), "a transfer is written as JSON");
  std::string own_sorted, given_sorted;
  append_canonical(*parsed, own_sorted);
  append_canonical(object, given_sorted);
  return own_sorted == given_sorted;
}

}  // namespace warplens::trace
