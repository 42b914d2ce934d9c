# For find_package(gauntlet). It defines gauntlet::engine: the API of engine/api, with the Abseil and
# prometheus-cpp that the engine was built against.
if(TARGET gauntlet::engine)
  return()
endif()

get_filename_component(_gauntlet_root "${CMAKE_CURRENT_LIST_DIR}/../../.." REALPATH)
file(GLOB _gauntlet_libraries
  "${_gauntlet_root}/lib/gauntlet/libabsl_*"
  "${_gauntlet_root}/lib/gauntlet/libprometheus-*"
  # The system's may be older than the engine needs.
  "${_gauntlet_root}/lib/gauntlet/libstdc++.*")

add_library(gauntlet::engine SHARED IMPORTED)
set_target_properties(gauntlet::engine PROPERTIES
  IMPORTED_LOCATION "${_gauntlet_root}/lib/libgauntlet.so"
  IMPORTED_SONAME libgauntlet.so
  INTERFACE_COMPILE_FEATURES cxx_std_20
  INTERFACE_INCLUDE_DIRECTORIES "${_gauntlet_root}/include/gauntlet"
  INTERFACE_LINK_LIBRARIES "-Wl,--push-state,--as-needed;${_gauntlet_libraries};-Wl,--pop-state")

unset(_gauntlet_libraries)
unset(_gauntlet_root)
