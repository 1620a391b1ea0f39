# Build types, and the `weft_options` target: how weft's own code is compiled.
#
#   Release         optimised across files, no assertions; the default
#   RelWithDebInfo  optimised file by file, which is quicker to build
#   Test            lightly optimised, with assertions; the default under a sanitizer

if(NOT CMAKE_BUILD_TYPE)
    if(WEFT_SANITIZE)
        set(CMAKE_BUILD_TYPE Test)
    else()
        set(CMAKE_BUILD_TYPE Release)
    endif()
endif()
set(CMAKE_C_FLAGS_TEST "-O1")
set(CMAKE_C_STANDARD 11)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

include(CheckCCompilerFlag)
include(CheckIPOSupported)
check_ipo_supported(RESULT CMAKE_INTERPROCEDURAL_OPTIMIZATION_RELEASE)

add_library(weft_options INTERFACE)
target_compile_definitions(weft_options INTERFACE _GNU_SOURCE WEFT_VERSION="${PROJECT_VERSION}")
target_compile_options(weft_options INTERFACE
    -g -Wall -Wextra $<$<BOOL:${WEFT_WERROR}>:-Werror>
    # Not -I: sched/ and net/ are also the names of system headers.
    "-iquote${PROJECT_SOURCE_DIR}"
    # A large frame must touch its fiber's guard page, not step over it.
    -fstack-clash-protection)

# fcontext switches stacks without switching the shadow stack.
check_c_compiler_flag(-fcf-protection=none HAVE_CF_PROTECTION)
target_compile_options(weft_options INTERFACE $<$<BOOL:${HAVE_CF_PROTECTION}>:-fcf-protection=none>)

# gcc's `rep stos` and `rep movs` take longer to start than a small struct takes to clear or copy.
check_c_compiler_flag(-mstringop-strategy=libcall HAVE_STRINGOP_STRATEGY)
target_compile_options(weft_options INTERFACE
    $<$<AND:$<CONFIG:Release>,$<BOOL:${HAVE_STRINGOP_STRATEGY}>>:-mstringop-strategy=libcall>)

# Lazy binding would save every vector register on whichever fiber's stack calls a function first.
target_link_options(weft_options INTERFACE LINKER:-z,relro,-z,now)
target_compile_options(weft_options INTERFACE -fno-plt)

# Hardening, whatever the compiler's own defaults. Fortified calls would hide from a sanitizer.
include(CheckPIESupported)
check_pie_supported()
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
# The static libraries end up in an executable, where -fPIC would slow thread-local variables down.
set(CMAKE_C_COMPILE_OPTIONS_PIC ${CMAKE_C_COMPILE_OPTIONS_PIE})
target_link_options(weft_options INTERFACE LINKER:-z,noexecstack)
if(NOT WEFT_SANITIZE AND NOT CMAKE_BUILD_TYPE STREQUAL "Debug")
    target_compile_options(weft_options INTERFACE
        -fstack-protector-strong -U_FORTIFY_SOURCE -D_FORTIFY_SOURCE=2)
endif()

# scripts/build uses these in turn. What the training does not reach is optimised as usual, and a
# source that has changed since is compiled without its profile.
if(WEFT_PROFILE STREQUAL "generate")
    target_compile_options(weft_options INTERFACE -fprofile-generate)
    target_link_options(weft_options INTERFACE -fprofile-generate)
elseif(WEFT_PROFILE STREQUAL "use")
    set(profile_flags -fprofile-use -fprofile-partial-training -fprofile-correction
        -Wno-missing-profile -Wno-coverage-mismatch)
    target_compile_options(weft_options INTERFACE ${profile_flags})
    target_link_options(weft_options INTERFACE ${profile_flags})
endif()

if(WEFT_SANITIZE STREQUAL "address")
    set(sanitizer_flags -fsanitize=address,undefined -fno-sanitize-recover=all)
elseif(WEFT_SANITIZE STREQUAL "thread")
    set(sanitizer_flags -fsanitize=thread)
elseif(WEFT_SANITIZE)
    message(FATAL_ERROR "WEFT_SANITIZE is \"${WEFT_SANITIZE}\"; it takes address or thread")
endif()
if(WEFT_SANITIZE)
    target_compile_options(weft_options INTERFACE ${sanitizer_flags} -fno-omit-frame-pointer)
    target_link_options(weft_options INTERFACE ${sanitizer_flags})
endif()
