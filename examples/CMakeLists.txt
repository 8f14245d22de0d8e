# The C and C++ examples. By themselves they need an installed scriptlift, and its command line.
cmake_minimum_required(VERSION 3.18)
project(scriptlift_examples LANGUAGES C CXX)

if(NOT TARGET scriptlift::scriptlift)
    find_package(scriptlift REQUIRED)
endif()
find_program(SCRIPTLIFT_PROGRAM scriptlift REQUIRED)
set(scripts "${PROJECT_SOURCE_DIR}/scripts")

add_custom_command(OUTPUT VILLAGE.DAT
    COMMAND ${SCRIPTLIFT_PROGRAM} assemble "${scripts}/village.lst" -o VILLAGE.DAT
    DEPENDS "${scripts}/village.lst" VERBATIM)
add_executable(gothic_port gothic_port.cpp VILLAGE.DAT)
target_compile_features(gothic_port PRIVATE cxx_std_17)
target_link_libraries(gothic_port PRIVATE scriptlift::scriptlift)

# Assembles one of the GSC example's modules, to where the linker looks for it under match/.
function(add_gsc_module listing path)
    get_filename_component(folder match/${path} DIRECTORY)
    add_custom_command(OUTPUT match/${path}.gsc
        COMMAND ${CMAKE_COMMAND} -E make_directory ${folder}
        COMMAND ${SCRIPTLIFT_PROGRAM} assemble "${scripts}/skirmish/${listing}" -o match/${path}.gsc
        DEPENDS "${scripts}/skirmish/${listing}" VERBATIM)
    target_sources(gsc_port PRIVATE "${PROJECT_BINARY_DIR}/match/${path}.gsc")
endfunction()

add_executable(gsc_port gsc_port.cpp)
add_gsc_module(struct.lst codescripts/struct)
add_gsc_module(callbacks.lst maps/mp/gametypes/_callbacksetup)
add_gsc_module(gametype.lst maps/mp/gametypes/skirmish)
add_gsc_module(map.lst maps/mp/mp_yard)
target_compile_features(gsc_port PRIVATE cxx_std_17)
target_link_libraries(gsc_port PRIVATE scriptlift::scriptlift)

add_custom_command(OUTPUT pack.o pack.h
    COMMAND ${SCRIPTLIFT_PROGRAM} aot-compile "${scripts}/countdown.lst" --embed -o pack.o --header pack.h
    DEPENDS "${scripts}/countdown.lst" "${SCRIPTLIFT_PROGRAM}" VERBATIM)
add_executable(frame_loop frame_loop.c pack.o pack.h)
target_include_directories(frame_loop PRIVATE "${PROJECT_BINARY_DIR}")
target_link_libraries(frame_loop PRIVATE scriptlift::scriptlift)
