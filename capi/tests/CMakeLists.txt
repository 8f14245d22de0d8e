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
if(SCRIPTLIFT_SOURCE)
    add_subdirectory("${SCRIPTLIFT_SOURCE}/benches/ports" ports)
endif()

find_package(Threads REQUIRED)
add_executable(needs needs.cpp archives.cpp daedalus.cpp gsc.cpp host.cpp others.cpp wrapper_daedalus.cpp
    wrapper_gsc.cpp wrapper_others.cpp)
add_executable(guide_c guide.c)
add_executable(guide_cpp guide.cpp)
add_executable(steady_state needs.cpp steady_state.cpp allocations.cpp)
foreach(program needs steady_state guide_c guide_cpp)
    target_link_libraries(${program} PRIVATE scriptlift::scriptlift Threads::Threads)
endforeach()
