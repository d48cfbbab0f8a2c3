install(TARGETS holdfast)
# conda-forge's GCC adds its own directory to the RPATH, which the installed binary must not search.
install(CODE [[file(RPATH_REMOVE FILE "$ENV{DESTDIR}${CMAKE_INSTALL_PREFIX}/bin/holdfast")]])
install(FILES holdfast.service DESTINATION lib/systemd/system)
install(FILES holdfast.sysusers DESTINATION lib/sysusers.d RENAME holdfast.conf)
install(FILES holdfast.conf DESTINATION share/doc/holdfast/examples)
install(DIRECTORY ${PROJECT_SOURCE_DIR}/docs/ DESTINATION share/doc/holdfast
        PATTERN examples EXCLUDE)
# Only for the package, where dpkg keeps an operator's edits. `cmake --install` would replace them.
install(FILES holdfast.conf DESTINATION /etc/holdfast COMPONENT etc EXCLUDE_FROM_ALL)
set(CPACK_INSTALL_CMAKE_PROJECTS
    ${PROJECT_BINARY_DIR} holdfast Unspecified / ${PROJECT_BINARY_DIR} holdfast etc /)

set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_CONTACT "Holdfast maintainers")
set(CPACK_PACKAGE_DESCRIPTION
    "Grants locks that end by themselves, with fencing tokens, and keeps them\nacross restarts.")
set(CPACK_STRIP_FILES ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION database)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_DEPENDS
    "init-system-helpers, systemd | systemd-standalone-sysusers | systemd-sysusers")
set(CPACK_DEBIAN_PACKAGE_SUGGESTS redis-tools)
set(CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA conffiles postinst prerm postrm)
list(TRANSFORM CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA PREPEND ${CMAKE_CURRENT_SOURCE_DIR}/debian/)
set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION ON)
include(CPack)
