// The functions of a cubin that have a section of their own, and who can reach whom.
#pragma once

#include <map>
#include <string_view>
#include <vector>

#include "cubin/elf_file.h"
#include "cubin/relocations.h"

namespace warplens::cubin {

/// Callees that were compiled with their kernel are part of its section, and of this.
struct Function {
  std::string_view name;
  SymbolIndex symbol = 0;
  SectionIndex section = 0;
  bool is_kernel = false;
};

std::vector<Function> list_functions(const ElfFile& file);
Result<Function> find_kernel(const ElfFile& file, std::string_view name);

class CallGraph {
 public:
  CallGraph(const ElfFile& file, const std::vector<RelocationTable>& relocations);

  /// `roots`, then every device function that they call or take the address of, each once.
  std::vector<Function> reachable_from(std::vector<Function> roots) const;

  /// The device functions whose addresses stand in data, as in a virtual table.
  const std::vector<Function>& stored_in_data() const { return stored_in_data_; }

  /// The names of all functions that this one refers to, also those outside the cubin.
  std::vector<std::string_view> referenced_names(const Function& function) const;

 private:
  struct Reference {
    std::string_view name;
    std::optional<Function> device_function;
  };

  std::multimap<SectionIndex, Reference> references_;
  std::vector<Function> stored_in_data_;
};

}  // namespace warplens::cubin
