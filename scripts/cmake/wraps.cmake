# link_wraps(TARGET SCOPE SOURCE...): has the linker send the calls of each function that a source
# defines with WRAP to that definition.

include_guard()

function(link_wraps target scope)
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${ARGN})
    foreach(source IN LISTS ARGN)
        file(STRINGS ${source} wraps REGEX "^WRAP\\(")
        list(TRANSFORM wraps REPLACE "^[^,]+, ([a-z0-9_]+),.*" "LINKER:--wrap=\\1")
        target_link_options(${target} ${scope} ${wraps})
    endforeach()
endfunction()
