# embed_assets(TARGET FOLDER...) builds each .html, .css and .js file under the folders into the
# target. C code reaches them through base/asset.h.
function(embed_assets target)
    set(patterns)
    foreach(folder IN LISTS ARGN)
        list(APPEND patterns ${folder}/*.html ${folder}/*.css ${folder}/*.js)
    endforeach()
    file(GLOB_RECURSE assets CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR} ${patterns})

    foreach(asset IN LISTS assets)
        string(MAKE_C_IDENTIFIER "asset_${asset}" symbol)
        set(path "${PROJECT_SOURCE_DIR}/${asset}")
        set(source "${PROJECT_BINARY_DIR}/assets/${symbol}.c")
        file(CONFIGURE OUTPUT "${source}" @ONLY CONTENT [[
extern const char @symbol@[];
__asm__(".pushsection .rodata\n"
        ".global @symbol@\n"
        "@symbol@: .incbin \"@path@\"\n"
        ".byte 0\n"
        ".popsection");
]])
        # Link-time optimisation cannot see a symbol that only assembly defines.
        set_source_files_properties("${source}" PROPERTIES
            OBJECT_DEPENDS "${path}" COMPILE_OPTIONS -fno-lto)
        target_sources(${target} PRIVATE "${source}")
    endforeach()
endfunction()
