# What `make dist` holds. The component `product` is warplens itself; the rest is its GPU suite and
# benchmark, laid out as in the checkout.
add_custom_target(product)
add_dependencies(product warplens warplens_injection warplens_nvdisasm)

# Unlike RUNPATH, RPATH also serves the bundled libraries' own dependencies.
target_link_options(warplens PRIVATE LINKER:--disable-new-dtags)
target_link_options(warplens PRIVATE
                    LINKER:--gc-sections,--version-script=${CMAKE_CURRENT_LIST_DIR}/cli.map)

install(TARGETS warplens warplens_injection RUNTIME_DEPENDENCY_SET bundled
        RUNTIME DESTINATION bin COMPONENT product
        LIBRARY DESTINATION lib COMPONENT product)
install(RUNTIME_DEPENDENCY_SET bundled
        PRE_EXCLUDE_REGEXES "^ld-linux" "^lib(c|m|dl|rt|pthread)\\.so"
        LIBRARY DESTINATION lib/warplens COMPONENT product)
install(DIRECTORY schemas DESTINATION share/warplens COMPONENT product)
install(FILES LICENSE DESTINATION share/warplens COMPONENT product)

if(WARPLENS_PRODUCT_ONLY)
  return()
endif()

set(python_only FILES_MATCHING PATTERN *.py PATTERN __pycache__ EXCLUDE PATTERN programs EXCLUDE)
install(DIRECTORY bench sweep workloads DESTINATION share/warplens ${python_only})
install(DIRECTORY tests/gpu DESTINATION share/warplens/tests ${python_only})
install(FILES tests/__init__.py DESTINATION share/warplens/tests)
install(FILES pyproject.toml DESTINATION share/warplens)

# The race tests read the tagged lines.
install(DIRECTORY tests/corpus DESTINATION share/warplens/tests)
install(DIRECTORY tests/gpu/programs/races DESTINATION share/warplens/tests/gpu/programs)
