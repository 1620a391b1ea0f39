# The `weft_tls` target: OpenSSL, and with it the libraries of HTTP/3 where they can be had. Sets
# HAVE_HTTP3, and `http3_packages` to the Debian packages that are linked statically.
#
# ngtcp2 needs the QUIC interface of OpenSSL 3.5. What the system lacks comes from Debian 13.

add_library(weft_tls INTERFACE)
set(http3_packages)
set(http3_left_out "HTTP/3 is left out: it needs OpenSSL 3.5, ngtcp2 1.22 and nghttp3 1.15")

# Links a package's archives, or sets `http3_is_missing`.
macro(take_from_debian package suite)
    set(folder "${WEFT_DOWNLOADS}/${package}")
    if(NOT EXISTS "${folder}" AND EXISTS /etc/debian_version)
        execute_process(COMMAND
            "${PROJECT_SOURCE_DIR}/scripts/lib/unpack-package" ${package} "${folder}" ${suite})
    endif()
    foreach(name ${ARGN})
        list(APPEND archives "${folder}/usr/lib/${CMAKE_LIBRARY_ARCHITECTURE}/lib${name}.a")
        if(NOT EXISTS "${folder}/usr/lib/${CMAKE_LIBRARY_ARCHITECTURE}/lib${name}.a")
            set(http3_is_missing ON)
        endif()
    endforeach()
    file(GLOB found "${folder}/usr/include" "${folder}/usr/include/${CMAKE_LIBRARY_ARCHITECTURE}")
    list(APPEND includes ${found})
    list(APPEND http3_packages ${package})
endmacro()

pkg_check_modules(OPENSSL REQUIRED IMPORTED_TARGET openssl>=3)
if(WEFT_HTTP3)
    pkg_check_modules(HTTP3 QUIET IMPORTED_TARGET
        libngtcp2_crypto_ossl>=1.22 libngtcp2>=1.22 libnghttp3>=1.15)
endif()

if(WEFT_HTTP3 AND HTTP3_FOUND)
    message(STATUS "HTTP/3: the system's libraries")
    target_link_libraries(weft_tls INTERFACE PkgConfig::HTTP3)
    set(HAVE_HTTP3 ON)
elseif(WEFT_HTTP3 AND WEFT_SYSTEM_LIBRARIES)
    message(WARNING "${http3_left_out}")
elseif(WEFT_HTTP3)
    take_from_debian(libngtcp2-crypto-ossl-dev trixie-backports ngtcp2_crypto_ossl)
    take_from_debian(libngtcp2-dev trixie-backports ngtcp2)
    take_from_debian(libnghttp3-dev trixie-backports nghttp3)
    if(OPENSSL_VERSION VERSION_LESS 3.5)
        take_from_debian(libssl-dev trixie ssl crypto)
    endif()
    if(http3_is_missing)
        message(WARNING "${http3_left_out}")
        set(http3_packages)
    else()
        message(STATUS "HTTP/3: Debian 13's ${http3_packages}, in ${WEFT_DOWNLOADS}")
        target_include_directories(weft_tls SYSTEM INTERFACE ${includes})
        target_link_libraries(weft_tls INTERFACE ${archives})
        set(HAVE_HTTP3 ON)
    endif()
endif()

if(HAVE_HTTP3)
    target_compile_definitions(weft_tls INTERFACE WEFT_HTTP3)
endif()
if(NOT libssl-dev IN_LIST http3_packages)
    target_link_libraries(weft_tls INTERFACE PkgConfig::OPENSSL)
    return()
endif()

target_compile_definitions(weft_tls INTERFACE WEFT_BUNDLED_OPENSSL)
target_link_libraries(weft_tls INTERFACE z zstd)

# That OpenSSL was built against a newer glibc, whose strtol also reads binary numbers.
include(CheckFunctionExists)
check_function_exists(__isoc23_strtol HAVE_ISOC23_STRTOL)
if(NOT HAVE_ISOC23_STRTOL)
    file(CONFIGURE OUTPUT "${PROJECT_BINARY_DIR}/isoc23.c" CONTENT [[
#include <stdlib.h>
long __isoc23_strtol(const char *text, char **end, int base) { return strtol(text, end, base); }
]])
    add_library(isoc23 STATIC "${PROJECT_BINARY_DIR}/isoc23.c")
    set_target_properties(isoc23 PROPERTIES INTERPROCEDURAL_OPTIMIZATION_RELEASE OFF)
    target_link_libraries(weft_tls INTERFACE isoc23)
endif()
