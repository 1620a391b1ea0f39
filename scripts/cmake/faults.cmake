# `weft_faulty`: weft with the fault injector of tests/faults linked in between its files. The
# linker cannot get between files that were optimised together, so a release tree has none.

if(CMAKE_BUILD_TYPE STREQUAL "Release")
    return()
endif()

file(GLOB injector CONFIGURE_DEPENDS tests/faults/*.c)
add_executable(weft_faulty EXCLUDE_FROM_ALL main.c ${injector})
target_link_libraries(weft_faulty PRIVATE weft_core)

set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${injector})
foreach(source IN LISTS injector)
    file(STRINGS ${source} wraps REGEX "^WRAP\\(")
    list(TRANSFORM wraps REPLACE "^[^,]+, ([a-z0-9_]+),.*" "LINKER:--wrap=\\1")
    target_link_options(weft_faulty PRIVATE ${wraps})
endforeach()
