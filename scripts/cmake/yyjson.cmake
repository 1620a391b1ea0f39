# The `weft_yyjson` target. Debian 12 has no yyjson, so it comes from the first of these that has
# it: the system, Debian 13's source package, the upstream release.

set(yyjson_version 0.10.0)
add_library(weft_yyjson INTERFACE)

pkg_check_modules(YYJSON QUIET IMPORTED_TARGET yyjson>=${yyjson_version})
if(YYJSON_FOUND)
    message(STATUS "yyjson: the system's ${YYJSON_VERSION}")
    target_link_libraries(weft_yyjson INTERFACE PkgConfig::YYJSON)
    return()
elseif(WEFT_SYSTEM_LIBRARIES)
    message(FATAL_ERROR "WEFT_SYSTEM_LIBRARIES needs yyjson ${yyjson_version} or later.")
endif()

# Debian 13's binary packages hold only a shared library.
set(yyjson_root "${WEFT_DOWNLOADS}/yyjson")
if(NOT EXISTS "${yyjson_root}" AND EXISTS /etc/debian_version)
    execute_process(COMMAND
        "${PROJECT_SOURCE_DIR}/scripts/lib/unpack-package" src:yyjson "${yyjson_root}" trixie)
endif()

if(NOT EXISTS "${yyjson_root}")
    set(yyjson_root "${WEFT_DOWNLOADS}/yyjson-${yyjson_version}")
    function(fetch_from_yyjson path sha256)
        file(DOWNLOAD https://raw.githubusercontent.com/ibireme/yyjson/${yyjson_version}/${path}
            "${yyjson_root}/${path}" EXPECTED_HASH SHA256=${sha256})
    endfunction()
    fetch_from_yyjson(src/yyjson.c 98489c068ab65298320710e5be4c1090af1b5676e41301a3525b2e732641aace)
    fetch_from_yyjson(src/yyjson.h adce02aef5dfd868f7c0b632bd23bc0e79fa710b70d93bfe334c2bd15b21a41d)
    fetch_from_yyjson(LICENSE 45e384d3d52c73cba3a64d6e6c25d47cd738cd8a55c30629e3201046eda62947)
endif()

message(STATUS "yyjson: built from ${yyjson_root}")
add_library(yyjson STATIC "${yyjson_root}/src/yyjson.c")
target_include_directories(yyjson SYSTEM PUBLIC "${yyjson_root}/src")
target_link_libraries(weft_yyjson INTERFACE yyjson)
