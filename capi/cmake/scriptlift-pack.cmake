# Compiles scripts ahead of time, as a part of the build. docs/aot.md says how to use it.

cmake_policy(VERSION 3.18...3.25)

# Adds a static library `name` that has the native code of some scripts, and a header `name.h` that declares its symbol.
#
#     scriptlift_add_pack(<name> SCRIPTS <file or folder>... [EMBED] [SYMBOL <symbol>] [OPTIONS <option>...])
#
# The symbol is `name` by default. OPTIONS are passed on to aot-compile.
function(scriptlift_add_pack name)
    cmake_parse_arguments(PARSE_ARGV 1 given EMBED SYMBOL "SCRIPTS;OPTIONS")
    get_property(target GLOBAL PROPERTY SCRIPTLIFT_RUST_TARGET)
    if(DEFINED given_UNPARSED_ARGUMENTS OR DEFINED given_KEYWORDS_MISSING_VALUES OR NOT DEFINED given_SCRIPTS)
        message(FATAL_ERROR
            "usage: scriptlift_add_pack(<name> SCRIPTS <path>... [EMBED] [SYMBOL <symbol>] [OPTIONS <option>...])")
    elseif(CMAKE_VERSION VERSION_LESS 3.21)
        message(FATAL_ERROR "scriptlift_add_pack needs CMake 3.21, for its depfile.")
    elseif(NOT target MATCHES "^(x86_64|aarch64)-")
        message(FATAL_ERROR "scriptlift has no native code for ${target}. Leave the pack out, and interpret its scripts.")
    endif()
    if(CMAKE_OSX_DEPLOYMENT_TARGET)
        string(REPLACE -darwin -macos target ${target})
        string(REGEX REPLACE "-(macos|ios)" "-\\1${CMAKE_OSX_DEPLOYMENT_TARGET}" target ${target})
    endif()
    if(NOT DEFINED given_SYMBOL)
        string(MAKE_C_IDENTIFIER ${name} given_SYMBOL)
    endif()
    if(given_EMBED)
        list(APPEND given_OPTIONS --embed)
    endif()

    # The depfile names all that is read. A script that the build itself makes must also be made first.
    set(scripts "")
    set(files "")
    foreach(script IN LISTS given_SCRIPTS)
        get_filename_component(script "${script}" ABSOLUTE)
        list(APPEND scripts "${script}")
        if(NOT IS_DIRECTORY "${script}")
            list(APPEND files "${script}")
        endif()
    endforeach()

    scriptlift_find_command(command command_dependencies)
    set(folder "${CMAKE_CURRENT_BINARY_DIR}/${name}.pack")
    set(object "${folder}/${name}.o")
    if(WIN32)
        set(object "${folder}/${name}.obj")
    endif()
    file(MAKE_DIRECTORY "${folder}")
    add_custom_command(OUTPUT "${object}" "${folder}/${name}.h"
        COMMAND "${command}" aot-compile ${scripts} --target ${target} --name ${given_SYMBOL} -o "${object}"
            --header "${folder}/${name}.h" --depfile "${folder}/${name}.d" ${given_OPTIONS}
        DEPENDS ${files} ${command_dependencies}
        DEPFILE "${folder}/${name}.d"
        VERBATIM)

    add_library(${name} STATIC "${object}" "${folder}/${name}.h")
    if(CMAKE_C_COMPILER_LOADED)
        set_target_properties(${name} PROPERTIES LINKER_LANGUAGE C)
    else()
        set_target_properties(${name} PROPERTIES LINKER_LANGUAGE CXX)
    endif()
    target_include_directories(${name} INTERFACE "${folder}")
    target_link_libraries(${name} INTERFACE scriptlift::scriptlift)
endfunction()

# Sets `result` to the path of the scriptlift command for this machine, and `dependencies` to what its users depend on.
function(scriptlift_find_command result dependencies)
    get_property(own GLOBAL PROPERTY SCRIPTLIFT_OWN_COMMAND)
    if(NOT SCRIPTLIFT_PROGRAM AND TARGET scriptlift_command)
        set(${result} "${own}" PARENT_SCOPE)
        set(${dependencies} scriptlift_command "${own}" PARENT_SCOPE)
        return()
    endif()
    get_filename_component(folder "${own}" DIRECTORY)
    find_program(SCRIPTLIFT_PROGRAM scriptlift HINTS "${folder}" NO_CMAKE_FIND_ROOT_PATH)
    if(NOT SCRIPTLIFT_PROGRAM)
        message(FATAL_ERROR "Set SCRIPTLIFT_PROGRAM to a scriptlift command that runs on this machine, "
            "of the same build as the library.")
    endif()
    set(${result} "${SCRIPTLIFT_PROGRAM}" PARENT_SCOPE)
    set(${dependencies} "${SCRIPTLIFT_PROGRAM}" PARENT_SCOPE)
endfunction()
