# The `weft_dependencies` target: every library that weft links.

option(WEFT_SYSTEM_LIBRARIES "Link only the system's libraries, and download nothing" OFF)

set(install_hint "On Debian, scripts/build installs what is missing.")
add_library(weft_dependencies INTERFACE)

# The first malloc in link order serves the whole process. Sanitizers bring their own.
if(NOT WEFT_SANITIZE)
    find_library(MIMALLOC_LIBRARY mimalloc)
    if(NOT MIMALLOC_LIBRARY)
        message(FATAL_ERROR "mimalloc was not found. ${install_hint}")
    endif()
    target_link_libraries(weft_dependencies INTERFACE
        -Wl,--push-state,--no-as-needed ${MIMALLOC_LIBRARY} -Wl,--pop-state)
    target_compile_definitions(weft_dependencies INTERFACE WEFT_MIMALLOC)
endif()

find_package(PkgConfig REQUIRED)
pkg_check_modules(LIBRARIES IMPORTED_TARGET liburing>=2.3 yaml-0.1 jansson
    libnghttp2>=1.52 libcares libpcre2-8 zlib libbrotlidec libbrotlienc libzstd libdeflate libcrypt
    libpsl)
if(NOT LIBRARIES_FOUND)
    message(FATAL_ERROR "A library named above was not found. ${install_hint}")
endif()

# Debian 12's 1.52 has the defence against floods of resets, which later came with 1.57.
include(CheckSymbolExists)
set(CMAKE_REQUIRED_LIBRARIES PkgConfig::LIBRARIES)
check_symbol_exists(nghttp2_option_set_stream_reset_rate_limit nghttp2/nghttp2.h HAVE_RESET_LIMIT)
unset(CMAKE_REQUIRED_LIBRARIES)
if(NOT HAVE_RESET_LIMIT)
    message(FATAL_ERROR "nghttp2 must be 1.57 or later, or have its fix for CVE-2023-44487.")
endif()

find_library(WSLAY_LIBRARY wslay)
if(NOT WSLAY_LIBRARY)
    message(FATAL_ERROR "wslay was not found. ${install_hint}")
endif()

find_library(CSV_LIBRARY csv)
if(NOT CSV_LIBRARY)
    message(FATAL_ERROR "libcsv was not found. ${install_hint}")
endif()

# Boost.Context is C++, but for the assembly that weft takes from it, which needs only libc.
include(CheckCSourceCompiles)
find_library(FCONTEXT_LIBRARY libboost_context.a)
if(FCONTEXT_LIBRARY)
    set(CMAKE_REQUIRED_LIBRARIES ${FCONTEXT_LIBRARY})
    check_c_source_compiles("
        void make_fcontext(void), jump_fcontext(void);
        int main(void) { make_fcontext(); jump_fcontext(); }" HAVE_FCONTEXT)
    unset(CMAKE_REQUIRED_LIBRARIES)
endif()
if(NOT HAVE_FCONTEXT)
    message(FATAL_ERROR "No libboost_context.a gives make_fcontext to C. ${install_hint}")
endif()

include(${CMAKE_CURRENT_LIST_DIR}/http3.cmake)
include(${CMAKE_CURRENT_LIST_DIR}/llhttp.cmake)
include(${CMAKE_CURRENT_LIST_DIR}/yyjson.cmake)
find_package(Threads REQUIRED)
target_link_libraries(weft_dependencies INTERFACE
    weft_tls PkgConfig::LIBRARIES weft_llhttp weft_yyjson ${WSLAY_LIBRARY} ${CSV_LIBRARY}
    ${FCONTEXT_LIBRARY} Threads::Threads m)
