# Has cargo build the library, and installs it with its header and its CMake and pkg-config files.
cmake_minimum_required(VERSION 3.20)
file(STRINGS ../../Cargo.toml version REGEX "^version = " LIMIT_COUNT 1)
string(REGEX MATCH "[0-9.]+" version "${version}")
project(restride VERSION ${version} LANGUAGES C)
include(GNUInstallDirs)
include(CMakePackageConfigHelpers)

set(RESTRIDE_PROFILE release CACHE STRING "cargo's profile: release or dev")
set(RESTRIDE_TARGET_DIR "${CMAKE_BINARY_DIR}/cargo" CACHE PATH "Where cargo builds")
string(REGEX REPLACE "^dev$" debug folder ${RESTRIDE_PROFILE})
add_custom_target(
  library ALL
  COMMAND cargo build --locked --package restride-c --profile ${RESTRIDE_PROFILE}
          --target-dir "${RESTRIDE_TARGET_DIR}"
  WORKING_DIRECTORY "${PROJECT_SOURCE_DIR}"
  USES_TERMINAL)
foreach(suffix ${CMAKE_SHARED_LIBRARY_SUFFIX} ${CMAKE_STATIC_LIBRARY_SUFFIX})
  install(FILES "${RESTRIDE_TARGET_DIR}/${folder}/librestride_c${suffix}" TYPE LIB
          RENAME librestride${suffix})
endforeach()
install(FILES include/restride.h TYPE INCLUDE)

set(cmake_folder ${CMAKE_INSTALL_LIBDIR}/cmake/restride)
configure_package_config_file(
  restride-config.cmake.in restride-config.cmake
  INSTALL_DESTINATION ${cmake_folder} PATH_VARS CMAKE_INSTALL_LIBDIR CMAKE_INSTALL_INCLUDEDIR)
write_basic_package_version_file(restride-config-version.cmake COMPATIBILITY AnyNewerVersion)
install(FILES "${PROJECT_BINARY_DIR}/restride-config.cmake"
              "${PROJECT_BINARY_DIR}/restride-config-version.cmake" DESTINATION ${cmake_folder})

# Relative to the file itself, so that the prefix may be chosen at installation or moved later.
file(RELATIVE_PATH headers "${CMAKE_INSTALL_FULL_LIBDIR}" "${CMAKE_INSTALL_FULL_INCLUDEDIR}")
configure_file(restride.pc.in restride.pc @ONLY)
install(FILES "${PROJECT_BINARY_DIR}/restride.pc" DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
