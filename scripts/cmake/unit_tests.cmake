# Each tests/unit/FOLDER/NAME_test.c is a target and a ctest test, both called FOLDER_NAME_test. Any
# of them may use tests/unit/support.

pkg_check_modules(CMOCKA QUIET IMPORTED_TARGET cmocka)
if(NOT CMOCKA_FOUND)
    message(STATUS "cmocka was not found: leaving out the unit tests")
    return()
endif()

file(GLOB tests CONFIGURE_DEPENDS tests/unit/*/*_test.c)
file(GLOB support CONFIGURE_DEPENDS tests/unit/support/*.c)
leave_out_http3(tests)
leave_out_http3(support)
# The linker cannot get between files that were optimised together, as the fuzz targets need.
if(CMAKE_BUILD_TYPE STREQUAL "Release")
    list(FILTER tests EXCLUDE REGEX /fuzz/corpus_test.c$)
endif()

set(test_libraries weft_core PkgConfig::CMOCKA)
if(support)
    add_library(unit_support STATIC ${support})
    target_link_libraries(unit_support PUBLIC ${test_libraries})
    set(test_libraries unit_support)
endif()

set(timeout_s 180)
if(CMAKE_CROSSCOMPILING_EMULATOR)
    set(timeout_s 1800)
endif()

foreach(source IN LISTS tests)
    string(REGEX REPLACE ".*/([^/]+)/([^/]+)\\.c$" "\\1_\\2" name ${source})
    add_executable(${name} ${source})
    target_link_libraries(${name} PRIVATE ${test_libraries})
    add_test(NAME ${name} COMMAND ${name})
    set_tests_properties(${name} PROPERTIES TIMEOUT ${timeout_s})
endforeach()

if(NOT TARGET fuzz_corpus_test)
    return()
endif()

# The fuzz targets. fuzz_corpus_test replays their corpora, and scripts/fuzz builds `fuzzer`.
include(${CMAKE_CURRENT_LIST_DIR}/wraps.cmake)
file(GLOB fuzz_sources CONFIGURE_DEPENDS tests/fuzz/*.c)
list(FILTER fuzz_sources EXCLUDE REGEX /libfuzzer.c$)
leave_out_http3(fuzz_sources)

add_library(fuzz_targets OBJECT ${fuzz_sources})
target_compile_definitions(fuzz_targets PUBLIC FUZZ_FOLDER="${PROJECT_SOURCE_DIR}/tests/fuzz")
target_link_libraries(fuzz_targets PUBLIC weft_core)
link_wraps(fuzz_targets INTERFACE ${fuzz_sources})
target_link_libraries(fuzz_corpus_test PRIVATE fuzz_targets)

add_executable(fuzzer EXCLUDE_FROM_ALL tests/fuzz/libfuzzer.c)
target_link_libraries(fuzzer PRIVATE fuzz_targets ${WEFT_LIBFUZZER} stdc++)
