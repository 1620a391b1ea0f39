# Each tests/unit/NAME_test.c is a target and a ctest test, both called NAME_test. The other files
# there are support code that any of them may use.

pkg_check_modules(CMOCKA QUIET IMPORTED_TARGET cmocka)
if(NOT CMOCKA_FOUND)
    message(STATUS "cmocka was not found: leaving out the unit tests")
    return()
endif()

file(GLOB tests CONFIGURE_DEPENDS tests/unit/*_test.c)
file(GLOB support CONFIGURE_DEPENDS tests/unit/*.c)
list(REMOVE_ITEM support ${tests})

set(test_libraries weft_core PkgConfig::CMOCKA)
if(support)
    add_library(unit_support STATIC ${support})
    target_link_libraries(unit_support PUBLIC ${test_libraries})
    set(test_libraries unit_support)
endif()

foreach(source IN LISTS tests)
    cmake_path(GET source STEM name)
    add_executable(${name} ${source})
    target_link_libraries(${name} PRIVATE ${test_libraries})
    add_test(NAME ${name} COMMAND ${name})
    set_tests_properties(${name} PROPERTIES TIMEOUT 180)
endforeach()
