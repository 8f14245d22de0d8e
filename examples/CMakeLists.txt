# The C and C++ examples. By themselves they need an installed scriptlift, and its command line.
cmake_minimum_required(VERSION 3.21)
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

scriptlift_add_pack(pack SCRIPTS "${scripts}/countdown.lst" EMBED SYMBOL scriptlift_pack)
add_executable(frame_loop frame_loop.c)
target_link_libraries(frame_loop PRIVATE pack)
