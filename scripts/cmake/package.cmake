# The Debian package, which `cpack` makes: what install.cmake installs, a service and the manual.

set(packaging ${PROJECT_SOURCE_DIR}/scripts/packaging)
set(package_only COMPONENT system EXCLUDE_FROM_ALL)
set(CMAKE_INSTALL_DEFAULT_DIRECTORY_PERMISSIONS
    OWNER_READ OWNER_WRITE OWNER_EXECUTE GROUP_READ GROUP_EXECUTE WORLD_READ WORLD_EXECUTE)

install(FILES ${packaging}/weft.yaml DESTINATION /etc/weft ${package_only})
install(FILES ${packaging}/logrotate RENAME weft DESTINATION /etc/logrotate.d ${package_only})
install(FILES ${packaging}/weft.service DESTINATION /lib/systemd/system ${package_only})
install(DIRECTORY docs/ DESTINATION ${CMAKE_INSTALL_DOCDIR} ${package_only})
install(FILES ${packaging}/weft.socket DESTINATION ${CMAKE_INSTALL_DOCDIR}/examples ${package_only})
install(FILES ${packaging}/debian/copyright DESTINATION ${CMAKE_INSTALL_DOCDIR} ${package_only})

# The licences of the libraries that are linked statically ask that their notices go with each copy.
if(llhttp_archive)
    set(llhttp_notice ${llhttp_root}/usr/share/doc/libllhttp-dev/copyright)
elseif(llhttp_SOURCE_DIR)
    file(GLOB llhttp_notice ${llhttp_SOURCE_DIR}/LICENSE*)
endif()
if(llhttp_notice)
    install(FILES ${llhttp_notice} RENAME copyright.llhttp
        DESTINATION ${CMAKE_INSTALL_DOCDIR} ${package_only})
endif()
if(yyjson_root)
    install(FILES ${yyjson_root}/LICENSE RENAME copyright.yyjson
        DESTINATION ${CMAKE_INSTALL_DOCDIR} ${package_only})
endif()
foreach(package IN LISTS http3_packages)
    string(REGEX REPLACE "^lib|-dev$" "" name ${package})
    install(FILES ${WEFT_DOWNLOADS}/${package}/usr/share/doc/${package}/copyright
        RENAME copyright.${name} DESTINATION ${CMAKE_INSTALL_DOCDIR} ${package_only})
endforeach()

set(CPACK_GENERATOR DEB)
set(CPACK_DEB_COMPONENT_INSTALL ON)
set(CPACK_COMPONENTS_GROUPING ALL_COMPONENTS_IN_ONE)
set(CPACK_STRIP_FILES ON)
set(CPACK_PROJECT_CONFIG_FILE ${packaging}/maintainer.cmake)
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "reverse proxy, benchmark target and load generator")
set(CPACK_DEBIAN_PACKAGE_DESCRIPTION
    "One binary that speaks HTTP/1, HTTP/2, gRPC and WebSocket over io_uring, and
exports its measurements to Prometheus. The service is not enabled by default.")
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION httpd)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_DEPENDS adduser)
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS "ca-certificates, logrotate")
set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION ON)
set(CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA conffiles postinst prerm postrm)
list(TRANSFORM CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA PREPEND ${packaging}/debian/)
include(CPack)
