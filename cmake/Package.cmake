# What `cmake --install` installs, and the .deb that `cpack` makes of it.
include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

set(package_folder ${CMAKE_INSTALL_DATADIR}/cmake/Tune)
set(doc_folder ${CMAKE_INSTALL_DATADIR}/doc/tune)
write_basic_package_version_file(TuneConfigVersion.cmake COMPATIBILITY SameMinorVersion
                                 ARCH_INDEPENDENT)
install(TARGETS tune EXPORT TuneTargets)
install(EXPORT TuneTargets NAMESPACE Tune:: DESTINATION ${package_folder})
install(FILES cmake/TuneConfig.cmake cmake/TuneLibrary.cmake
              ${PROJECT_BINARY_DIR}/TuneConfigVersion.cmake DESTINATION ${package_folder})
install(FILES docs/tune.1 DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)
install(FILES cmake/completion.bash RENAME tune
        DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions)
install(FILES generator/lua/expand/types.lua DESTINATION ${CMAKE_INSTALL_DATADIR}/tune/annotations)
install(FILES LICENSE RENAME copyright DESTINATION ${doc_folder})
# Once installed, the changelog lies among the pages that it links to.
file(READ CHANGELOG.md changelog)
string(REPLACE "](docs/" "](" changelog "${changelog}")
file(WRITE ${PROJECT_BINARY_DIR}/CHANGELOG.md "${changelog}")
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS CHANGELOG.md)
install(FILES ${PROJECT_BINARY_DIR}/CHANGELOG.md DESTINATION ${doc_folder})
install(DIRECTORY docs/ DESTINATION ${doc_folder} PATTERN tune.1 EXCLUDE)

set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_NAME tune)
set(CPACK_PACKAGE_CONTACT "The tune project")
set(CPACK_STRIP_FILES ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION devel)
set(CPACK_DEBIAN_PACKAGE_DESCRIPTION
    "Generates C SIMD and OpenCL kernels from templates, verifies and times them on\n"
    "the machine at hand, and bakes the fastest into a single C header.")
string(JOIN "" CPACK_DEBIAN_PACKAGE_DESCRIPTION ${CPACK_DEBIAN_PACKAGE_DESCRIPTION})
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_DEPENDS "gcc | c-compiler, libc6-dev")
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS "ocl-icd-libopencl1 | libopencl1")
set(CPACK_DEBIAN_PACKAGE_SUGGESTS "cmake, openssh-client")
include(CPack)
