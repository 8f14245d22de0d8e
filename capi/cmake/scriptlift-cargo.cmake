# Sets Cargo up to follow CMake's toolchain. It defines these variables:
#
#   rust_host, rust_target       Rust's names for this machine and for the target
#   cargo                        the command that runs Cargo, with the environment for the target
#   cargo_target_arguments       what that command needs after `build`
#   cargo_target_folder          the folder for the target, within Cargo's own
#   SCRIPTLIFT_SYSTEM_LIBRARIES  what a program that links the static library must link too

include("${CMAKE_CURRENT_LIST_DIR}/scriptlift-rust-target.cmake")

execute_process(COMMAND ${SCRIPTLIFT_CARGO} --version --verbose OUTPUT_VARIABLE cargo_version ERROR_VARIABLE cargo_error
    WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
if(NOT cargo_version MATCHES "host: ([^\r\n]+)")
    message(FATAL_ERROR "${SCRIPTLIFT_CARGO} does not run. Install Rust, or set SCRIPTLIFT_CARGO.\n${cargo_error}")
endif()
set(rust_host ${CMAKE_MATCH_1})

if(SCRIPTLIFT_TARGET)
    set(rust_target ${SCRIPTLIFT_TARGET})
else()
    # Toolchain files often leave CMAKE_SYSTEM_PROCESSOR out, and `-A Win32` does not change it.
    if(CMAKE_C_COMPILER_TARGET)
        set(machine ${CMAKE_C_COMPILER_TARGET})
    elseif(MSVC OR CMAKE_C_SIMULATE_ID STREQUAL MSVC)
        set(machine ${CMAKE_C_COMPILER_ARCHITECTURE_ID})
    else()
        execute_process(COMMAND ${CMAKE_C_COMPILER} -dumpmachine OUTPUT_VARIABLE machine
            OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
    endif()
    if(NOT machine)
        set(machine "${CMAKE_SYSTEM_PROCESSOR}")
    endif()
    scriptlift_derive_rust_target(rust_target "${machine}" ${rust_host})
endif()
message(STATUS "scriptlift: Rust's target is ${rust_target}")

set(environment "")
if(CMAKE_OSX_DEPLOYMENT_TARGET AND CMAKE_SYSTEM_NAME STREQUAL Darwin)
    list(APPEND environment MACOSX_DEPLOYMENT_TARGET=${CMAKE_OSX_DEPLOYMENT_TARGET})
elseif(CMAKE_OSX_DEPLOYMENT_TARGET AND CMAKE_SYSTEM_NAME STREQUAL iOS)
    list(APPEND environment IPHONEOS_DEPLOYMENT_TARGET=${CMAKE_OSX_DEPLOYMENT_TARGET})
endif()

# A plain build for this machine names no target, and so can share its folder with other builds.
scriptlift_derive_rust_flags(rust_flags ${rust_target})
set(cargo_target_arguments "")
set(cargo_target_folder "")
if(NOT rust_target STREQUAL rust_host OR rust_flags)
    set(cargo_target_arguments --target ${rust_target})
    set(cargo_target_folder ${rust_target})
    # Rust finds the linkers of Microsoft and Apple by itself. A linker that the user has chosen stays.
    string(MAKE_C_IDENTIFIER CARGO_TARGET_${rust_target}_LINKER linker_variable)
    string(TOUPPER ${linker_variable} linker_variable)
    if(NOT rust_target MATCHES "-msvc$|-apple-" AND NOT DEFINED ENV{${linker_variable}})
        list(APPEND environment "${linker_variable}=${CMAKE_C_COMPILER}")
    endif()
endif()
if(rust_flags AND DEFINED ENV{RUSTFLAGS})
    # With this variable set, Cargo ignores the flags in its configuration.
    list(JOIN rust_flags " " joined)
    list(APPEND environment "RUSTFLAGS=$ENV{RUSTFLAGS} ${joined}")
elseif(rust_flags)
    list(JOIN rust_flags "', '" joined)
    list(APPEND cargo_target_arguments --config "target.${rust_target}.rustflags=['${joined}']")
endif()
set(cargo ${CMAKE_COMMAND} -E env ${environment} ${SCRIPTLIFT_CARGO})

# An empty library shows whether Rust has the target, and what its standard library links there.
# Of the user's flags it gets the unstable ones, since -Zbuild-std supplies a standard library.
set(unstable_flags ${SCRIPTLIFT_CARGO_FLAGS})
list(FILTER unstable_flags INCLUDE REGEX "^-Z.")
set(probe "${PROJECT_BINARY_DIR}/probe")
file(WRITE "${probe}/src/lib.rs" "")
file(WRITE "${probe}/Cargo.toml"
    "[package]\nname = 'probe'\nedition = '2024'\n[lib]\ncrate-type = ['staticlib']\n[workspace]\n")
execute_process(
    COMMAND ${cargo} rustc --color never --manifest-path "${probe}/Cargo.toml" --target-dir "${probe}/target"
        ${cargo_target_arguments} ${unstable_flags} -- --print native-static-libs
    WORKING_DIRECTORY ${PROJECT_SOURCE_DIR} ERROR_VARIABLE messages)
file(REMOVE_RECURSE "${probe}")
if(NOT messages MATCHES "native-static-libs: ([^\r\n]*)")
    message(FATAL_ERROR "Rust cannot build for ${rust_target}. Run `rustup target add ${rust_target}`, "
        "or set SCRIPTLIFT_TARGET to another target.\n${messages}")
endif()
string(REPLACE " " ";" SCRIPTLIFT_SYSTEM_LIBRARIES "${CMAKE_MATCH_1}")
list(TRANSFORM SCRIPTLIFT_SYSTEM_LIBRARIES REPLACE "^-l|\\.lib$" "")
# The C runtime and the unwinder are left to the program's own toolchain, which may link them statically.
list(FILTER SCRIPTLIFT_SYSTEM_LIBRARIES EXCLUDE REGEX "^([/:].*|c|gcc.*|libcmt|mingw.*|msvcrt|System|unwind)$")
list(REMOVE_DUPLICATES SCRIPTLIFT_SYSTEM_LIBRARIES)
