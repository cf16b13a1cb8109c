// What a kernel asks of the driver: registers, stack and parameters.
#pragma once

#include <cstdint>

#include "cubin/attributes.h"
#include "cubin/functions.h"

namespace warplens::cubin {

struct Resources {
  uint32_t registers = 0;
  uint32_t parameter_count = 0;
  uint32_t parameter_bytes = 0;
};

/// The attributes of the whole module, and of one function. Empty when the section is absent.
Result<Attributes> module_attributes(const ElfFile& file);
Result<Attributes> function_attributes(const ElfFile& file, const Function& function);
void set_function_attributes(ElfFile& file, const Function& function, const Attributes& attributes);

Result<Resources> read_resources(const ElfFile& file, const Attributes& module,
                                 const Function& kernel);

Status set_register_count(ElfFile& file, const Function& kernel, uint32_t registers);
Status grow_stack(ElfFile& file, const Function& kernel, uint32_t bytes);

struct ParameterPlace {
  uint32_t among_parameters = 0;
  uint32_t in_bank = 0;  ///< In constant bank 0.
};

/// Adds a last parameter, 8-byte aligned.
Result<ParameterPlace> append_parameter(ElfFile& file, const Function& kernel, uint32_t bytes);

}  // namespace warplens::cubin
