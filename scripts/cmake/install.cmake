# What `cmake --install` puts under any prefix: the binary, and the help that it writes about itself.

install(TARGETS weft COMPONENT program)

# A binary for another machine cannot run here, and one with a sanitizer may need a launcher.
if(CMAKE_CROSSCOMPILING OR WEFT_SANITIZE)
    return()
endif()

add_custom_command(TARGET weft POST_BUILD
    COMMAND weft help man > weft.1
    COMMAND gzip -9nf weft.1
    COMMAND weft help completion > weft.bash
    COMMAND weft help zsh > _weft
    COMMAND weft help fish > weft.fish
    BYPRODUCTS weft.1.gz weft.bash _weft weft.fish)
install(FILES ${PROJECT_BINARY_DIR}/weft.1.gz
    DESTINATION ${CMAKE_INSTALL_MANDIR}/man1 COMPONENT program)
install(FILES ${PROJECT_BINARY_DIR}/weft.bash RENAME weft
    DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions COMPONENT program)
install(FILES ${PROJECT_BINARY_DIR}/weft.fish
    DESTINATION ${CMAKE_INSTALL_DATADIR}/fish/vendor_completions.d COMPONENT program)
install(FILES ${PROJECT_BINARY_DIR}/_weft
    DESTINATION ${CMAKE_INSTALL_DATADIR}/zsh/site-functions COMPONENT program)

# Under /usr, Debian's zsh looks only here.
install(FILES ${PROJECT_BINARY_DIR}/_weft
    DESTINATION ${CMAKE_INSTALL_DATADIR}/zsh/vendor-completions COMPONENT system EXCLUDE_FROM_ALL)
