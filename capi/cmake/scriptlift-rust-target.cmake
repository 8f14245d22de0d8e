# Derives Rust's name for the target from CMake's toolchain. tests/cross/rust-targets.cmake has a test for each kind.

cmake_policy(VERSION 3.18)

# Sets the variable `result` to Rust's name for the target. If there is none, it stops with a message.
#
# `machine` is the C compiler's own name for its target or its processor, and `rust_host` is rustc's for this machine.
function(scriptlift_derive_rust_target result machine rust_host)
    string(TOLOWER "${machine}" machine)
    if(APPLE AND CMAKE_OSX_ARCHITECTURES)
        list(LENGTH CMAKE_OSX_ARCHITECTURES count)
        if(count GREATER 1)
            message(FATAL_ERROR "scriptlift is built for one architecture at a time, and CMAKE_OSX_ARCHITECTURES is "
                "${CMAKE_OSX_ARCHITECTURES}. Set it to one, and join the builds with lipo.")
        endif()
        set(machine ${CMAKE_OSX_ARCHITECTURES})
    endif()

    # A compiler for x86-64 also makes 32-bit code, under a flag that its name does not show.
    set(processor "")
    if(machine MATCHES "^(x86|amd64|x64|i[3-6]86)" AND CMAKE_SIZEOF_VOID_P EQUAL 4)
        set(processor i686)
    elseif(machine MATCHES "^(x86|amd64|x64|i[3-6]86)")
        set(processor x86_64)
    elseif(machine MATCHES "^(aarch64|arm64)($|-)")
        set(processor aarch64)
    elseif(machine MATCHES "^arm(v7.*)?($|-)")
        set(processor armv7)
    endif()

    set(system "")
    if(WIN32 AND (MSVC OR CMAKE_C_SIMULATE_ID STREQUAL MSVC))
        set(system pc-windows-msvc)
    elseif(WIN32 AND CMAKE_C_COMPILER_ID STREQUAL GNU)
        set(system pc-windows-gnu)
    elseif(WIN32 AND CMAKE_C_COMPILER_ID STREQUAL Clang)
        set(system pc-windows-gnullvm)
    elseif(CMAKE_SYSTEM_NAME STREQUAL Android AND processor STREQUAL armv7)
        set(system linux-androideabi)
    elseif(CMAKE_SYSTEM_NAME STREQUAL Android)
        set(system linux-android)
    elseif(CMAKE_SYSTEM_NAME STREQUAL Darwin)
        set(system apple-darwin)
    elseif(CMAKE_SYSTEM_NAME STREQUAL iOS AND processor STREQUAL aarch64 AND CMAKE_OSX_SYSROOT MATCHES "[Ss]imulator")
        set(system apple-ios-sim)
    elseif(CMAKE_SYSTEM_NAME STREQUAL iOS)
        set(system apple-ios)
    elseif(CMAKE_SYSTEM_NAME STREQUAL Linux AND machine MATCHES "-((gnu|musl)eabi(hf)?|musl)$")
        set(system unknown-linux-${CMAKE_MATCH_1})
    elseif(CMAKE_SYSTEM_NAME STREQUAL Linux)
        set(system unknown-linux-gnu)
    endif()

    if(processor AND system)
        set(${result} ${processor}-${system} PARENT_SCOPE)
    elseif(NOT CMAKE_CROSSCOMPILING AND NOT APPLE)
        set(${result} ${rust_host} PARENT_SCOPE)
    else()
        message(FATAL_ERROR "scriptlift does not know Rust's name for ${CMAKE_SYSTEM_NAME} on ${machine}. "
            "Set SCRIPTLIFT_TARGET to one of the names that `rustc --print target-list` gives.")
    endif()
endfunction()

# Sets the variable `result` to the list of flags with which rustc follows the toolchain for a target.
function(scriptlift_derive_rust_flags result target)
    set(flags "")
    if(target MATCHES "-msvc$")
        set(c_flags "${CMAKE_C_FLAGS} ${CMAKE_C_FLAGS_RELEASE}")
        if(CMAKE_MSVC_RUNTIME_LIBRARY MATCHES "^MultiThreaded" AND NOT CMAKE_MSVC_RUNTIME_LIBRARY MATCHES DLL
            OR c_flags MATCHES "(^| )[-/]MTd?( |$)")
            list(APPEND flags -Ctarget-feature=+crt-static)
        endif()
    elseif(NOT APPLE)
        # The C compiler links the shared library. Clang, as in the NDK, must be told of its target.
        if(CMAKE_C_COMPILER_TARGET AND CMAKE_C_COMPILER_ID MATCHES Clang)
            list(APPEND flags "-Clink-arg=--target=${CMAKE_C_COMPILER_TARGET}")
        endif()
        if(CMAKE_SYSROOT)
            list(APPEND flags "-Clink-arg=--sysroot=${CMAKE_SYSROOT}")
        endif()
    endif()
    # On Alpine, Rust would otherwise link the C library statically, and so make no shared library.
    if(target MATCHES "-musl")
        list(APPEND flags -Ctarget-feature=-crt-static)
    endif()
    set(${result} "${flags}" PARENT_SCOPE)
endfunction()
