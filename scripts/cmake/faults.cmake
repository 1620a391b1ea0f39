# `weft_faulty`: weft with the fault injector of tests/faults linked in between its files. The
# linker cannot get between files that were optimised together, so a release tree has none.

if(CMAKE_BUILD_TYPE STREQUAL "Release")
    return()
endif()

include(${CMAKE_CURRENT_LIST_DIR}/wraps.cmake)

file(GLOB injector CONFIGURE_DEPENDS tests/faults/*.c)
add_executable(weft_faulty EXCLUDE_FROM_ALL main.c ${injector})
target_link_libraries(weft_faulty PRIVATE weft_core)
link_wraps(weft_faulty PRIVATE ${injector})
