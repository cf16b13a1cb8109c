#include "rewrite/tensor_map.h"

#include <gtest/gtest.h>
#include <rapidcheck.h>

#include <fstream>
#include <sstream>

namespace warplens::rewrite {
namespace {

struct Recorded {
  trace::TensorMap arguments;
  std::array<uint32_t, kTensorMapWords> words{};
};

std::vector<Recorded> recorded_maps() {
  std::vector<Recorded> maps;
  std::ifstream file(WARPLENS_SOURCE_DIR "/src/rewrite/testdata/tensor_maps.txt");
  for (std::string line; std::getline(file, line);) {
    if (line.starts_with('#')) continue;
    std::istringstream numbers(line);
    const auto read = [&](auto& values) {
      for (auto& value : values) numbers >> value;
    };
    auto& [map, words] = maps.emplace_back();
    numbers >> map.data_type >> map.rank >> map.global_address >> map.interleave >> map.swizzle >>
        map.l2_promotion >> map.oob_fill;
    read(map.global_dim);
    read(map.global_strides);
    read(map.box_dim);
    read(map.element_strides);
    read(words);
  }
  return maps;
}

TEST(TensorMap, DecodesToWhatTheDriverWasGiven) {
  const std::vector<Recorded> maps = recorded_maps();
  ASSERT_EQ(maps.size(), 60);
  for (size_t i = 0; i < maps.size(); ++i) {
    EXPECT_TRUE(decode_tensor_map(maps[i].words) == maps[i].arguments) << "map " << i;
  }
}

TEST(TensorMap, CountsElementsAsWalkingTheBoxDoes) {
  const std::vector<Recorded> maps = recorded_maps();
  EXPECT_TRUE(rc::check([&] {
    const auto& [map, words] =
        maps[*rc::gen::resize(100, rc::gen::inRange<size_t>(0, maps.size()))];
    trace::TmaTransfer transfer{.kind = trace::TmaKind::kTiled};
    uint64_t all = 1;
    uint64_t inside = 1;
    for (unsigned i = 0; i < map.rank; ++i) {
      transfer.coordinates[i] = *rc::gen::inRange(-20, 300);
      uint64_t visited = 0;
      uint64_t hit = 0;
      for (int64_t at = 0; at < map.box_dim[i];
           at += i == 0 && map.interleave == 0 ? 1 : map.element_strides[i]) {
        const int64_t index = transfer.coordinates[i] + at;
        ++visited;
        hit += index >= 0 && static_cast<uint64_t>(index) < map.global_dim[i] ? 1 : 0;
      }
      all *= visited;
      inside *= hit;
    }
    apply_tensor_map(words, transfer);
    RC_ASSERT(transfer.element_count == all);
    RC_ASSERT(transfer.elements_out_of_bounds == all - inside);
  }));
}

}  // namespace
}  // namespace warplens::rewrite
