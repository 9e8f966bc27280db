# The loadable module and its SQL files, for the server that PG_CONFIG names.
file(GLOB glue_sources CONFIGURE_DEPENDS src/postgres/*.cpp)
add_library(pg_automerge MODULE ${glue_sources})
set_target_properties(pg_automerge PROPERTIES PREFIX "" INSTALL_RPATH_USE_LINK_PATH ON)
target_include_directories(pg_automerge SYSTEM PRIVATE ${pg_includedir-server} cmake/shims)
target_compile_definitions(pg_automerge PRIVATE PG_AUTOMERGE_VERSION="${PROJECT_VERSION}")
# The server's headers assume these two.
target_compile_options(pg_automerge PRIVATE -fno-strict-aliasing -fwrapv)
target_link_options(pg_automerge PRIVATE LINKER:--version-script=${PROJECT_SOURCE_DIR}/cmake/exports.map)
target_link_libraries(pg_automerge PRIVATE automerge)

install(TARGETS pg_automerge DESTINATION ${pg_pkglibdir})
install(DIRECTORY sql/ DESTINATION ${pg_sharedir}/extension)
if(DEBIAN_PACKAGE_FOR)
  include(cmake/package.cmake)
endif()
