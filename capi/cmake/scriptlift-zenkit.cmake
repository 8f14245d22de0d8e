# The drop-in for ZenKit's script VM. docs/zenkit.md says how to use it.

cmake_policy(VERSION 3.18)

# Defines scriptlift::zenkit, which adds the drop-in's sources and headers to the target that links it.
function(scriptlift_import_zenkit folder)
    if(TARGET scriptlift::zenkit)
        return()
    endif()
    # The headers of an imported target would be searched after ZenKit's own.
    add_library(scriptlift_zenkit INTERFACE)
    add_library(scriptlift::zenkit ALIAS scriptlift_zenkit)
    file(GLOB sources CONFIGURE_DEPENDS "${folder}/src/*.cpp")
    target_sources(scriptlift_zenkit INTERFACE ${sources})
    target_include_directories(scriptlift_zenkit INTERFACE "${folder}/include")
    target_compile_features(scriptlift_zenkit INTERFACE cxx_std_20)
    target_link_libraries(scriptlift_zenkit INTERFACE scriptlift::scriptlift)
endfunction()

# Builds ZenKit's library with the drop-in in place of its own VM.
#
#     scriptlift_replace_zenkit_vm(<target> [ENGINE auto|interp|jit] [CACHE <folder>])
#
# ENGINE and CACHE are the defaults for the environment's SCRIPTLIFT_ENGINE and SCRIPTLIFT_CACHE.
function(scriptlift_replace_zenkit_vm target)
    cmake_parse_arguments(PARSE_ARGV 1 given "" "ENGINE;CACHE" "")
    if(DEFINED given_UNPARSED_ARGUMENTS OR DEFINED given_KEYWORDS_MISSING_VALUES)
        message(FATAL_ERROR "usage: scriptlift_replace_zenkit_vm(<target> [ENGINE <engine>] [CACHE <folder>])")
    elseif(NOT TARGET ${target})
        message(FATAL_ERROR "There is no target ${target} yet. Add ZenKit's folder first.")
    elseif(DEFINED given_ENGINE AND NOT given_ENGINE MATCHES "^(auto|interp|jit)$")
        message(FATAL_ERROR "ENGINE is ${given_ENGINE}, and must be auto, interp or jit.")
    endif()

    get_target_property(sources ${target} SOURCES)
    set(vm_source "(^|/)Daedalus(Script|Vm)\\.cc$")
    set(replaced ${sources})
    list(FILTER replaced INCLUDE REGEX "${vm_source}")
    if(NOT replaced)
        message(FATAL_ERROR "${target} is not built from ZenKit's DaedalusScript.cc and DaedalusVm.cc.")
    endif()
    list(FILTER sources EXCLUDE REGEX "${vm_source}")
    set_property(TARGET ${target} PROPERTY SOURCES ${sources})

    get_target_property(headers scriptlift_zenkit INTERFACE_INCLUDE_DIRECTORIES)
    target_include_directories(${target} BEFORE PUBLIC "${headers}")
    target_link_libraries(${target} PRIVATE scriptlift::zenkit PUBLIC scriptlift::scriptlift)
    if(DEFINED given_ENGINE)
        target_compile_definitions(${target} PRIVATE "SCRIPTLIFT_DEFAULT_ENGINE=\"${given_ENGINE}\"")
    endif()
    if(DEFINED given_CACHE)
        string(REPLACE "\\" "/" folder "${given_CACHE}")
        target_compile_definitions(${target} PRIVATE "SCRIPTLIFT_DEFAULT_CACHE=\"${folder}\"")
    endif()
endfunction()
