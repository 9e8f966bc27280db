# The loadable module and its SQL files, for the server that PG_CONFIG names.
function(add_server_module name)
  add_library(${name} MODULE ${ARGN})
  set_target_properties(${name} PROPERTIES PREFIX "" INSTALL_RPATH_USE_LINK_PATH ON)
  target_include_directories(${name} SYSTEM PRIVATE ${pg_includedir-server} cmake/shims)
  # The server's headers assume these two.
  target_compile_options(${name} PRIVATE -fno-strict-aliasing -fwrapv)
  target_link_options(${name} PRIVATE LINKER:--version-script=${PROJECT_SOURCE_DIR}/cmake/exports.map)
  target_link_libraries(${name} PRIVATE automerge)
  if(SANITIZE)
    target_sources(${name} PRIVATE cmake/shims/ubsan_options.cpp)
    # Beside ASan's runtime, GCC's shared one for UBSan ignores log_path.
    target_link_options(${name} PRIVATE -static-libubsan)
  endif()
endfunction()

file(GLOB glue_sources CONFIGURE_DEPENDS src/postgres/*.cpp)
add_server_module(pg_automerge ${glue_sources})
target_compile_definitions(pg_automerge PRIVATE PG_AUTOMERGE_VERSION="${PROJECT_VERSION}")
add_server_module(faults EXCLUDE_FROM_ALL tests/package/sanitizers/faults.cpp)

install(TARGETS pg_automerge DESTINATION ${pg_pkglibdir})
install(DIRECTORY sql/ DESTINATION ${pg_sharedir}/extension)
if(DEBIAN_PACKAGE_FOR)
  include(cmake/package.cmake)
endif()
