# A port's project, which takes the library from SCRIPTLIFT_SOURCE if that is set, and else finds it.
cmake_minimum_required(VERSION 3.18)
project(port LANGUAGES C CXX)

set(CMAKE_CXX_STANDARD 17)
set(CMAKE_CXX_EXTENSIONS OFF)
# Otherwise the headers would be the system's, and spared the warnings.
set(CMAKE_NO_SYSTEM_FROM_IMPORTED ON)
add_compile_options(-Wall -Wextra -Wconversion -Wpedantic -Wshadow -Werror)

if(SCRIPTLIFT_SOURCE)
    add_subdirectory("${SCRIPTLIFT_SOURCE}/capi" scriptlift)
else()
    find_package(scriptlift 0.1 REQUIRED)
endif()
add_subdirectory(examples)
add_subdirectory(zenkit)
if(SCRIPTLIFT_SOURCE AND NOT CMAKE_CROSSCOMPILING)
    add_subdirectory("${SCRIPTLIFT_SOURCE}/benches/ports" ports)
endif()

find_package(Threads REQUIRED)
add_library(needs_objects OBJECT needs.cpp archives.cpp daedalus.cpp gsc.cpp host.cpp others.cpp
    wrapper_daedalus.cpp wrapper_gsc.cpp wrapper_others.cpp)
target_link_libraries(needs_objects PRIVATE scriptlift::scriptlift)
add_executable(needs $<TARGET_OBJECTS:needs_objects>)
add_executable(guide_c guide.c)
add_executable(guide_cpp guide.cpp)
foreach(program needs guide_c guide_cpp)
    target_link_libraries(${program} PRIVATE scriptlift::scriptlift Threads::Threads)
endforeach()

scriptlift_add_pack(crash_pack SCRIPTS crash.lst EMBED)
add_executable(crash crash.cpp)
target_link_libraries(crash PRIVATE crash_pack)

if(WIN32)
    add_executable(needs_shared $<TARGET_OBJECTS:needs_objects>)
    target_link_libraries(needs_shared PRIVATE scriptlift::shared Threads::Threads)
    add_executable(unload unload.cpp)
    add_library(plugin MODULE plugin.cpp)
    set_target_properties(plugin PROPERTIES PREFIX "")
    target_link_libraries(plugin PRIVATE scriptlift::shared -static)
elseif(NOT CMAKE_CROSSCOMPILING)
    # It counts allocations by taking the place of glibc's malloc.
    add_executable(steady_state needs.cpp steady_state.cpp allocations.cpp)
    target_link_libraries(steady_state PRIVATE scriptlift::scriptlift Threads::Threads)
endif()
