# The ports benchmark. By itself it builds the library too; `run` does that.
cmake_minimum_required(VERSION 3.18)
project(scriptlift_ports LANGUAGES C CXX)

if(NOT TARGET scriptlift::scriptlift)
    add_subdirectory(../../capi scriptlift)
endif()

add_executable(ports allocations.cpp black_ops.cpp black_ops_builtins.cpp crossings.cpp gothic.cpp
    gothic_externals.cpp main.cpp measure.cpp templates.cpp)
target_compile_features(ports PRIVATE cxx_std_17)
target_compile_definitions(ports PRIVATE PORTS_SCRIPTS="${PROJECT_SOURCE_DIR}/scripts")
target_link_libraries(ports PRIVATE scriptlift::scriptlift)
