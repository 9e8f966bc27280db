# Two Debian packages: the extension for PostgreSQL DEBIAN_PACKAGE_FOR, a major version, and the sync server.
# scripts/package builds them.
set(CPACK_GENERATOR DEB)
set(CPACK_DEB_COMPONENT_INSTALL ON)
# Files that name no component are the extension's.
set(CPACK_COMPONENTS_ALL Unspecified sync_server)
set(CPACK_PACKAGE_CONTACT "the pg_automerge contributors")
# CPack would put this before each package's own summary, which is the first line of its description.
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "")
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_RELEASE 1)
set(CPACK_DEBIAN_PACKAGE_SECTION database)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION ON)
set(CPACK_STRIP_FILES ON)
# PostgreSQL's directories are absolute.
set(CPACK_SET_DESTDIR ON)
set(CPACK_INSTALL_PREFIX /usr)
set(CPACK_VERBATIM_VARIABLES ON)

set(CPACK_DEBIAN_UNSPECIFIED_PACKAGE_NAME postgresql-${DEBIAN_PACKAGE_FOR}-automerge)
set(CPACK_DEBIAN_UNSPECIFIED_PACKAGE_DEPENDS postgresql-${DEBIAN_PACKAGE_FOR})
set(CPACK_DEBIAN_UNSPECIFIED_DESCRIPTION "Automerge documents as a PostgreSQL type
Concurrent writes to a document merge, and its content reads as jsonb.")
install(FILES LICENSE DESTINATION /usr/share/doc/${CPACK_DEBIAN_UNSPECIFIED_PACKAGE_NAME} RENAME copyright)

# It depends on no PostgreSQL server, since the database may be on another machine.
set(CPACK_DEBIAN_SYNC_SERVER_PACKAGE_NAME pg-automerge-sync)
set(CPACK_DEBIAN_SYNC_SERVER_PACKAGE_CONTROL_EXTRA ${PROJECT_SOURCE_DIR}/packaging/conffiles)
set(CPACK_DEBIAN_SYNC_SERVER_DESCRIPTION "sync server between automerge-repo clients and PostgreSQL
The database judges every edit, and others see it once it has committed.")
install(FILES LICENSE DESTINATION /usr/share/doc/${CPACK_DEBIAN_SYNC_SERVER_PACKAGE_NAME} RENAME copyright
        COMPONENT sync_server)
install(FILES packaging/pg-automerge-sync.service DESTINATION /usr/lib/systemd/system COMPONENT sync_server)
install(FILES packaging/pg-automerge-sync.env DESTINATION /etc/default RENAME pg-automerge-sync
        PERMISSIONS OWNER_READ OWNER_WRITE COMPONENT sync_server)

include(CPack)
