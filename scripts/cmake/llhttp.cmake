# The `weft_llhttp` target. Releases before 9.2.1 accept malformed messages that allow request
# smuggling, so llhttp comes from the first of these that has a later one: the system, Debian 13's
# package, the upstream release.

set(llhttp_version 9.2.1)
set(llhttp_root "${WEFT_DOWNLOADS}/llhttp")
add_library(weft_llhttp INTERFACE)

pkg_check_modules(LLHTTP QUIET IMPORTED_TARGET libllhttp>=${llhttp_version})
if(LLHTTP_FOUND)
    message(STATUS "llhttp: the system's ${LLHTTP_VERSION}")
    target_link_libraries(weft_llhttp INTERFACE PkgConfig::LLHTTP)
    # Debian 13's is a static library, so weft's package carries its notice.
    if(LLHTTP_LINK_LIBRARIES MATCHES "\\.a$")
        file(GLOB llhttp_notice /usr/share/doc/libllhttp-dev/copyright)
    endif()
    return()
elseif(WEFT_SYSTEM_LIBRARIES)
    message(FATAL_ERROR "WEFT_SYSTEM_LIBRARIES needs llhttp ${llhttp_version} or later.")
endif()

if(NOT EXISTS "${llhttp_root}" AND EXISTS /etc/debian_version)
    execute_process(COMMAND
        "${PROJECT_SOURCE_DIR}/scripts/lib/unpack-package" libllhttp-dev "${llhttp_root}" trixie)
endif()
file(GLOB llhttp_archive "${llhttp_root}/usr/lib/${CMAKE_LIBRARY_ARCHITECTURE}/libllhttp.a")
if(llhttp_archive)
    message(STATUS "llhttp: Debian 13's, in ${llhttp_root}")
    target_include_directories(weft_llhttp SYSTEM INTERFACE "${llhttp_root}/usr/include")
    target_link_libraries(weft_llhttp INTERFACE "${llhttp_archive}")
    return()
endif()

message(STATUS "llhttp: fetching release ${llhttp_version}")
include(FetchContent)
FetchContent_Declare(llhttp
    URL https://github.com/nodejs/llhttp/archive/refs/tags/release/v${llhttp_version}.tar.gz
    URL_HASH SHA256=3c163891446e529604b590f9ad097b2e98b5ef7e4d3ddcf1cf98b62ca668f23e
    DOWNLOAD_EXTRACT_TIMESTAMP OFF
    # This folder has no CMakeLists.txt, which keeps llhttp's own install rules out of weft's.
    SOURCE_SUBDIR src)
FetchContent_MakeAvailable(llhttp)
file(GLOB llhttp_sources "${llhttp_SOURCE_DIR}/src/*.c")
add_library(llhttp STATIC ${llhttp_sources})
target_include_directories(llhttp SYSTEM PUBLIC "${llhttp_SOURCE_DIR}/include")
target_link_libraries(weft_llhttp INTERFACE llhttp)
