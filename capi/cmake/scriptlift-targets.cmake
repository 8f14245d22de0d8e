# The files that Cargo makes on each system, and the targets for them.

cmake_policy(VERSION 3.18)

if(WIN32)
    set(SCRIPTLIFT_SHARED_FILE scriptlift_c.dll)
    if(MSVC OR CMAKE_C_SIMULATE_ID STREQUAL MSVC OR CMAKE_CXX_SIMULATE_ID STREQUAL MSVC)
        set(SCRIPTLIFT_STATIC_FILE scriptlift_c.lib)
        set(SCRIPTLIFT_IMPORT_FILE scriptlift_c.dll.lib)
    else()
        set(SCRIPTLIFT_STATIC_FILE libscriptlift_c.a)
        set(SCRIPTLIFT_IMPORT_FILE libscriptlift_c.dll.a)
    endif()
else()
    set(SCRIPTLIFT_SHARED_FILE libscriptlift_c${CMAKE_SHARED_LIBRARY_SUFFIX})
    set(SCRIPTLIFT_STATIC_FILE libscriptlift_c.a)
    set(SCRIPTLIFT_IMPORT_FILE "")
endif()

# Defines the targets. It reads SCRIPTLIFT_SYSTEM_LIBRARIES, and SCRIPTLIFT_IS_SHARED_ONLY.
function(scriptlift_import includes libraries programs)
    if(TARGET scriptlift::scriptlift)
        return()
    endif()
    add_library(scriptlift::static STATIC IMPORTED GLOBAL)
    set_target_properties(scriptlift::static PROPERTIES
        IMPORTED_LOCATION "${libraries}/${SCRIPTLIFT_STATIC_FILE}"
        INTERFACE_INCLUDE_DIRECTORIES "${includes}"
        INTERFACE_LINK_LIBRARIES "${SCRIPTLIFT_SYSTEM_LIBRARIES}")

    add_library(scriptlift::shared SHARED IMPORTED GLOBAL)
    set_target_properties(scriptlift::shared PROPERTIES
        IMPORTED_LOCATION "${libraries}/${SCRIPTLIFT_SHARED_FILE}"
        INTERFACE_INCLUDE_DIRECTORIES "${includes}")
    if(WIN32)
        set_target_properties(scriptlift::shared PROPERTIES
            IMPORTED_LOCATION "${programs}/${SCRIPTLIFT_SHARED_FILE}"
            IMPORTED_IMPLIB "${libraries}/${SCRIPTLIFT_IMPORT_FILE}")
    elseif(APPLE)
        set_target_properties(scriptlift::shared PROPERTIES IMPORTED_SONAME "@rpath/${SCRIPTLIFT_SHARED_FILE}")
    else()
        set_target_properties(scriptlift::shared PROPERTIES IMPORTED_SONAME "${SCRIPTLIFT_SHARED_FILE}")
    endif()

    add_library(scriptlift::scriptlift INTERFACE IMPORTED GLOBAL)
    if(BUILD_SHARED_LIBS OR SCRIPTLIFT_IS_SHARED_ONLY)
        target_link_libraries(scriptlift::scriptlift INTERFACE scriptlift::shared)
    else()
        target_link_libraries(scriptlift::scriptlift INTERFACE scriptlift::static)
    endif()
endfunction()
