# Refuses a PG_CONFIG that the extension cannot be built with, and asks it for the server's directories.
execute_process(COMMAND sh scripts/find-pg-config "${PG_CONFIG}" WORKING_DIRECTORY "${PROJECT_SOURCE_DIR}"
                OUTPUT_VARIABLE found ERROR_VARIABLE refusal RESULT_VARIABLE status
                OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_STRIP_TRAILING_WHITESPACE)
if(NOT status EQUAL 0)
  message(FATAL_ERROR "${refusal}")
endif()
# A later run may have another path, as under sudo.
set_property(CACHE PG_CONFIG PROPERTY VALUE "${found}")

foreach(directory includedir-server pkglibdir sharedir)
  execute_process(COMMAND "${found}" --${directory} OUTPUT_VARIABLE pg_${directory}
                  OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
endforeach()
