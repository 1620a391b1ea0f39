cmake_minimum_required(VERSION 3.24)
project(weft VERSION 0.2.0 LANGUAGES C)

set(WEFT_SANITIZE "" CACHE STRING "Sanitizers: address (with undefined behaviour) or thread")
set(WEFT_DOWNLOADS "${PROJECT_BINARY_DIR}/downloads" CACHE PATH
    "Where dependencies that the system lacks are unpacked; build trees may share it")
set(WEFT_PROFILE "" CACHE STRING "Profile-guided optimisation with gcc: generate or use")
option(WEFT_WERROR "Treat warnings as errors" OFF)
option(WEFT_HTTP3 "Build HTTP/3, with an OpenSSL of its own where the system's is older than 3.5" ON)
option(WEFT_TESTS "Build the unit tests, if cmocka is installed" ON)

include(GNUInstallDirs)
include(scripts/cmake/compiler.cmake)
include(scripts/cmake/dependencies.cmake)
include(scripts/cmake/assets.cmake)

set(folders base metrics config sched net tls quic http load server)
list(TRANSFORM folders APPEND /*.c OUTPUT_VARIABLE patterns)
file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${patterns})

# The files and folders that need the libraries of HTTP/3 are named for it.
function(leave_out_http3 list)
    if(NOT HAVE_HTTP3)
        string(REPLACE "${PROJECT_SOURCE_DIR}/" "" ${list} "${${list}}")
        list(FILTER ${list} EXCLUDE REGEX "(^|/)(quic|h3)")
        list(TRANSFORM ${list} PREPEND "${PROJECT_SOURCE_DIR}/")
        set(${list} ${${list}} PARENT_SCOPE)
    endif()
endfunction()
leave_out_http3(sources)

add_library(weft_core STATIC ${sources})
target_link_libraries(weft_core PUBLIC weft_options weft_dependencies)
embed_assets(weft_core ${folders})

add_executable(weft main.c)
target_link_libraries(weft PRIVATE weft_core)

foreach(name relay runtime)
    add_executable(bench_${name} EXCLUDE_FROM_ALL scripts/benchmark/${name}.c)
    target_link_libraries(bench_${name} PRIVATE weft_core)
endforeach()
include(scripts/cmake/install.cmake)
include(scripts/cmake/package.cmake)

if(WEFT_TESTS)
    enable_testing()
    include(scripts/cmake/unit_tests.cmake)
    include(scripts/cmake/faults.cmake)
endif()
