# A port's project, with a stand-in for ZenKit. It is part of the project in capi/tests.
add_subdirectory(stand_in)
scriptlift_replace_zenkit_vm(zenkit ENGINE interp)

add_executable(zenkit_tests harness.cpp calls.cpp differences.cpp errors.cpp ikarus.cpp instances.cpp
    stack.cpp symbols.cpp)
add_executable(zenkit_random_host random_bindings.cpp random_host.cpp random_round.cpp)
target_link_libraries(zenkit_tests PRIVATE zenkit)
target_link_libraries(zenkit_random_host PRIVATE zenkit)
