# Builds the C libraries with Cargo. Use it through add_subdirectory, or install it for find_package.
# Either way there are the targets scriptlift::static and scriptlift::shared, and scriptlift::scriptlift
# for the one that BUILD_SHARED_LIBS chooses. scriptlift::zenkit is the drop-in for ZenKit's VM.
cmake_minimum_required(VERSION 3.18)
file(STRINGS ../Cargo.toml version REGEX "^version = " LIMIT_COUNT 1)
string(REGEX MATCH "[0-9.]+" version "${version}")
project(scriptlift VERSION ${version} LANGUAGES C)

include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

# There is no native code for 32-bit processors.
string(COMPARE EQUAL "${CMAKE_SIZEOF_VOID_P}" 8 has_64_bits)
option(SCRIPTLIFT_COMPILER "Include the JIT. Interpreters and object files work without it" ${has_64_bits})
set(SCRIPTLIFT_PROFILE release CACHE STRING "Cargo's profile: release or dev")
set(SCRIPTLIFT_TARGET "" CACHE STRING "Rust's name for the target, if it is not to be derived from the toolchain")
set(SCRIPTLIFT_CARGO_DIR "${PROJECT_BINARY_DIR}/cargo" CACHE PATH "Where Cargo builds")
set(SCRIPTLIFT_CARGO_FLAGS "" CACHE STRING "A list of more arguments for cargo build")
find_program(SCRIPTLIFT_CARGO cargo HINTS "$ENV{CARGO_HOME}/bin" "$ENV{HOME}/.cargo/bin"
    "$ENV{USERPROFILE}/.cargo/bin" NO_CMAKE_FIND_ROOT_PATH REQUIRED)

include(cmake/scriptlift-cargo.cmake)
include(cmake/scriptlift-pack.cmake)
include(cmake/scriptlift-targets.cmake)
include(cmake/scriptlift-zenkit.cmake)

set(arguments --locked --package scriptlift-capi --profile ${SCRIPTLIFT_PROFILE} ${SCRIPTLIFT_CARGO_FLAGS})
if(NOT SCRIPTLIFT_COMPILER)
    list(APPEND arguments --no-default-features)
endif()
string(REGEX REPLACE "^dev$" debug folder ${SCRIPTLIFT_PROFILE})
set(files ${SCRIPTLIFT_STATIC_FILE} ${SCRIPTLIFT_SHARED_FILE} ${SCRIPTLIFT_IMPORT_FILE})
list(TRANSFORM files PREPEND "${SCRIPTLIFT_CARGO_DIR}/${cargo_target_folder}/${folder}/" OUTPUT_VARIABLE built)
list(TRANSFORM files PREPEND "${PROJECT_BINARY_DIR}/" OUTPUT_VARIABLE copied)

# Cargo knows what is out of date, so it always runs.
add_custom_target(scriptlift_cargo ALL
    COMMAND ${cargo} build ${arguments} ${cargo_target_arguments} --target-dir ${SCRIPTLIFT_CARGO_DIR}
    COMMAND ${CMAKE_COMMAND} -E copy_if_different ${built} ${PROJECT_BINARY_DIR}
    BYPRODUCTS ${copied}
    WORKING_DIRECTORY ${PROJECT_SOURCE_DIR}
    USES_TERMINAL VERBATIM)
scriptlift_import("${PROJECT_SOURCE_DIR}/include" "${PROJECT_BINARY_DIR}" "${PROJECT_BINARY_DIR}")
add_dependencies(scriptlift::static scriptlift_cargo)
add_dependencies(scriptlift::shared scriptlift_cargo)
scriptlift_import_zenkit("${PROJECT_SOURCE_DIR}/zenkit")

# The command for this machine. It is built only if scriptlift_add_pack needs it.
set(command scriptlift)
if(CMAKE_HOST_WIN32)
    set(command scriptlift.exe)
endif()
add_custom_target(scriptlift_command
    COMMAND ${SCRIPTLIFT_CARGO} build --locked --package scriptlift --profile ${SCRIPTLIFT_PROFILE}
        --target-dir ${SCRIPTLIFT_CARGO_DIR}
    COMMAND ${CMAKE_COMMAND} -E copy_if_different "${SCRIPTLIFT_CARGO_DIR}/${folder}/${command}" ${PROJECT_BINARY_DIR}
    BYPRODUCTS "${PROJECT_BINARY_DIR}/${command}"
    WORKING_DIRECTORY ${PROJECT_SOURCE_DIR}
    USES_TERMINAL VERBATIM)
set_property(GLOBAL PROPERTY SCRIPTLIFT_OWN_COMMAND "${PROJECT_BINARY_DIR}/${command}")
set_property(GLOBAL PROPERTY SCRIPTLIFT_RUST_TARGET ${rust_target})

set(package "${CMAKE_INSTALL_LIBDIR}/cmake/scriptlift")
configure_package_config_file(cmake/scriptlift-config.cmake.in scriptlift-config.cmake
    INSTALL_DESTINATION ${package}
    PATH_VARS CMAKE_INSTALL_INCLUDEDIR CMAKE_INSTALL_LIBDIR CMAKE_INSTALL_BINDIR CMAKE_INSTALL_DATADIR)
write_basic_package_version_file(scriptlift-config-version.cmake COMPATIBILITY AnyNewerVersion)

file(RELATIVE_PATH pc_includes "${CMAKE_INSTALL_FULL_LIBDIR}" "${CMAKE_INSTALL_FULL_INCLUDEDIR}")
list(TRANSFORM SCRIPTLIFT_SYSTEM_LIBRARIES PREPEND -l OUTPUT_VARIABLE pc_libraries)
list(JOIN pc_libraries " " pc_libraries)
configure_file(cmake/scriptlift.pc.in scriptlift.pc @ONLY)

if(WIN32)
    list(REMOVE_ITEM copied "${PROJECT_BINARY_DIR}/${SCRIPTLIFT_SHARED_FILE}")
    install(FILES "${PROJECT_BINARY_DIR}/${SCRIPTLIFT_SHARED_FILE}" TYPE BIN)
endif()
install(FILES ${copied} TYPE LIB)
install(DIRECTORY include/ TYPE INCLUDE)
# The drop-in is compiled with ZenKit, and its headers must not hide ZenKit's from other programs.
install(DIRECTORY zenkit/include zenkit/src DESTINATION "${CMAKE_INSTALL_DATADIR}/scriptlift/zenkit")
install(FILES "${PROJECT_BINARY_DIR}/scriptlift.pc" DESTINATION "${CMAKE_INSTALL_LIBDIR}/pkgconfig")
install(FILES cmake/scriptlift-pack.cmake cmake/scriptlift-targets.cmake cmake/scriptlift-zenkit.cmake
    "${PROJECT_BINARY_DIR}/scriptlift-config.cmake" "${PROJECT_BINARY_DIR}/scriptlift-config-version.cmake" DESTINATION ${package})
