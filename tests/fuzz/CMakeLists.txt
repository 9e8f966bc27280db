add_library(mutator STATIC EXCLUDE_FROM_ALL mutator.cpp plain_chunk.cpp)
target_link_libraries(mutator PUBLIC automerge)

add_executable(damage EXCLUDE_FROM_ALL damage.cpp)
target_link_libraries(damage PRIVATE mutator)

# Always defined, so that the linter finds their flags; only clang can link them.
add_library(fuzz_target OBJECT EXCLUDE_FROM_ALL target.cpp)
target_link_libraries(fuzz_target PUBLIC mutator)
file(GLOB fuzz_sources CONFIGURE_DEPENDS fuzz_*.cpp)
foreach(source ${fuzz_sources})
  cmake_path(GET source STEM name)
  add_executable(${name} ${source})
  set_target_properties(${name} PROPERTIES EXCLUDE_FROM_ALL $<NOT:$<BOOL:${FUZZERS}>>)
  target_link_libraries(${name} PRIVATE fuzz_target)
  target_link_options(${name} PRIVATE -fsanitize=fuzzer)
endforeach()
