# A model-written stand-in for the few parts of ZenKit that the drop-in uses, laid out as ZenKit is.
add_library(zenkit STATIC src/DaedalusScript.cc src/DaedalusVm.cc)
target_include_directories(zenkit PUBLIC include)
target_compile_features(zenkit PUBLIC cxx_std_20)
