// Splits an NDJSON record into the part that its site fixes and the part that varies. Keys that
// warplens would not write belong to the site, as overrides, which is how they survive conversion.
#pragma once

#include <array>
#include <string>
#include <vector>

#include "trace/line_layout.h"
#include "trace/read/json.h"
#include "trace/writer.h"

namespace warplens::trace {

class RecordLine {
 public:
  Status assign(JsonObject object);

  /// Equal for two lines exactly when they have the same site.
  const std::string& signature() const { return signature_; }

  /// Slow, and needed once for each signature.
  Result<Site> make_site(const LaunchInfo& launch) const;

  /// Adds the record, whose site is the one made for its signature.
  Status add_to(RecordBatch& batch, uint32_t site_index, const Site& site) const;

 private:
  Field field_of(const JsonMember& member) const;
  JsonValue value(Field field) const { return values_[static_cast<size_t>(field)]; }
  bool has(Field field) const { return (present_ >> static_cast<unsigned>(field) & 1U) != 0; }
  bool has_registers() const { return mode_ == Mode::kRegTrace || mode_ == Mode::kRace; }
  size_t length(Field field) const;

  Status read_site_keys(Site& site) const;
  Status read_race_keys(Site& site) const;
  void add_overrides(const LaunchInfo& launch, Site& site) const;
  Status read_registers(const Site& site, uint32_t* words) const;
  Status read_memory(const Site& site, uint32_t* words) const;

  JsonObject object_;
  Mode mode_ = Mode::kOpcodeOnly;
  std::vector<JsonMember> members_;
  std::array<JsonValue, static_cast<size_t>(Field::kWarp) + 1> values_;
  uint32_t present_ = 0;
  std::string signature_;
};

}  // namespace warplens::trace
