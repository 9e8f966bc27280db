# pg_automerge_sync. Its libraries are in need_sync_server_libraries, in scripts/setup.sh.
find_package(OpenSSL REQUIRED COMPONENTS SSL)
find_package(PostgreSQL 14 REQUIRED)
find_package(spdlog REQUIRED)

add_executable(pg_automerge_sync)
add_source_tree(pg_automerge_sync src/server)
target_compile_definitions(pg_automerge_sync PRIVATE PG_AUTOMERGE_VERSION="${PROJECT_VERSION}" BOOST_ASIO_DISABLE_CO_AWAIT)
# To optimize Beast under the sanitizers takes longer than all that it saves the tests.
target_compile_options(pg_automerge_sync PRIVATE $<$<BOOL:${SANITIZE}>:-O0>)
target_link_libraries(pg_automerge_sync PRIVATE automerge OpenSSL::SSL PostgreSQL::PostgreSQL spdlog::spdlog)
foreach(library cbor cjose uriparser)
  find_library(${library}_LIBRARY ${library} REQUIRED)
  target_link_libraries(pg_automerge_sync PRIVATE ${${library}_LIBRARY})
endforeach()
# These are only headers.
find_path(BEAST_INCLUDE_DIR boost/beast.hpp REQUIRED)
find_path(CLI11_INCLUDE_DIR CLI/CLI.hpp REQUIRED)
find_path(JSON_INCLUDE_DIR nlohmann/json.hpp REQUIRED)
target_include_directories(pg_automerge_sync SYSTEM PRIVATE ${BEAST_INCLUDE_DIR} ${CLI11_INCLUDE_DIR} ${JSON_INCLUDE_DIR})

install(TARGETS pg_automerge_sync COMPONENT sync_server)
