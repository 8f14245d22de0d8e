# Tests how Rust's target and flags are derived, for toolchains that need not be installed. Run it with `cmake -P`.
# Each case sets the variables that CMake has under that toolchain.

include("${CMAKE_CURRENT_LIST_DIR}/../../capi/cmake/scriptlift-rust-target.cmake")

# Takes the expected target and flags, the C compiler's name for its machine, and settings of the form NAME=VALUE.
function(expect expected machine)
    set(CMAKE_SIZEOF_VOID_P 8)
    set(CMAKE_CROSSCOMPILING TRUE)
    set(APPLE FALSE)
    set(WIN32 FALSE)
    foreach(setting IN LISTS ARGN)
        string(REGEX MATCH "^([^=]+)=(.*)$" matched "${setting}")
        set(${CMAKE_MATCH_1} "${CMAKE_MATCH_2}")
    endforeach()
    scriptlift_derive_rust_target(target ${machine} the-host)
    scriptlift_derive_rust_flags(flags ${target})
    string(JOIN " " actual ${target} ${flags})
    if(NOT actual STREQUAL expected)
        message(SEND_ERROR "${machine} with ${ARGN} gives `${actual}` instead of `${expected}`")
    endif()
endfunction()

if(DEFINED REFUSED_MACHINE)
    expect("a refusal" ${REFUSED_MACHINE} ${REFUSED_SETTINGS})
    return()
endif()

# Takes a part of the message, and then the machine and the settings as `expect` does. A refusal ends the process.
function(expect_refusal advice machine)
    execute_process(ERROR_VARIABLE message COMMAND ${CMAKE_COMMAND} -DREFUSED_MACHINE=${machine}
        "-DREFUSED_SETTINGS=${ARGN}" "-DCMAKE_OSX_ARCHITECTURES=${CMAKE_OSX_ARCHITECTURES}" -P ${CMAKE_CURRENT_LIST_FILE})
    if(NOT message MATCHES "${advice}")
        message(SEND_ERROR "${machine} with ${ARGN} gives no advice on ${advice}: ${message}")
    endif()
endfunction()

set(linux CMAKE_SYSTEM_NAME=Linux)
expect(x86_64-unknown-linux-gnu x86_64-redhat-linux ${linux})
expect(i686-unknown-linux-gnu x86_64-linux-gnu ${linux} CMAKE_SIZEOF_VOID_P=4)
expect("x86_64-unknown-linux-musl -Ctarget-feature=-crt-static" x86_64-alpine-linux-musl ${linux})
expect(armv7-unknown-linux-gnueabihf arm-linux-gnueabihf ${linux} CMAKE_SIZEOF_VOID_P=4)
expect("aarch64-unknown-linux-gnu -Clink-arg=--sysroot=/board" aarch64-linux-gnu ${linux} CMAKE_SYSROOT=/board)
expect(the-host riscv64-linux-gnu ${linux} CMAKE_CROSSCOMPILING=FALSE)
expect_refusal(SCRIPTLIFT_TARGET riscv64-linux-gnu ${linux})

set(windows CMAKE_SYSTEM_NAME=Windows WIN32=1)
expect(x86_64-pc-windows-gnu x86_64-w64-mingw32 ${windows} CMAKE_C_COMPILER_ID=GNU)
expect(aarch64-pc-windows-gnullvm aarch64-w64-windows-gnu ${windows} CMAKE_C_COMPILER_ID=Clang)
expect(x86_64-pc-windows-msvc x64 ${windows} CMAKE_C_COMPILER_ID=Clang CMAKE_C_SIMULATE_ID=MSVC)
expect(i686-pc-windows-msvc X86 ${windows} MSVC=1 CMAKE_SIZEOF_VOID_P=4)
expect(aarch64-pc-windows-msvc ARM64 ${windows} MSVC=1 CMAKE_MSVC_RUNTIME_LIBRARY=MultiThreadedDLL)
set(static "x86_64-pc-windows-msvc -Ctarget-feature=+crt-static")
expect(${static} x64 ${windows} MSVC=1 "CMAKE_MSVC_RUNTIME_LIBRARY=MultiThreaded$<$<CONFIG:Debug>:Debug>")
expect(${static} x64 ${windows} MSVC=1 "CMAKE_C_FLAGS_RELEASE=/O2 /MT")
expect_refusal(SCRIPTLIFT_TARGET ARM64EC ${windows} MSVC=1)

set(android CMAKE_SYSTEM_NAME=Android CMAKE_C_COMPILER_ID=Clang)
expect("aarch64-linux-android -Clink-arg=--target=aarch64-none-linux-android21" aarch64-none-linux-android21 ${android}
    CMAKE_C_COMPILER_TARGET=aarch64-none-linux-android21)
expect(armv7-linux-androideabi armv7-none-linux-androideabi21 ${android} CMAKE_SIZEOF_VOID_P=4)
expect(i686-linux-android i686-none-linux-android21 ${android} CMAKE_SIZEOF_VOID_P=4)

set(mac arm64-apple-darwin23.1.0 APPLE=1)
expect(aarch64-apple-darwin ${mac} CMAKE_SYSTEM_NAME=Darwin)
expect(x86_64-apple-darwin ${mac} CMAKE_SYSTEM_NAME=Darwin CMAKE_OSX_ARCHITECTURES=x86_64)
expect(aarch64-apple-ios ${mac} CMAKE_SYSTEM_NAME=iOS CMAKE_OSX_SYSROOT=iphoneos)
expect(aarch64-apple-ios-sim ${mac} CMAKE_SYSTEM_NAME=iOS CMAKE_OSX_SYSROOT=iPhoneSimulator17.0.sdk)
set(CMAKE_OSX_ARCHITECTURES arm64 x86_64)
expect_refusal(lipo ${mac} CMAKE_SYSTEM_NAME=Darwin)
