# cpack reads this each time that it runs. Whoever builds the package maintains it.

if(NOT "$ENV{DEBEMAIL}" STREQUAL "")
    string(STRIP "$ENV{DEBFULLNAME} <$ENV{DEBEMAIL}>" CPACK_DEBIAN_PACKAGE_MAINTAINER)
    string(REGEX REPLACE "^.*<(.*<.*>)>$" "\\1" # DEBEMAIL may hold a name too
        CPACK_DEBIAN_PACKAGE_MAINTAINER "${CPACK_DEBIAN_PACKAGE_MAINTAINER}")
else()
    set(CPACK_DEBIAN_PACKAGE_MAINTAINER "Local build <root@localhost>")
endif()
