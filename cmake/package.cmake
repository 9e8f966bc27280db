# The Debian package for PostgreSQL DEBIAN_PACKAGE_FOR, a major version. scripts/package builds it.
set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_NAME postgresql-${DEBIAN_PACKAGE_FOR}-automerge)
set(CPACK_PACKAGE_CONTACT "the pg_automerge contributors")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "Automerge documents as a PostgreSQL type")
set(CPACK_PACKAGE_DESCRIPTION "Concurrent writes to a document merge, and its content reads as jsonb.")
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_RELEASE 1)
set(CPACK_DEBIAN_PACKAGE_SECTION database)
set(CPACK_DEBIAN_PACKAGE_DEPENDS postgresql-${DEBIAN_PACKAGE_FOR})
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_STRIP_FILES ON)
# The server's directories are absolute.
set(CPACK_SET_DESTDIR ON)

install(FILES LICENSE DESTINATION /usr/share/doc/${CPACK_PACKAGE_NAME} RENAME copyright)
include(CPack)
